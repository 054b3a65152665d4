"""The parts of a workload's entry that only a job has: its pod sets, and how it stands if it runs at time zero."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from towtank.clusters.kube.controllers import gangs
from towtank.clusters.kube.objects.job import JobPodSet
from towtank.errors import suggest
from towtank.files.documents import FieldPath
from towtank.manifests.core import LARGEST_JOB, MOST_COMPLETIONS
from towtank.manifests.fields import FieldError, Section, within
from towtank.manifests.names import Name, ResourceName
from towtank.manifests.values import Duration
from towtank.scenario.pod import PodSort

MOST_POD_SETS = 18


class PodSet(PodSort):
    """The like pods of one role in a job. What it leaves out comes from its group."""

    count: int = Field(default=1, ge=0, le=LARGEST_JOB, description="How many run at once.")
    min_count: int | None = Field(default=None, ge=1, description="Kueue may admit it with as few as this.")
    completions: int | None = Field(
        default=None, ge=1, le=MOST_COMPLETIONS, description="How many must succeed; by default `count`."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "namespace" in self.model_fields_set:
            raise FieldError(["namespace"], "is the same for all of a job's pods; move it out of the pod set")
        if self.completions is not None and not self.count:
            raise FieldError(["completions"], "needs a count above 0")
        if self.min_count is not None and self.min_count > min(self.count, self.completions or self.count):
            raise FieldError(["minCount"], "is above the number of pods that run at once; lower it")
        return self


class Progress(Section):
    count: int | None = Field(default=None, ge=1, description="How many pods it was admitted with; by default all.")
    succeeded: int = Field(default=0, ge=0, description="How many of its completions are done.")
    nodes: list[Name] = Field(default=[], description="One for each pod that runs. Pods without one are scheduled.")
    flavors: dict[ResourceName, Name] = Field(
        default={}, description="The flavour of each resource, unless the queue has only one for it."
    )

    def check(self, pod_set: JobPodSet) -> None:
        count = self.count or pod_set.at_once
        if count > pod_set.at_once:
            raise FieldError(["count"], f"is above the {pod_set.at_once} pods that it asks for; lower it")
        if self.succeeded > pod_set.total:
            raise FieldError(["succeeded"], f"is above its {pod_set.total} completions; lower it")
        if len(self.nodes) > (most := min(count, pod_set.total - self.succeeded)):
            raise FieldError(["nodes"], f"names {len(self.nodes)} nodes for {most} running pods; give one for each")


class PodSetProgress(Progress):
    name: Name


class ManagerQuota(Section):
    cluster_queue: Name | None = Field(default=None, description="By default, the one behind its `queue`.")
    flavors: dict[ResourceName, Name] = {}


class Running(Progress):
    """A job that was started before time zero, and still runs."""

    admitted_ago: Duration = Field(default=0.0, description="How long before time zero it was admitted.")
    left: Duration | None = Field(
        default=None, description="What its running pods have left; by default the rest of `runFor`."
    )
    cluster_queue: Name | None = Field(default=None, description="By default, the one behind its `queue`.")
    pod_sets: list[PodSetProgress] = Field(default=[], description="How each of several pod sets stands.")
    worker: Name | None = Field(
        default=None, description="In place of `cluster`: the worker to which its MultiKueue manager has sent it."
    )
    manager: ManagerQuota | None = Field(default=None, description="With `worker`: the quota that it holds there.")

    def check_against(self, sets: Sequence[JobPodSet]) -> None:
        names = [pod_set.name for pod_set in sets]
        if self.manager and not self.worker:
            raise FieldError(["worker"], "is missing; say to which worker the manager has sent the job")
        for index, each in enumerate(self.pod_sets):
            if each.name not in names:
                problem = f"the job has no pod set {each.name!r}; {suggest(each.name, names)}"
                raise FieldError(["podSets", index, "name"], problem)
            if any(earlier.name == each.name for earlier in self.pod_sets[:index]):
                raise FieldError(["podSets", index, "name"], f"{each.name} is listed twice; remove one")
        for key in ("count", "succeeded", "nodes") if len(sets) > 1 or self.pod_sets else ():
            if getattr(self, key):
                raise FieldError([key], "belongs to one pod set; move it into `podSets`")
        for pod_set in sets:
            path, progress = self.of(pod_set.name)
            with within(*path):
                progress.check(pod_set)
        if all(self.of(each.name)[1].succeeded == each.total for each in sets):
            raise FieldError(["succeeded"], "leaves no pod to run; a job that has finished does not belong here")

    def of(self, pod_set: str) -> tuple[FieldPath, Progress]:
        """What is said of a pod set, and where."""
        for index, each in enumerate(self.pod_sets):
            if each.name == pod_set:
                return ["podSets", index], each
        return [], self

    def build(self, sets: Sequence[JobPodSet]) -> gangs.Running:
        running = []
        for pod_set in sets:
            _, own = self.of(pod_set.name)
            count, flavors = own.count or pod_set.at_once, self.flavors | own.flavors
            running.append(gangs.RunningSet(count, own.succeeded, self._left(pod_set), tuple(own.nodes), flavors))
        manager = self.manager or ManagerQuota()
        quota = gangs.ManagerQuota(manager.cluster_queue or "", manager.flavors)
        return gangs.Running(self.admitted_ago, tuple(running), self.cluster_queue or "", self.worker or "", quota)

    def _left(self, pod_set: JobPodSet) -> float | None:
        run_for = pod_set.template.spec.run_for
        if self.left is not None or not run_for:
            return run_for if self.left is None else self.left
        # Pods that take turns are in their latest one.
        ran = self.admitted_ago % run_for if pod_set.total > pod_set.count else self.admitted_ago
        return max(0.0, run_for - ran)
