"""The workload of a scenario: each submission gets its final name, its cluster and its times, and becomes an entry."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from towtank.clusters.kube.objects.job import BATCH_JOB
from towtank.errors import InputError
from towtank.importing.cluster import ClusterWriter
from towtank.importing.inventory import UncountedQuota
from towtank.importing.manifest import Notes
from towtank.importing.names import Names
from towtank.importing.shapes import PodShape, Submission
from towtank.importing.system import Fleet, systems
from towtank.manifests.fields import Json
from towtank.manifests.values import format_duration
from towtank.scenario.values import MAX_PODS

_MINUTE = 60.0


def finish(fleet: Fleet) -> None:
    """Raises InputError."""
    if (pods := sum(entry.pods for entry in fleet.submissions)) > MAX_PODS:
        raise InputError(f"the workload has {pods:,} pods, and the limit is {MAX_PODS:,}; import a part of it")
    names, workflow_names = Names(), Names()
    workflows: dict[str, str] = {}
    for entry in fleet.submissions:
        _route(entry, fleet)
        _apply_defaults(entry, fleet)
        _report(entry, fleet.notes)
        preferred = entry.name
        entry.name = names.take(preferred, entry.count, qualifier=entry.shape.namespace, parts=_pod_endings(entry))
        if entry.name != preferred and not entry.workflow:
            fleet.notes.warn(
                "a pod is renamed, since names must be valid and unique in a scenario",
                f"{preferred} is now {entry.name}",
            )
        if entry.workflow and entry.workflow not in workflows:
            workflows[entry.workflow] = workflow_names.take(entry.workflow.partition("/")[0])
        entry.workflow = workflows.get(entry.workflow, "")
        _drop_waits_across_clusters(entry, fleet)
    _set_times(fleet)
    _refuse_uncounted_quotas(fleet)


def _refuse_uncounted_quotas(fleet: Fleet) -> None:
    """Jobs that a dump holds have passed the quota. A quota that is too large to matter needs no mention."""
    queued = [entry for entry in fleet.submissions if entry.is_queued]
    jobs = Counter(entry.shape.namespace for entry in queued for _ in range(entry.count or 1))
    with_new_jobs = {entry.shape.namespace for entry in queued if not entry.uid}
    for quota in (each for cluster in fleet.clusters.values() for each in cluster.all(UncountedQuota)):
        if quota.namespace in with_new_jobs and jobs[quota.namespace] > quota.jobs:
            what = "a ResourceQuota that has scopes, or that counts jobs"
            fleet.notes.refusals.add("resource-quota", what, f"{quota.namespace}/{quota.name}")


def _pod_endings(entry: Submission) -> list[str]:
    """What the names of a job's pods add to the job's."""
    sizes = {f"-{each.name}": each.completions or each.count for each in entry.pod_sets}
    sizes = sizes or {"": entry.completions or entry.gang or 0}
    return [f"{stem}-{index}" for stem, size in sizes.items() for index in range(size) if stem or size > 1]


def _apply_defaults(entry: Submission, fleet: Fleet) -> None:
    # A job that runs has passed the checks, whatever they would say today.
    notes = fleet.notes if entry.admitted_ago is None else Notes()
    defaults, namespace = fleet.entry_point(entry).defaults, entry.shape.namespace
    entry.reshape(lambda shape: defaults.applied(shape, entry, notes))
    for name in () if entry.cluster else fleet.clusters:
        if fleet.clusters[name].defaults.ranges.get(namespace) in (None, defaults.ranges.get(namespace)):
            continue
        if entry.is_queued:
            notes.refusals.add("limit-range", "a LimitRange that the source lacks", f"{namespace} in {name}")
        else:
            notes.unmodelled("a LimitRange that the source lacks", f"{namespace} in {name}")


def _report(entry: Submission, notes: Notes) -> None:
    for shape in entry.shapes:
        shape.report(notes, entry.subject)
    for gap in entry.gaps:
        notes.unmodelled(gap.field, entry.subject, gap.outcome)
    if entry.deadline and not entry.is_whole:
        notes.unmodelled("activeDeadlineSeconds", entry.subject)
        entry.deadline = None
    if entry.suspend and not entry.queue:
        notes.warn("a suspended Job is submitted as if it had been resumed", entry.subject)
        entry.suspend = False


def _route(entry: Submission, fleet: Fleet) -> None:
    if node := entry.shape.spec.get("nodeName"):
        having = [name for name, inventory in fleet.clusters.items() if node in inventory.nodes]
        if having and entry.cluster in ("", *having):
            entry.cluster = entry.cluster or having[0]
            return
        fleet.notes.warn("no cluster has the node that nodeName names, so it is ignored", entry.subject)
        entry.reshape(lambda shape: shape.without("nodeName"))
    entry.cluster = entry.cluster or fleet.only_cluster
    if not (entry.cluster or fleet.request.elect or any(shape.elected for shape in entry.shapes)):
        systems()[fleet.system].route(entry, fleet)


def _drop_waits_across_clusters(entry: Submission, fleet: Fleet) -> None:
    """In a scenario, pods can wait only for pods that were submitted to the same cluster."""
    source = fleet.request.source_name
    visible = [earlier for earlier in entry.after if (earlier.cluster or source) == (entry.cluster or source)]
    if len(visible) < len(entry.after):
        fleet.notes.unmodelled("waiting for a pod in another cluster", entry.subject, "the pod does not wait")
        entry.after = visible


def _set_times(fleet: Fleet) -> None:
    request, notes = fleet.request, fleet.notes
    lacks_run_time = request.incident
    for entry in fleet.submissions:
        entry.at /= request.compress
        if entry.run_for is not None:
            entry.run_for /= 1.0 if request.keep_run_times else request.compress
        elif entry.shape.finishes and not entry.drawn:
            lacks_run_time = True
            entry.run_for = request.default_run_time
            if request.run_for is None:
                notes.warn("the files give no run time, so pods run for 1m; see --run-for", entry.subject)
        _check_pod_deadlines(entry, notes)
    if lacks_run_time and request.run_for is not None:
        notes.assumptions.append(f"pods that have no run time of their own run for {format_duration(request.run_for)}")
    if request.compress != 1:
        times = "arrival times" if request.keep_run_times else "arrival and run times"
        notes.assumptions.append(f"the trace's {times} are divided by {request.compress:g}")


def _check_pod_deadlines(entry: Submission, notes: Notes) -> None:
    """A pod's own deadline changes nothing unless the pod would run for longer."""
    if any(shape.deadline and shape.deadline < (entry.run_for or math.inf) for shape in entry.shapes):
        if entry.is_queued:
            notes.refusals.add("pod-deadline", "a pod's activeDeadlineSeconds, below its run time", entry.subject)
        else:
            notes.unmodelled("activeDeadlineSeconds", entry.subject)


