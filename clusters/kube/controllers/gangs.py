"""A gang as a user submits it: one Job, or a group of plain pods."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from towtank.clusters.kube import log
from towtank.clusters.kube.objects import Job, Labels, Object, PodTemplate, Value
from towtank.clusters.kube.objects.job import BATCH_JOB, REPLACEMENTS_ARE_NEW, JobPodSet, names_in_sets
from towtank.clusters.kube.process import Process

# The label that names a group of plain pods, unless a system has one of its own.
GANG = "towtank/gang"


class RunningSet(Value, frozen=True):
    """How one pod set of a Job stands at time zero."""

    # It was started with this many pods at once.
    count: int
    succeeded: int = 0
    # The pods that run have this much of their run left. With None they run for good.
    left: float | None = None
    # The first of those pods are on these nodes. The rest have yet to be scheduled.
    nodes: tuple[str, ...] = ()
    # This maps each resource to the flavour of quota that the pods hold.
    flavors: Mapping[str, str] = {}


class ManagerQuota(Value, frozen=True):
    cluster_queue: str = ""
    flavors: Mapping[str, str] = {}


class Running(Value, frozen=True):
    """How a Job that was started before time zero stands then."""

    ago: float
    # They are in the order of the Job's pod sets.
    pod_sets: tuple[RunningSet, ...]
    # It holds its quota in this queue.
    cluster_queue: str = ""
    # With this, all of the above is about a copy in that cluster, and the Job itself holds the quota in `manager`.
    worker: str = ""
    manager: ManagerQuota = ManagerQuota()


class Gang(Struct, frozen=True, omit_defaults=True):
    # This many of its pods run at once.
    size: int
    # For a group of plain pods, the label that gives them the group's name. Without one, the gang is a Job.
    group_label: str = ""
    # The remaining fields are the Job's.
    labels: Labels = {}
    annotations: Labels = {}
    ttl: float | None = None
    replacements_are_new: bool = False
    # Without any, it has one set of `size` pods, made from the template that it is submitted with.
    pod_sets: tuple[JobPodSet, ...] = ()
    framework: str = BATCH_JOB
    suspend: bool = False
    active_deadline: float | None = None
    # With this, the Job is already there at time zero, and was created this long before.
    age: float | None = None
    running: Running | None = None

    def pod_names(self, name: str) -> list[str]:
        return names_in_sets(name, self.pod_sets or [JobPodSet(count=self.size)])

    def job(self, name: str, template: PodTemplate, group: str = "") -> Job:
        marks = {REPLACEMENTS_ARE_NEW: group} if self.replacements_are_new else {}
        return Job(
            name=name,
            namespace=template.namespace,
            labels=self.labels,
            annotations={**self.annotations, **marks},
            pod_sets=self.pod_sets or (JobPodSet(template=template, count=self.size),),
            framework=self.framework,
            suspend=self.suspend,
            ttl=self.ttl,
            active_deadline=self.active_deadline,
        )


def announce(
    process: Process, name: str, template: PodTemplate, gang: Gang, group: str, queue: str, workflow: str = ""
) -> list[Object]:
    """Log the submission of a gang and of its pods. Returns the objects to create."""
    where = (process.clock.now, process.cluster)
    if not gang.group_label:
        job = gang.job(name, template, group)
        for record in submission_records(*where, job, group, queue, workflow):
            process.log(record)
        return [job]
    template, names = replace(template, labels={**template.labels, gang.group_label: name}), gang.pod_names(name)
    process.log(log.JobSubmitted(*where, name, tuple(names), "PodGroup", group, template.spec.run_for is not None))
    for pod in names:
        process.log(log.Submitted(*where, pod, template, group, workflow, job=name, queue=queue))
    return [template.named(pod) for pod in names]


def submission_records(
    at: float, cluster: str, job: Job, group: str, queue: str, workflow: str = ""
) -> Iterator[log.JobSubmitted | log.Submitted]:
    """The pods that have succeeded already are left out, and those of later turns are only named."""
    first: dict[str, PodTemplate] = {}
    turns, done = [], set(job.status.succeeded)
    for pod_set, numbers in job.numbered_sets():
        names = [job.pod_name(pod_set.name, index) for index, number in enumerate(numbers) if number not in done]
        first |= dict.fromkeys(names[: pod_set.count], pod_set.template)
        if len(names) > pod_set.count:
            turns.append(tuple(names))
    finishes = job.template.spec.run_for is not None
    yield log.JobSubmitted(at, cluster, job.name, tuple(first), "Job", group, finishes, tuple(turns))
    for pod, template in first.items():
        yield log.Submitted(at, cluster, pod, template, group, workflow, retried=True, job=job.name, queue=queue)
