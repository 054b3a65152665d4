"""Jobs, reduced to a gang of like pods that all run at once and must all succeed."""

from typing import ClassVar

from towtank.clusters.kube.objects.meta import Object, Value
from towtank.clusters.kube.objects.pod import PodSpec, PodTemplate

# Labels on a Job's pods.
JOB_NAME = "batch.kubernetes.io/job-name"
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
# With this annotation on a Job, the log shows each replacement of a pod as a new submission, and not as one more
# instance of the pod that was submitted with the Job.
REPLACEMENTS_ARE_NEW = "towtank/replacements-are-new"
# An annotation with the name of the first pod that had this pod's index.
FIRST_NAME = "towtank/first-name"


class JobStatus(Value, frozen=True):
    active: int = 0
    ready: int = 0
    # The indexes of the pods that have succeeded.
    succeeded: tuple[int, ...] = ()
    started: float | None = None
    completed: float | None = None
    # The condition Suspended, which follows the spec.
    suspended: bool = False


class Job(Object, frozen=True, kw_only=True):
    first_status: ClassVar[object] = JobStatus()
    owns_pods: ClassVar[bool] = True
    costly_to_write: ClassVar[bool] = True

    template: PodTemplate = PodTemplate("", PodSpec())
    # Both its parallelism and its completions.
    size: int = 1
    suspend: bool = False
    # If another controller is named here, the Job controller leaves the Job alone.
    managed_by: str = ""
    # ttlSecondsAfterFinished.
    ttl: float | None = None
    status: JobStatus = JobStatus()


def pod_names(job: str, size: int) -> list[str]:
    """The only pod of a job has the job's own name."""
    return [job] if size == 1 else [f"{job}-{index}" for index in range(size)]
