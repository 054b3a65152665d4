"""A pod as a scenario describes it, and the template that the model gets."""

from typing import Self

from msgspec.structs import replace
from pydantic import Field, model_validator

from towtank.clusters.kube.objects import PodTemplate
from towtank.clusters.kube.objects import pod as pods
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.manifests.converter import systems
from towtank.manifests.fields import Section
from towtank.manifests.names import Annotations, Labels, NamespaceName
from towtank.manifests.pods import PodSpec, annotated
from towtank.manifests.values import Priority, Quantities
from towtank.scenario.distributions import Distribution, RunTime


class PodFields(Section):
    """What describes one sort of pod, wherever it appears."""

    namespace: NamespaceName = "default"
    requests: Quantities = Field(default={}, description="Of the pod's first container.")
    priority: Priority = 0
    run_for: RunTime | None = Field(
        default=None, description="A duration or a distribution. Without it, the pod keeps running."
    )
    labels: Labels = {}
    annotations: Annotations = {}
    spec: PodSpec | None = Field(default=None, description="Any part of a PodSpec.")

    @model_validator(mode="after")
    def _check_annotations(self) -> Self:
        annotated(pods.PodSpec(), self.annotations)
        return self

    def template(self, *, elect: bool) -> PodTemplate:
        """With `elect`, the pod asks a system to place it. A run time that varies is given as its median."""
        written = self.spec or PodSpec()
        run_for = self.run_for.quantile(0.5) if isinstance(self.run_for, Distribution) else self.run_for
        spec = replace(written.build(run_for, self.requests), priority=self.priority or written.priority)
        election = {system.election: "" for system in systems() if system.election}
        annotations = {key: value for key, value in self.annotations.items() if key not in election}
        if elect:
            annotations |= election
        return PodTemplate(self.namespace, annotated(spec, annotations), self.labels, annotations, written.node_name)

    def with_run_time(self, template: PodTemplate, chance: KeyedRandom, pod: str) -> PodTemplate:
        """The template for one pod, with its own run time if that varies."""
        if not isinstance(self.run_for, Distribution):
            return template
        return replace(template, spec=replace(template.spec, run_for=self.run_for.quantile(chance.draw(pod))))