def earliest_end(submissions: Sequence[Submission]) -> float:
    """A minute after the last pod could be created, if none had to wait."""
    ends: dict[Submission, float] = {}
    last = 0.0
    for entry in submissions:
        start = entry.at + max((ends[earlier] for earlier in entry.after), default=0.0)
        turns = math.ceil((entry.count or 1) / entry.parallelism) if entry.parallelism else 1
        ends[entry] = start + turns * (entry.run_for or 0.0)
        last = max(last, ends[entry] if entry.workflow or entry.parallelism else start)
    return last + _MINUTE


def entries(submissions: Sequence[Submission], clusters: ClusterWriter, now: float) -> Iterator[Json]:
    labels = {key for system in systems().values() for key in system.labels}
    for entry in submissions:
        run_for, running = entry.run_for, None
        age = None if entry.queued_since is None else max(now - entry.queued_since, entry.admitted_ago or 0.0)
        if entry.admitted_ago is not None:
            left = None if entry.drawn else _duration(run_for)
            running = _given(admittedAgo=duration_text(entry.admitted_ago), left=left) | entry.running
            # If it is evicted, it has to do again what it has done. Of pods that take turns, that is not known.
            if run_for is not None and not entry.completions:
                run_for += entry.admitted_ago
        pod_sets = [
            _given(name=each.name, count=each.count, minCount=each.min_count, completions=each.completions)
            | _given(runFor=None if each.stretch == 1 or run_for is None else duration_text(run_for * each.stretch))
            | {key: value for key, value in clusters.pod_fields(each.shape, labels).items() if key != "namespace"}
            for each in entry.pod_sets
        ]
        pod = PodShape(entry.shape.namespace, {"containers": []}) if pod_sets else entry.shape
        yield _given(
            name=entry.name,
            kind=entry.kind if entry.kind != "Pod" else None,
            framework=None if entry.framework == BATCH_JOB and not pod_sets else entry.framework or None,
            count=entry.count,
            parallelism=entry.parallelism,
            gang=entry.gang,
            completions=entry.completions,
            queue=entry.queue or None,
            workloadPriority=entry.workload_priority,
            cluster=entry.cluster or None,
            workflow=entry.workflow or None,
            after=[earlier.name for earlier in entry.after] or None,
            at=_duration(entry.at or None),
            atWithin=_duration(entry.at_within or None),
            age=_duration(age),
            runFor=entry.drawn or _duration(run_for),
            startsIn=_duration(entry.starts_in or None),
            activeDeadline=_duration(entry.deadline),
            ttlAfterFinished=_duration(entry.ttl),
            suspend=entry.suspend or None,
            jobLabels=entry.job_labels or None,
            jobAnnotations=entry.job_annotations or None,
            **clusters.pod_fields(pod, labels),
            podSets=pod_sets or None,
            running=running,
        )


def _given(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def _duration(seconds: float | None) -> str | None:
    return None if seconds is None else duration_text(seconds)


def duration_text(seconds: float) -> str:
    return format_duration(round(seconds, 3))
