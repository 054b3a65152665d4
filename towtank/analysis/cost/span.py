"""The end of a run: how long its work took to complete, and its cost on a longer span of time.

A fleet is paid for after its work is done too. So a run records what its nodes cost for each further hour, and when
its autoscalers would remove those that stand empty. Runs that ended at different times can then be compared.
"""

from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import Any

from towtank.analysis.cost.hours import MEASURES, STATES, Hours
from towtank.analysis.cost.meter import HOUR, NOTHING, Usage, cpus_and_gpus, hourly
from towtank.analysis.latency import spread
from towtank.analysis.pods import PodTable
from towtank.analysis.replay.life import LifeObserver
from towtank.analysis.replay.replay import Replay
from towtank.analysis.work import Work, WorkTable
from towtank.clusters.fleet import log
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.controllers.autoscaler import GROUP_LABEL
from towtank.clusters.kube.objects import Node, PodSpec
from towtank.clusters.kube.scheduler.node_info import NodeInfo


def completion(pods: PodTable, table: WorkTable, end: float, *, all_submitted: bool) -> dict[str, Any] | None:
    """How long the work that has a run time took to complete. It is known only if all of that work finished.

    None if no such work was submitted. `all_submitted` says that none was still to come.
    """
    if not (works := [work for work in table.all.values() if work.finite]):
        return None
    counts = {"finished": 0, "running": 0, "waiting": 0}
    cpu_left = gpu_left = 0.0
    all_ran = True
    for work in works:
        for state, spec, left in _pods_of(work, pods, end):
            counts[state] = counts.get(state, 0) + 1
            cpus, gpus = cpus_and_gpus(spec.requests)
            cpu_left, gpu_left = cpu_left + cpus * left / HOUR, gpu_left + gpus * left / HOUR
            all_ran &= state == "finished"
    counts.pop("undone", None)
    spans = [(work.created, work.ended) for work in works if work.outcome == "finished" and work.ended is not None]
    known, first = all_submitted and all_ran and len(spans) == len(works), min(work.created for work in works)
    return {
        "seconds": round(max(finish for _, finish in spans) - first, 3) if known else None,
        **({} if known else {"atLeast": round(end - first, 3)}),
        "perPod": spread(finish - created for created, finish in spans) if known else None,
        **counts,
        "cpuHoursLeft": round(cpu_left, 6),
        "gpuHoursLeft": round(gpu_left, 6),
    }


def _pods_of(work: Work, pods: PodTable, end: float) -> Iterator[tuple[str, PodSpec, float]]:
    """Each pod's state, its spec, and how long it has left to run. One that will never run is "undone"."""
    waiting = "waiting" if work.outcome in ("stuck", "cut") else "undone"
    for member in work.members:
        spec = pods.templates[member.row.name].spec
        run_for = spec.run_for or 0.0
        # A job that was admitted in part may have finished without some of its pods.
        if member.phase == "succeeded" or (work.outcome == "finished" and member.row.scheduled is not None):
            yield "finished", spec, 0.0
        elif member.phase == "running" and waiting == "waiting":
            yield "running", spec, run_for - min(run_for, end - member.since)
        else:
            yield waiting, spec, run_for
    for names in work.turns:
        spec = pods.templates[names[0]].spec
        yield from ((waiting, spec, spec.run_for or 0.0) for name in names if name not in pods.rows)


class AfterEnd(LifeObserver):
    def __init__(self, replay: Replay, hours: Hours, fleet: FleetSpec) -> None:
        self._replay, self._hours, self._fleet = replay, hours, fleet
        replay.events.add(self)
        self._changed_at: dict[tuple[str, str], float] = {}
        # By cluster and node group, this is when a node was last ordered.
        self._added_at: dict[tuple[str, str], float] = {}

    def on_scaled_up(self, record: log.ScaledUp) -> None:
        self._added_at[record.cluster, record.group] = record.at

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        self._changed_at[cluster, node.name] = at

    def summary(self, cost: dict[str, Any], end: float) -> dict[str, Any]:
        """`cost` is that up to `end`. Ask for it last, since it takes the meters past the end."""
        later, measures = self._hours.summary(end + HOUR), [key for key in MEASURES if key in cost]
        removed: defaultdict[float, Usage] = defaultdict(lambda: NOTHING)
        for at, node in self._removals():
            after = float(round(max(0.0, at - end)))
            removed[after] = removed[after].plus(hourly(node))
        return {
            "perHour": {
                key: {state: round(later[key][state] - cost[key][state], 6) for state in STATES} for key in measures
            },
            "removed": [
                {"after": after, **dict(zip(measures, usage, strict=False))} for after, usage in sorted(removed.items())
            ],
        }

    def _removals(self) -> Iterator[tuple[float, Node]]:
        for cluster in self._fleet.clusters:
            settings, groups = cluster.settings or self._fleet.settings, cluster.node_groups
            pausing = (group.name for group in groups if not group.is_node_pool)
            last_added = max((self._added_at.get((cluster.name, name), -inf) for name in pausing), default=-inf)
            nodes = self._replay.nodes.of(cluster.name).values()
            for group in groups:
                members = [info for info in nodes if info.node.labels.get(GROUP_LABEL) == group.name]
                empty = [(self._changed_at[cluster.name, info.name], info.node) for info in members if not info.pods]
                for since, node in sorted(empty, key=lambda each: each[0])[: max(0, len(members) - group.minimum)]:
                    if (at := group.removal_time(since, last_added, settings)) < inf:
                        yield at, node


def standing_cost(fleet: FleetSpec) -> Usage:
    """For each hour, of the nodes that run whether or not there is work: the fixed ones, and each group's minimum."""
    total = NOTHING
    for cluster in fleet.clusters:
        for thing in cluster.objects:
            if isinstance(thing, Node) and GROUP_LABEL not in thing.labels:
                total = total.plus(hourly(thing))
        for group in cluster.node_groups:
            total = total.plus(hourly(group.template), group.minimum)
    return total


def cost_until(summary: dict[str, Any], span: float) -> dict[str, Any] | None:
    """The run's `cost` up to a time that is no earlier than its end. A figure that cannot be told is left out."""
    cost, more = summary.get("cost"), span - summary.get("modelSeconds", 0.0)
    if not isinstance(cost, dict) or more <= 0:
        return cost
    # Nobody knows what the work that a run cut off would have made the autoscalers do.
    if (after := cost.get("afterEnd")) is None or summary["ending"]["reason"] not in ("done", "stuck", "gave-up"):
        return {key: value for key, value in cost.items() if key not in MEASURES}
    extended = dict(cost)
    for key, rates in after["perHour"].items():
        saved = sum(each[key] * max(0.0, more - each["after"]) for each in after["removed"])
        added = {state: rate * more - saved * (state in ("provisioned", "idle")) for state, rate in rates.items()}
        extended[key] = {state: round(max(0.0, cost[key][state] + added[state] / HOUR), 6) for state in STATES}
    return extended
