"""Jobs, reduced to sets of like pods that must all succeed.

A Job of Kubernetes has one such set. The kinds that have several, such as a PyTorchJob or a JobSet, are Jobs here too.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

from msgspec.structs import replace

from towtank.clusters.kube.objects.meta import Object, Value
from towtank.clusters.kube.objects.pod import PodSpec, PodTemplate

# Labels on a Job's pods. The index counts within the pod's own set.
JOB_NAME = "batch.kubernetes.io/job-name"
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
# With this annotation on a Job, the log shows each replacement of a pod as a new submission, and not as one more
# instance of the pod that was submitted with the Job.
REPLACEMENTS_ARE_NEW = "towtank/replacements-are-new"
# Annotations on a Job's pods: the name of the first pod that had this one's index, and its number in the whole Job.
FIRST_NAME, POD_NUMBER = "towtank/first-name", "towtank/pod-number"

BATCH_JOB, JOB_SET = "batch/job", "jobset.x-k8s.io/jobset"
# The only pod set of a Job of Kubernetes has this name.
MAIN = "main"


class JobPodSet(Value, frozen=True):
    name: str = MAIN
    template: PodTemplate = PodTemplate("", PodSpec())
    # This is its parallelism.
    count: int = 1
    # With None, there are as many as `count`.
    completions: int | None = None
    # It can do with this many pods at once.
    min_count: int | None = None

    @property
    def total(self) -> int:
        return self.count if self.completions is None else self.completions

    @property
    def at_once(self) -> int:
        return min(self.count, self.total)


class JobStatus(Value, frozen=True):
    active: int = 0
    ready: int = 0
    # The numbers of the pods that have succeeded, in rising order.
    succeeded: tuple[int, ...] = ()
    started: float | None = None
    completed: float | None = None
    # The condition Suspended, which follows the spec.
    suspended: bool = False
    # It ran past its deadline at this time.
    failed: float | None = None

    @property
    def finished(self) -> bool:
        return self.completed is not None or self.failed is not None

    def succeeded_among(self, numbers: range) -> int:
        return bisect_left(self.succeeded, numbers.stop) - bisect_left(self.succeeded, numbers.start)


class Job(Object, frozen=True, kw_only=True):
    first_status: ClassVar[object] = JobStatus()
    owns_pods: ClassVar[bool] = True
    costly_to_write: ClassVar[bool] = True

    pod_sets: tuple[JobPodSet, ...] = (JobPodSet(),)
    # A system that changes the pod sets when it starts the Job keeps them here, to put them back when it stops it.
    before_start: tuple[JobPodSet, ...] = ()
    # This names the kind of object that the Job stands for.
    framework: str = BATCH_JOB
    suspend: bool = False
    # If another controller is named here, the Job controller leaves the Job alone.
    managed_by: str = ""
    # These are ttlSecondsAfterFinished and activeDeadlineSeconds.
    ttl: float | None = None
    active_deadline: float | None = None
    status: JobStatus = JobStatus()

    @property
    def template(self) -> PodTemplate:
        """The template of its first pod set."""
        return self.pod_sets[0].template

    @property
    def size(self) -> int:
        """How many pods it runs at once."""
        return sum([pod_set.at_once for pod_set in self.pod_sets])

    @property
    def submitted_sets(self) -> tuple[JobPodSet, ...]:
        return self.before_start or self.pod_sets

    def with_template(self, template: PodTemplate) -> Self:
        return replace(self, pod_sets=(replace(self.pod_sets[0], template=template), *self.pod_sets[1:]))

    def numbered_sets(self) -> Iterator[tuple[JobPodSet, range]]:
        """Each pod set with the numbers of its pods. A pod keeps its number if the Job is started with fewer."""
        first = 0
        for pod_set, submitted in zip(self.pod_sets, self.submitted_sets, strict=True):
            yield pod_set, range(first, first + pod_set.total)
            first += submitted.total

    def pod_name(self, pod_set: str, index: int) -> str:
        return _pod_name(self.name, self.submitted_sets, pod_set, index)

    def pod_names(self) -> list[str]:
        return names_in_sets(self.name, self.submitted_sets)


def pod_names(job: str, size: int) -> list[str]:
    return names_in_sets(job, [JobPodSet(count=size)])


def names_in_sets(job: str, sets: Sequence[JobPodSet]) -> list[str]:
    return [_pod_name(job, sets, each.name, index) for each in sets for index in range(each.total)]


def _pod_name(job: str, sets: Sequence[JobPodSet], pod_set: str, index: int) -> str:
    """The only pod of a job has the job's own name."""
    if len(sets) > 1:
        return f"{job}-{pod_set}-{index}"
    return job if sets[0].total == 1 else f"{job}-{index}"
