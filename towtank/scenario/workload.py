"""The workload section: groups of pods, when they arrive, and how they react."""

from collections.abc import Iterable
from itertools import islice, repeat
from typing import Literal, Self

from pydantic import Field, model_validator

from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.kube.controllers.workload import Arrival, ArrivalGroup
from towtank.clusters.kube.objects import Labels, PodTemplate
from towtank.clusters.kube.objects.job import pod_names
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.manifests.core import LARGEST_JOB
from towtank.manifests.fields import FieldError
from towtank.manifests.names import Name
from towtank.manifests.values import Duration, Priority
from towtank.scenario.arrivals import Arrivals, mixed
from towtank.scenario.pod import PodFields
from towtank.scenario.values import MAX_PODS, Positive, numbered

_QUEUE_LABELS = [system.queue_label for system in SYSTEMS.values() if system.queue_label]
_MERGED = ("requests", "labels", "annotations")


def queue_of(labels: Labels) -> str:
    """The queue that a pod or a Job with these labels joins."""
    return next((labels[key] for key in _QUEUE_LABELS if key in labels), "")


def team_of(namespace: str, queue: str) -> str:
    return f"{namespace}/{queue}" if queue else namespace


class MixEntry(PodFields):
    """One sort of pod in a mix. What it leaves out comes from its group."""

    name: Name
    weight: Positive = 1.0

    def over(self, base: PodFields) -> PodFields:
        own = {name: getattr(self, name) for name in self.model_fields_set & PodFields.model_fields.keys()}
        return base.model_copy(update=own | {name: getattr(base, name) | getattr(self, name) for name in _MERGED})


class Pods(PodFields):
    name: Name
    count: int | None = Field(default=None, ge=0, le=MAX_PODS)
    at: Duration = Field(default=0.0, description="From the start, or from when the groups in `after` finished.")
    every: Duration = 0.0
    arrivals: Arrivals | None = Field(default=None, description="In place of `count` and `every`.")
    mix: list[MixEntry] = []
    cluster: Name | None = Field(default=None, description="Straight to this cluster's default scheduler.")
    source: Name | None = Field(default=None, description="The source that it is submitted to; by default the first.")
    kind: Literal["Pod", "Deployment", "Job", "StatefulSet", "PodGroup"] = Field(
        default="Pod", description="All but Pod and PodGroup replace lost pods."
    )
    gang: int | None = Field(
        default=None, ge=1, le=LARGEST_JOB, description="Each arrival is a Job, or a PodGroup, of this many pods."
    )
    queue: Name | None = Field(
        default=None, description="A Kueue queue. Unless `kind` says otherwise, each arrival is then a Job."
    )
    workload_priority: Priority | None = Field(default=None, description="In Kueue's queues; by default, its pods'.")
    parallelism: int | None = Field(default=None, ge=1, description="How many may be unfinished at once.")
    workflow: Name | None = Field(
        default=None, description="The results give the makespan of the groups that share this name."
    )
    after: list[Name] = Field(default=[], description="Groups whose pods must all show as finished first.")
    ttl_after_finished: Duration | None = Field(
        default=None, description="Finished pods or Jobs are deleted after this long."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.arrivals and (self.count is not None or self.every):
            raise FieldError(["arrivals"], "takes the place of count and every; remove those")
        if self.cluster and self.source:
            raise FieldError(["source"], "a pod with `cluster` goes to no source; keep one of the two")
        if self.spec and self.spec.node_name and not self.cluster:
            raise FieldError(["spec", "nodeName"], "no system can place a pod that names its node; add `cluster`")
        if self.workflow and not self.finishes():
            raise FieldError(["runFor"], "is missing; a workflow's step must finish")
        if self.gang is None and self.kind == "PodGroup":
            raise FieldError(["gang"], "is missing; say how many pods each group has")
        if self.gang is not None and not self.makes_jobs and self.kind != "PodGroup":
            raise FieldError(["gang"], f"goes with the kinds Job and PodGroup, not with {self.kind}")
        if self.kind == "PodGroup" and self.ttl_after_finished is not None:
            raise FieldError(["ttlAfterFinished"], "a PodGroup has no TTL; remove this, or make it a Job")
        return self

    @property
    def has_job_keys(self) -> bool:
        return (self.gang, self.queue, self.workload_priority) != (None, None, None)

    @property
    def makes_jobs(self) -> bool:
        """Without `gang` or `queue`, `kind: Job` means pods that are replaced, and no Job object."""
        return bool(self.gang or self.queue) and (self.kind == "Job" or "kind" not in self.model_fields_set)

    def queue_of(self, template: PodTemplate) -> str:
        return self.queue or queue_of(template.labels)

    def teams(self) -> list[str]:
        templates = (sort.template(elect=False) for _, sort in self.sorts())
        return [team_of(template.namespace, self.queue_of(template)) for template in templates]

    def pod_names(self, arrival: str) -> list[str]:
        return pod_names(arrival, self.gang or 1)

    def sorts(self) -> list[tuple[str, PodFields]]:
        return [(sort.name, sort.over(self)) for sort in self.mix] or [(self.name, self)]

    def finishes(self) -> bool:
        return all(sort.run_for is not None for _, sort in self.sorts())

    def expected_count(self) -> int:
        """How many pods the group is expected to submit."""
        if self.arrivals:
            return self.arrivals.expected_count(self.at) * (self.gang or 1)
        return (1 if self.count is None else self.count) * (self.gang or 1)

    def build(self, cluster: str, seed: int) -> ArrivalGroup:
        chance = KeyedRandom(seed, "workload", self.name)
        if self.arrivals:
            times = list(islice(self.arrivals.times(chance, self.at), MAX_PODS + 1))
            names = numbered(self.name, len(times))
        else:
            names = numbered(self.name, self.count)
            times = [index * self.every for index in range(len(names))]
        sorts = [(name, sort, sort.template(elect=self.cluster is None)) for name, sort in self.sorts()]
        picks: Iterable[int] = mixed([sort.weight for sort in self.mix], chance) if self.mix else repeat(0)
        run_times, arrivals = chance.about("run times"), []
        for at, name, pick in zip(times, names, picks, strict=False):
            group, sort, template = sorts[pick]
            timed = sort.with_run_time(template, run_times, name)
            arrivals.append(Arrival(self.at + at, name, timed, group, queue=self.queue_of(template)))
        return ArrivalGroup(
            self.name,
            cluster,
            tuple(arrivals),
            replaces=self.kind != "Pod",
            parallelism=self.parallelism or 0,
            ordered=self.kind == "StatefulSet",
            after=tuple(self.after),
            workflow=self.workflow or "",
            keep_finished=self.ttl_after_finished,
        )
