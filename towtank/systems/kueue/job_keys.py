"""Checks the labels and annotations that a workload's entry gives Kueue, as its webhooks would."""

import re

from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.batch import FALSE, TRUE
from towtank.clusters.systems.kueue.jobs import whole_number
from towtank.clusters.systems.kueue.topology.annotations import topology_error
from towtank.manifests.fields import FieldError
from towtank.scenario.workload import Pods

_GATES = re.compile(r"\s*[a-z0-9.-]+/[^\s,]+\s*(,\s*[a-z0-9.-]+/[^\s,]+\s*)*")
# Each of these changes who is admitted, in a way that the model lacks.
_UNMODELLED = {
    keys.PREFIX + "elastic-job": "elastic jobs are not modelled",
    keys.PREBUILT_WORKLOAD: "a scenario has no Workloads for a job to adopt",
    keys.ORIGIN: "only MultiKueue sets it",
    keys.WORKLOAD_PRIORITY: "the model keeps `workloadPriority` there",
}


def check_job_keys(entry: Pods) -> None:
    """Raises FieldError, counted from the entry."""
    for field, marks in (("jobLabels", entry.job_labels), ("jobAnnotations", entry.job_annotations)):
        for key, why in _UNMODELLED.items():
            if marks.get(key, "false") != "false":
                raise FieldError([field, key], f"cannot be set, since {why}; remove it")
    for key in (keys.QUEUE_NAME, keys.PRIORITY_CLASS, keys.MAX_EXEC_TIME):
        if key in entry.job_annotations:
            raise FieldError(["jobAnnotations", key], "is a label; move it to `jobLabels`")
    for key in (keys.MIN_PARALLELISM, keys.COMPLETIONS_EQUAL_PARALLELISM, keys.ADMISSION_GATED_BY):
        if key in entry.job_labels:
            raise FieldError(["jobLabels", key], "is an annotation; move it to `jobAnnotations`")
    _check_labels(entry)
    _check_partial_admission(entry)
    if (gates := entry.job_annotations.get(keys.ADMISSION_GATED_BY)) and not _GATES.fullmatch(gates):
        problem = "should list controllers with a domain, like example.com/budget,example.com/data"
        raise FieldError(["jobAnnotations", keys.ADMISSION_GATED_BY], problem)
    _check_topology(entry)


def _check_labels(entry: Pods) -> None:
    labels = entry.job_labels
    if entry.queue and labels.get(keys.QUEUE_NAME, entry.queue) != entry.queue:
        raise FieldError(["queue"], f"differs from the label {keys.QUEUE_NAME}; keep one of the two")
    if keys.PRIORITY_CLASS in labels and entry.workload_priority is not None:
        raise FieldError(["workloadPriority"], f"does not go with the label {keys.PRIORITY_CLASS}; keep one of the two")
    for field, marks in (("jobLabels", labels), ("labels", entry.labels)):
        if not 0 < (whole_number(marks.get(keys.MAX_EXEC_TIME, "1")) or 0) < 2**31:
            raise FieldError([field, keys.MAX_EXEC_TIME], "should be a whole number of seconds above 0")


def _check_partial_admission(entry: Pods) -> None:
    annotations, sets = entry.job_annotations, entry.shape()
    if sum(each.min_count is not None for each in sets) > 1:
        raise FieldError(["podSets"], "Kueue allows `minCount` on only one pod set of a job")
    if (written := annotations.get(keys.MIN_PARALLELISM)) is not None:
        path = ["jobAnnotations", keys.MIN_PARALLELISM]
        if len(sets) > 1 or sets[0].min_count:
            raise FieldError(path, "does not go with `podSets`; give one of them a `minCount`")
        if not 0 < (whole_number(written) or 0) < entry.size:
            raise FieldError(path, f"should be a whole number above 0, and below the {entry.size} that run at once")
    in_step, path = (
        annotations.get(keys.COMPLETIONS_EQUAL_PARALLELISM),
        ["jobAnnotations", keys.COMPLETIONS_EQUAL_PARALLELISM],
    )
    if in_step not in (None, *TRUE, *FALSE):
        raise FieldError(path, "should be true or false")
    if in_step in TRUE and any(each.total != each.count for each in sets):
        raise FieldError(path, "needs as many completions as pods at once; remove `completions`")


def _check_topology(entry: Pods) -> None:
    sorts = [sort for _, sort in entry.sorts()]
    # Each entry of a mix is a job of its own.
    for job in [sorts] if entry.pod_sets else [[sort] for sort in sorts]:
        sets = [(each.name, sort.annotations, each.at_once) for each, sort in zip(entry.shape(), job, strict=True)]
        if error := topology_error(sets):
            raise FieldError(["podSets" if entry.pod_sets else "annotations"], error)
