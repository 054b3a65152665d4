"""A gang as a user submits it: one Job, or a group of plain pods."""

from msgspec import Struct
from msgspec.structs import replace

from towtank.clusters.kube import log
from towtank.clusters.kube.objects import Job, Labels, Object, PodTemplate
from towtank.clusters.kube.objects.job import REPLACEMENTS_ARE_NEW, pod_names
from towtank.clusters.kube.process import Process

# The label that names a group of plain pods, unless a system has one of its own.
GANG = "towtank/gang"


class Gang(Struct, frozen=True, omit_defaults=True):
    size: int
    # For a group of plain pods, the label that gives them the group's name. Without one, the gang is a Job.
    group_label: str = ""
    # The remaining fields are the Job's.
    labels: Labels = {}
    annotations: Labels = {}
    ttl: float | None = None
    replacements_are_new: bool = False


def announce(
    process: Process, name: str, template: PodTemplate, gang: Gang, group: str, queue: str, workflow: str = ""
) -> list[Object]:
    """Log the submission of a gang and of each of its pods. Returns the objects to create."""
    where, names, is_job = (process.clock.now, process.cluster), pod_names(name, gang.size), not gang.group_label
    if not is_job:
        template = replace(template, labels={**template.labels, gang.group_label: name})
    kind: log.JobKind = "Job" if is_job else "PodGroup"
    process.log(log.JobSubmitted(*where, name, tuple(names), kind, group, template.spec.run_for is not None))
    for pod in names:
        process.log(log.Submitted(*where, pod, template, group, workflow, retried=is_job, job=name, queue=queue))
    if not is_job:
        return [template.named(pod) for pod in names]
    annotations = {**gang.annotations, REPLACEMENTS_ARE_NEW: group} if gang.replacements_are_new else gang.annotations
    job = Job(
        name=name,
        namespace=template.namespace,
        labels=gang.labels,
        annotations=annotations,
        template=template,
        size=gang.size,
        ttl=gang.ttl,
    )
    return [job]
