"""The workload of a scenario: each submission gets its final name, its cluster and its times, and becomes an entry."""

import math
from collections.abc import Iterator, Sequence

from towtank.errors import InputError
from towtank.importing.cluster import ClusterWriter
from towtank.importing.names import Names
from towtank.importing.shapes import Submission
from towtank.importing.system import Fleet, systems
from towtank.manifests.fields import Json
from towtank.manifests.values import format_duration
from towtank.scenario.values import MAX_PODS

_DEFAULT_RUN_TIME = 60.0


def finish(fleet: Fleet) -> None:
    """Raises InputError."""
    if (pods := sum(entry.pods for entry in fleet.submissions)) > MAX_PODS:
        raise InputError(f"the workload has {pods:,} pods, and the limit is {MAX_PODS:,}; import a part of it")
    names, workflow_names = Names(), Names()
    workflows: dict[str, str] = {}
    for entry in fleet.submissions:
        entry.shape.report(fleet.notes, entry.subject)
        preferred, entry.name = entry.name, names.take(entry.name, entry.count, qualifier=entry.shape.namespace)
        if entry.name != preferred and not entry.workflow:
            fleet.notes.warn(
                "a pod is renamed, since names must be valid and unique in a scenario",
                f"{preferred} is now {entry.name}",
            )
        if entry.workflow and entry.workflow not in workflows:
            workflows[entry.workflow] = workflow_names.take(entry.workflow.partition("/")[0])
        entry.workflow = workflows.get(entry.workflow, "")
        _route(entry, fleet)
        _drop_waits_across_clusters(entry, fleet)
    _set_times(fleet)


def _route(entry: Submission, fleet: Fleet) -> None:
    if node := entry.shape.spec.get("nodeName"):
        entry.cluster = next((name for name, inventory in fleet.clusters.items() if node in inventory.nodes), "")
        if entry.cluster:
            return
        fleet.notes.warn("no cluster has the node that nodeName names, so it is ignored", entry.subject)
        entry.shape = entry.shape.without("nodeName")
    if not (entry.shape.elected or fleet.request.elect):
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
        elif entry.shape.finishes:
            lacks_run_time = True
            entry.run_for = entry.rounds * (_DEFAULT_RUN_TIME if request.run_for is None else request.run_for)
            if request.run_for is None:
                notes.warn("a manifest has no run time, so pods run for 1m; see --run-for", entry.subject)
    if lacks_run_time and request.run_for is not None:
        notes.assumptions.append(f"pods that have no run time of their own run for {format_duration(request.run_for)}")
    if request.compress != 1:
        times = "arrival times" if request.keep_run_times else "arrival and run times"
        notes.assumptions.append(f"the trace's {times} are divided by {request.compress:g}")


def earliest_end(submissions: Sequence[Submission]) -> float:
    """A minute after the last pod could be created, if none had to wait."""
    ends: dict[Submission, float] = {}
    last = 0.0
    for entry in submissions:
        start = entry.at + max((ends[earlier] for earlier in entry.after), default=0.0)
        turns = math.ceil((entry.count or 1) / entry.parallelism) if entry.parallelism else 1
        ends[entry] = start + turns * (entry.run_for or 0.0)
        last = max(last, ends[entry] if entry.workflow or entry.parallelism else start)
    return last + _DEFAULT_RUN_TIME


def entries(submissions: Sequence[Submission], clusters: ClusterWriter) -> Iterator[Json]:
    labels = {key for system in systems().values() for key in system.labels}
    for entry in submissions:
        written = {
            "name": entry.name,
            "kind": entry.kind if entry.kind != "Pod" else None,
            "count": entry.count,
            "parallelism": entry.parallelism,
            "gang": entry.gang,
            "queue": entry.queue or None,
            "workloadPriority": entry.workload_priority,
            "cluster": entry.cluster or None,
            "workflow": entry.workflow or None,
            "after": [earlier.name for earlier in entry.after] or None,
            "at": duration_text(entry.at) if entry.at else None,
            "runFor": None if entry.run_for is None else duration_text(entry.run_for),
            "ttlAfterFinished": None if entry.ttl is None else duration_text(entry.ttl),
            **clusters.pod_fields(entry.shape, labels),
        }
        yield {key: value for key, value in written.items() if value is not None}


def duration_text(seconds: float) -> str:
    return format_duration(round(seconds, 3))
