"""The workload section: groups of pods, when they arrive, and how they react."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice, repeat
from typing import Literal, Self

from msgspec.structs import replace
from pydantic import Field, model_validator
from pydantic.alias_generators import to_camel

from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.kube.controllers.gangs import GANG, Gang
from towtank.clusters.kube.controllers.workload import Arrival, ArrivalGroup
from towtank.clusters.kube.objects import Labels, PodTemplate
from towtank.clusters.kube.objects.job import BATCH_JOB, JOB_SET, JobPodSet, names_in_sets
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.manifests.core import LARGEST_JOB, MOST_COMPLETIONS
from towtank.manifests.fields import FieldError, within
from towtank.manifests.names import Annotations, Name
from towtank.manifests.names import Labels as WrittenLabels
from towtank.manifests.values import Duration, Priority
from towtank.scenario.arrivals import Arrivals, mixed, thinned
from towtank.scenario.jobs import MOST_POD_SETS, PodSet, Running
from towtank.scenario.pod import Distribution, PodFields, PodSort, drift_of
from towtank.scenario.values import MAX_PODS, Positive, numbered

_QUEUE_LABELS = [system.queue_label for system in SYSTEMS.values() if system.queue_label]
# These keys describe a Job object, so each of them makes every arrival one.
_JOB_KEYS = (
    "pod_sets",
    "completions",
    "framework",
    "job_labels",
    "job_annotations",
    "active_deadline",
    "suspend",
    "age",
    "running",
)


def queue_of(labels: Labels) -> str:
    """The queue that a pod or a Job with these labels joins."""
    return next((labels[key] for key in _QUEUE_LABELS if key in labels), "")


def team_of(namespace: str, queue: str) -> str:
    return f"{namespace}/{queue}" if queue else namespace


class MixEntry(PodSort):
    """One sort of pod in a mix. What it leaves out comes from its group."""

    weight: Positive = 1.0


class Pods(PodFields):
    name: Name
    count: int | None = Field(default=None, ge=0, le=MAX_PODS)
    at: Duration = Field(default=0.0, description="From the start, or from when the groups in `after` finished.")
    at_within: Duration = Field(default=0.0, description="Each seed puts `at` off by up to this long.")
    every: Duration = 0.0
    arrivals: Arrivals | None = Field(default=None, description="In place of `count` and `every`.")
    share: Positive | None = Field(default=None, le=1, description="Only this share of its arrivals come.")
    mix: list[MixEntry] = []
    cluster: Name | None = Field(default=None, description="Straight to this cluster's default scheduler.")
    source: Name | None = Field(default=None, description="The source that it is submitted to; by default the first.")
    kind: Literal["Pod", "Deployment", "Job", "StatefulSet", "PodGroup"] = Field(
        default="Pod", description="All but Pod and PodGroup replace lost pods."
    )
    gang: int | None = Field(
        default=None, ge=1, le=LARGEST_JOB, description="Each arrival is a Job, or a PodGroup, of this many pods."
    )
    completions: int | None = Field(
        default=None, ge=1, le=MOST_COMPLETIONS, description="How many of a Job's pods must succeed, `gang` at a time."
    )
    pod_sets: list[PodSet] = Field(
        default=[], max_length=MOST_POD_SETS, description="In place of `gang`, for a job with several sorts of pod."
    )
    framework: str | None = Field(
        default=None,
        pattern=r"^\S{1,300}$",
        description=f"The kind of job, as Kueue's integrations name it: {BATCH_JOB}, or with `podSets` {JOB_SET}.",
    )
    job_labels: WrittenLabels = Field(default={}, description="On the Job itself, and not on its pods.")
    job_annotations: Annotations = Field(default={}, description="On the Job itself, and not on its pods.")
    active_deadline: Duration | None = Field(
        default=None, gt=0, description="The Job fails if it has not finished this long after its latest start."
    )
    suspend: bool = Field(default=False, description="The Job is created suspended, so only Kueue can start it.")
    age: Duration | None = Field(default=None, description="The Job was created this long before time zero.")
    running: Running | None = Field(default=None, description="The Job already runs at time zero.")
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
        if self._job_keys and not self.makes_jobs:
            raise FieldError([to_camel(self._job_keys[0])], f"goes with the kind Job, not with {self.kind}")
        if self.pod_sets:
            self._check_pod_sets()
        if self.age is not None or self.running:
            self._check_past()
        return self

    def _check_pod_sets(self) -> None:
        for key in ("gang", "completions", "mix"):
            if getattr(self, key):
                raise FieldError([key], "does not go with `podSets`, each of which describes its own pods")
        for index, (name, sort) in enumerate(sorts := self.sorts()):
            if any(name == earlier for earlier, _ in sorts[:index]):
                raise FieldError(["podSets", index, "name"], f"another pod set is named {name}; choose another name")
            if sort.run_for is None and any(other.run_for is not None for _, other in sorts):
                raise FieldError(["podSets", index, "runFor"], "is missing; give all pod sets a run time, or none")
            if sort.spec and sort.spec.node_name and not self.cluster:
                problem = "no system can place a pod that names its node; add `cluster`"
                raise FieldError(["podSets", index, "spec", "nodeName"], problem)
        if not 0 < self.size <= LARGEST_JOB:
            raise FieldError(["podSets"], f"should have 1 to {LARGEST_JOB:,} pods in all, not {self.size:,}")
        if len(names := self.pod_names(self.name)) > len(set(names)):
            raise FieldError(["podSets"], "two pods would have the same name; rename a pod set")

    def _check_past(self) -> None:
        for key in ("at", "at_within", "every", "arrivals", "after", "parallelism"):
            if getattr(self, key):
                problem = "does not go with `age` or `running`: such a job is there at time zero"
                raise FieldError([to_camel(key)], problem)
        if (running := self.running) is None:
            return
        if bool(self.cluster) == bool(running.worker):
            problem = "does not go with running.worker" if self.cluster else "is missing; say where the job runs"
            raise FieldError(["cluster"], problem)
        if self.age is not None and self.age < running.admitted_ago:
            raise FieldError(["age"], "is below running.admittedAgo; a job is created before it is admitted")
        with within("running"):
            running.check_against(sets := self.shape())
        if (self.count or 1) > 1 and any(running.of(each.name)[1].nodes for each in sets):
            raise FieldError(["count"], "does not go with running.nodes; give each job an entry of its own")
        if running.left is not None and not self.finishes():
            raise FieldError(["runFor"], "is missing; say how long the job runs if it has to start again")
        times = [sort.run_for for _, sort in self.sorts()]
        is_over = all(isinstance(time, float) and time < running.admitted_ago for time in times)
        if is_over and running.left is None and all(each.total <= each.count for each in sets):
            raise FieldError(["running", "left"], "is missing, and by its runFor the job has finished; add it")

    @property
    def _job_keys(self) -> list[str]:
        return [key for key in _JOB_KEYS if key in self.model_fields_set and (getattr(self, key) or key == "age")]

    @property
    def has_job_keys(self) -> bool:
        return (self.gang, self.queue, self.workload_priority) != (None, None, None) or bool(self._job_keys)

    @property
    def makes_jobs(self) -> bool:
        """Without `gang`, `queue` or a Job's own keys, `kind: Job` means pods that are replaced, and no Job object."""
        is_job = self.kind == "Job" or "kind" not in self.model_fields_set
        return is_job and bool(self.gang or self.queue or self._job_keys)

    @property
    def size(self) -> int:
        """How many pods of one arrival run at once."""
        return sum(each.at_once for each in self.shape())

    def shape(self) -> list[JobPodSet]:
        """The pod sets of one arrival, as yet without their templates."""
        return [
            JobPodSet(each.name, count=each.count, completions=each.completions, min_count=each.min_count)
            for each in self.pod_sets
        ] or [JobPodSet(count=self.gang or 1, completions=self.completions)]

    def queue_of(self, template: PodTemplate) -> str:
        return self.queue or queue_of(self.job_labels) or queue_of(template.labels)

    def teams(self) -> list[str]:
        templates = (sort.template(elect=False) for _, sort in self.sorts())
        return [team_of(template.namespace, self.queue_of(template)) for template in templates]

    def pod_names(self, arrival: str) -> list[str]:
        return names_in_sets(arrival, self.shape())

    def sorts(self) -> list[tuple[str, PodFields]]:
        """Its pod sets, or the entries of its mix, or else itself."""
        return [(sort.name, sort.over(self)) for sort in self.pod_sets or self.mix] or [(self.name, self)]

    def finishes(self) -> bool:
        return all(sort.run_for is not None for _, sort in self.sorts())

    def expected_count(self) -> int:
        """How many pods the group is expected to submit."""
        pods = sum(each.total for each in self.shape())
        count = self.arrivals.expected_count(self.at) if self.arrivals else 1 if self.count is None else self.count
        return math.ceil(count * (self.share or 1)) * pods

    def gang_of(self, templates: Sequence[PodTemplate]) -> Gang | None:
        """What one arrival is, before any system has changed it. There is a template for each pod set."""
        if not self.makes_jobs:
            return Gang(self.size, group_label=GANG) if self.kind == "PodGroup" else None
        sets = tuple(replace(each, template=template) for each, template in zip(self.shape(), templates, strict=True))
        running = self.running.build(sets) if self.running else None
        return Gang(
            self.size,
            labels=self.job_labels,
            annotations=self.job_annotations,
            ttl=self.ttl_after_finished,
            pod_sets=sets,
            framework=self.framework or (JOB_SET if self.pod_sets else BATCH_JOB),
            suspend=self.suspend,
            active_deadline=self.active_deadline,
            age=running.ago if running and self.age is None else self.age,
            running=running,
        )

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
        lasted = self.running.admitted_ago if self.running else 0.0
        start = self.at + (self.at_within and self.at_within * chance.about("start").draw())
        # Arrivals that are alike share their templates, which saves memory and the work of each system.
        alike: dict[int, Arrival] = {}
        for at, name, pick in zip(times, names, picks, strict=False):
            if (arrival := alike.get(pick)) is None:
                own = sorts if self.pod_sets else [sorts[pick]]
                # All of a job's pod sets have the same draw, so those with one distribution end together.
                timed = [
                    sort.with_run_time(template, run_times, name, lasted, drift_of(seed)) for _, sort, template in own
                ]
                group = sorts[pick][0] if self.mix else self.name
                arrival = Arrival(at, name, timed[0], group, self.gang_of(timed), self.queue_of(timed[0]))
                if not any(isinstance(sort.run_for, Distribution) for _, sort, _ in own):
                    alike[pick] = arrival
            arrivals.append(replace(arrival, at=start + at, name=name))
        if self.share is not None:
            # An even pick would make random arrivals more regular than they are, and so shorten the waits.
            evenly = not self.arrivals or self.arrivals.pattern not in ("poisson", "daily")
            arrivals = [arrivals[i] for i in thinned(len(arrivals), self.share, chance.about("share"), evenly=evenly)]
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
