"""Divides each cluster's provisioned hours into used, held and idle, and counts the work that was lost."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from towtank.analysis.cost.meter import NOTHING, NodeMeter, Room, Usage, cpus_and_gpus
from towtank.analysis.pods import PodResult
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log
from towtank.clusters.kube.scheduler.node_info import NodeInfo

STATES = ("provisioned", "used", "held", "idle")
# The summary's keys for the fields of `Usage`, and for the ways in which work is lost.
MEASURES = ("nodeHours", "cpuHours", "gpuHours", "money")
PREEMPTION, LOST_NODES = LOSSES = ("preemption", "lostNodes")
_DIGITS = 6


@dataclass(slots=True)
class _Totals:
    provisioned: Usage = NOTHING
    used: Usage = NOTHING
    held: Usage = NOTHING
    unpriced_hours: float = 0.0


@dataclass(slots=True)
class _Interrupted:
    """A Pod object that was removed from its node before it finished."""

    cluster: str
    pod: str
    work: Usage
    node_lost: bool
    repeats: bool | None


class Hours(LifeObserver):
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        replay.events.add(self)
        self._meters: dict[tuple[str, str], NodeMeter] = {}
        self._priced = False
        # By cluster: what the rooms that were given back came to.
        self._settled: defaultdict[str, _Totals] = defaultdict(_Totals)
        # By pod and cluster: rooms that were given back before the pod had a winner.
        self._undecided: dict[str, dict[str, Room]] = {}
        self._interrupted: list[_Interrupted] = []
        # By cluster and submitted name. A preemption is logged after its victims were deleted.
        self._victims: set[tuple[str, str]] = set()
        # By submitted pod: its instances that are bound and have not stopped.
        self._instances: dict[str, set[PodCopy]] = {}

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        # A manager's victims run on a worker.
        for pod in self._replay.pods_of(record.pod) if record.preemptor else ():
            clusters = {record.cluster, *(each.cluster for each in self._instances.get(pod, ()))}
            self._victims.update((cluster, pod) for cluster in clusters)

    def on_preempted(self, record: log.Preempted) -> None:
        self._victims.update((record.cluster, victim) for victim in record.victims)

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        if not node.node.virtual:
            self._priced |= node.node.price is not None
            self._update(cluster, node, at)

    def node_filled(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        if not node.node.virtual:
            pod = node.pods[name]
            self._update(cluster, node, at).rooms[name] = Room(pod.name, *cpus_and_gpus(pod.spec.requests), at)

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if (meter := self._meters.get((copy.cluster, copy.node))) and (room := meter.rooms.get(copy.name)):
            meter.count(room, at)
            room.bound = True
            if copy.role == "instance":
                running = self._instances.setdefault(copy.pod, set())
                room.repeats = (
                    any(not each.deleted for each in running) or self._replay.rows[copy.pod].finished is not None
                )
                running.add(copy)

    def copy_stopped(self, copy: PodCopy, at: float) -> None:
        if (running := self._instances.get(copy.pod)) is not None:
            running.discard(copy)
            if not running:
                del self._instances[copy.pod]

    def room_released(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        if not (meter := self._meters.get((cluster, node.name))) or not (room := meter.rooms.pop(name, None)):
            return
        meter.count(room, at)
        if room.bound and (copy := self._replay.copies[cluster, name]).written.phase != "Succeeded":
            # A pod that runs for ever has no progress to lose.
            work = room.running if copy.template and copy.template.spec.run_for is not None else NOTHING
            node_lost = node.name not in self._replay.nodes.of(cluster)
            self._interrupted.append(_Interrupted(cluster, room.pod, work, node_lost, room.repeats))
        if (row := self._replay.rows.get(room.pod)) is None or not row.waiting:
            self._add(self._settled[cluster], cluster, room)
        elif (earlier := self._undecided.setdefault(room.pod, {}).setdefault(cluster, room)) is not room:
            earlier.reserved, earlier.running = earlier.reserved.plus(room.reserved), earlier.running.plus(room.running)

    def wait_ended(self, row: PodResult, at: float) -> None:
        for cluster, room in self._undecided.pop(row.name, {}).items():
            self._add(self._settled[cluster], cluster, room)

    def summary(self, end: float) -> dict[str, Any]:
        """The figures up to `end`. It may be asked again later, as a served fleet does."""
        clusters = self._totals(end)
        losses: defaultdict[str, list[tuple[str, Usage]]] = defaultdict(list)
        for each in self._interrupted:
            preempted = (each.cluster, each.pod) in self._victims
            if (preempted or each.node_lost) and self._won(each.cluster, each.pod, repeats=each.repeats):
                losses[each.cluster].append((PREEMPTION if preempted else LOST_NODES, each.work))
        return {
            **self._figures(list(clusters.values()), [loss for each in losses.values() for loss in each]),
            "byCluster": {
                name: self._figures([totals], losses[name])
                for name, totals in sorted(clusters.items())
                if totals.provisioned.node
            },
        }

    def _update(self, cluster: str, node: NodeInfo, at: float) -> NodeMeter:
        if (meter := self._meters.get((cluster, node.name))) is None:
            meter = self._meters[cluster, node.name] = NodeMeter()
        meter.update(node.node if node.name in self._replay.nodes.of(cluster) else None, node.requested, at)
        return meter

    def _won(self, cluster: str, pod: str, *, repeats: bool | None) -> bool:
        """A pod that no system moves is always in the right place. One that still waits has won nowhere yet."""
        if repeats is not None:
            return not repeats
        return self._replay.system_of(pod) is None or self._replay.rows[pod].cluster == cluster

    def _add(self, totals: _Totals, cluster: str, room: Room) -> None:
        if self._won(cluster, room.pod, repeats=room.repeats):
            totals.used = totals.used.plus(room.running)
        else:
            totals.held = totals.held.plus(room.reserved).plus(room.running)

    def _totals(self, end: float) -> dict[str, _Totals]:
        clusters = defaultdict(_Totals, {name: replace(totals) for name, totals in self._settled.items()})
        for (cluster, _), meter in self._meters.items():
            meter.count_all(end)
            totals = clusters[cluster]
            totals.provisioned = totals.provisioned.plus(meter.provisioned)
            totals.unpriced_hours += meter.unpriced_hours
            for room in meter.rooms.values():
                self._add(totals, cluster, room)
        for rooms in self._undecided.values():
            for cluster, room in rooms.items():
                self._add(clusters[cluster], cluster, room)
        return clusters

    def _figures(self, clusters: list[_Totals], losses: list[tuple[str, Usage]]) -> dict[str, Any]:
        measures = MEASURES if self._priced else MEASURES[:-1]
        provisioned = _sum(each.provisioned for each in clusters)
        used, held = _sum(each.used for each in clusters), _sum(each.held for each in clusters)
        figures: dict[str, Any] = {
            measure: _by_state(*amounts) for measure, *amounts in zip(measures, provisioned, used, held, strict=False)
        }
        if self._priced:
            figures["unpricedNodeHours"] = round(sum(each.unpriced_hours for each in clusters), _DIGITS)
        works = {reason: [work for why, work in losses if why == reason] for reason in LOSSES}
        figures["lostWork"] = {
            reason: {"pods": len(each), **dict(zip(measures, _sum(each), strict=False))}
            for reason, each in works.items()
        }
        return figures


def _sum(usages: Iterable[Usage]) -> Usage:
    return Usage(*(round(sum(amounts), _DIGITS) for amounts in zip(*usages, strict=True)))


def _by_state(provisioned: float, used: float, held: float) -> dict[str, float]:
    # Rounding alone can take a full node's idle time a millionth below zero.
    idle = max(0.0, round(provisioned - used - held, _DIGITS))
    return dict(zip(STATES, (provisioned, used, held, idle), strict=True))
