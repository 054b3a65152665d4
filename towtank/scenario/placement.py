"""The parts of a PodSpec that say where a pod may go, with Kubernetes' names."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from towtank.clusters.kube.objects import pod as pods
from towtank.clusters.kube.objects import selectors
from towtank.scenario.values import FieldError, Labels, Section, Text

Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
Weight = Annotated[int, Field(ge=1, le=100)]


class Taint(Section):
    harmless = frozenset({"timeAdded"})

    key: str
    value: Text = ""
    effect: Effect

    def build(self) -> selectors.Taint:
        return selectors.Taint(self.key, self.value, self.effect)


class Toleration(Section):
    harmless = frozenset({"tolerationSeconds"})

    key: str = ""
    operator: Literal["Equal", "Exists"] = "Equal"
    value: Text = ""
    effect: Effect | Literal[""] = ""

    def build(self) -> selectors.Toleration:
        return selectors.Toleration(self.key, self.operator == "Exists", self.value, self.effect)


class Requirement(Section):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: list[Text] = []

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.operator in ("Gt", "Lt") and len(self.values) != 1:
            raise FieldError(["values"], f"{self.operator} takes exactly one value")
        if self.operator in ("In", "NotIn") and not self.values:
            raise FieldError(["values"], f"{self.operator} needs at least one value")
        return self


def _requirements(written: list[Requirement]) -> tuple[selectors.Requirement, ...]:
    return tuple(selectors.Requirement(each.key, each.operator, tuple(each.values)) for each in written)


class LabelSelector(Section):
    match_labels: Labels = {}
    match_expressions: list[Requirement] = []

    def build(self) -> selectors.LabelSelector:
        exact = tuple(selectors.Requirement(key, "In", (value,)) for key, value in self.match_labels.items())
        return selectors.LabelSelector(exact + _requirements(self.match_expressions))


class NodeSelectorTerm(Section):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []

    def build(self, weight: int = 0) -> selectors.NodeTerm:
        return selectors.NodeTerm(_requirements(self.match_expressions), _requirements(self.match_fields), weight)


class NodeSelector(Section):
    node_selector_terms: list[NodeSelectorTerm] = Field(min_length=1)


class PreferredNodeTerm(Section):
    weight: Weight
    preference: NodeSelectorTerm


class NodeAffinity(Section):
    required: NodeSelector | None = Field(default=None, alias="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: list[PreferredNodeTerm] = Field(default=[], alias="preferredDuringSchedulingIgnoredDuringExecution")


class PodAffinityTerm(Section):
    # Behind a feature gate that is off in 1.30.
    unmodelled = frozenset({"matchLabelKeys", "mismatchLabelKeys"})

    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: list[str] = []
    namespace_selector: LabelSelector | None = None

    def build(self, weight: int = 0) -> pods.PodTerm:
        return pods.PodTerm(
            self.topology_key,
            self.label_selector.build() if self.label_selector else None,
            tuple(self.namespaces),
            self.namespace_selector.build() if self.namespace_selector else None,
            weight,
        )


class WeightedPodTerm(Section):
    weight: Weight
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Section):
    required: list[PodAffinityTerm] = Field(default=[], alias="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: list[WeightedPodTerm] = Field(default=[], alias="preferredDuringSchedulingIgnoredDuringExecution")

    def build(self) -> tuple[pods.PodTerm, ...]:
        preferred = (each.pod_affinity_term.build(each.weight) for each in self.preferred)
        return (*(term.build() for term in self.required), *preferred)


class Affinity(Section):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class TopologySpreadConstraint(Section):
    max_skew: int = Field(ge=1, lt=2**31)
    topology_key: str
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    min_domains: int | None = Field(default=None, ge=1, lt=2**31)
    match_label_keys: list[str] = []
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"

    def build(self) -> pods.SpreadConstraint:
        return pods.SpreadConstraint(
            self.topology_key,
            self.max_skew,
            required=self.when_unsatisfiable == "DoNotSchedule",
            selector=self.label_selector.build() if self.label_selector else None,
            min_domains=self.min_domains or 0,
            match_label_keys=tuple(self.match_label_keys),
            ignore_node_affinity=self.node_affinity_policy == "Ignore",
            honor_taints=self.node_taints_policy == "Honor",
        )


class Placement(Section):
    node_selector: Labels = {}
    affinity: Affinity | None = None
    tolerations: list[Toleration] = []
    topology_spread_constraints: list[TopologySpreadConstraint] = []

    def placement(self) -> pods.Placement:
        affinity = self.affinity or Affinity()
        nodes = affinity.node_affinity
        required = nodes.required.node_selector_terms if nodes and nodes.required else []
        return pods.Placement(
            self.node_selector,
            tuple(term.build() for term in required),
            tuple(each.preference.build(each.weight) for each in (nodes.preferred if nodes else [])),
            affinity.pod_affinity.build() if affinity.pod_affinity else (),
            affinity.pod_anti_affinity.build() if affinity.pod_anti_affinity else (),
            tuple(constraint.build() for constraint in self.topology_spread_constraints),
            tuple(toleration.build() for toleration in self.tolerations),
        )
