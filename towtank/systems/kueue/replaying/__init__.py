"""Why each Workload waits at the end of a dump.

Kueue tells only the head of a queue why, and leaves that message standing when it is no longer true. So each Workload
is tried here as if it were the head. Those that would fit are then taken through cycles, since they may not all fit.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace as changed
from typing import Any

from msgspec.structs import replace

from towtank.clusters.kube.objects import submitted_name
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.cache import cluster_queue_of
from towtank.clusters.systems.kueue.cycle import Cycle, Entry, Outcome
from towtank.clusters.systems.kueue.keys import ORIGIN
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, AdmissionCheck
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue
from towtank.clusters.systems.kueue.objects.workload import Reservation, Workload, WorkloadStatus
from towtank.clusters.systems.kueue.pending import Info
from towtank.clusters.systems.kueue.quota import QueueNode, QuotaNode
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.clusters.systems.kueue.system import Instance, Kueue
from towtank.replaying.forecast.obstacles import Obstacle, SystemObstacles
from towtank.systems.kueue.analysis.told import main_reason
from towtank.systems.kueue.analysis.wordings import fields_of
from towtank.systems.kueue.replaying.shortages import Shortages
from towtank.terminal import counted, some

_NEXT = Obstacle("next", "It fits, and is about to be admitted.")
# It has the manager's quota, or is about to, and so the workers decide.
_DISPATCHED = Obstacle("worker", "It has its quota on the manager, and waits for a worker to admit it.")
_MOST_WORKERS = 3


class KueueObstacles(SystemObstacles):
    def find(self) -> dict[str, Obstacle]:
        kueues = {
            cluster: (system.instance, [link.target for link in system.cluster.links])
            for cluster, systems in self.systems.items()
            for system in systems
            if isinstance(system, Kueue) and system.instance is not None
        }
        copies: dict[str, list[Workload]] = defaultdict(list)
        found: dict[str, Obstacle] = {}
        in_workers: dict[str, dict[str, Obstacle]] = defaultdict(dict)
        # Managers go first, since what they dispatch joins their workers' queues.
        for cluster, (instance, workers) in sorted(kueues.items(), key=lambda each: not each[1][1]):
            for workload, obstacle in _Queues(instance, self.real_name).explain(copies[cluster]):
                if ORIGIN in workload.labels:
                    in_workers[submitted_name(workload)][cluster] = obstacle
                    continue
                found[submitted_name(workload)] = obstacle
                for worker in workers if obstacle is _DISPATCHED else ():
                    copies[worker].append(replace(workload, labels={ORIGIN: cluster}, status=WorkloadStatus()))
        return found | {name: _of_workers(each) for name, each in in_workers.items() if found.get(name) is _DISPATCHED}


def _of_workers(obstacles: Mapping[str, Obstacle]) -> Obstacle:
    nearest = sorted(obstacles.items(), key=lambda each: (each[1] is not _NEXT, each[1].is_final))
    told = [f"In {worker}: {each.reason[0].lower()}{each.reason[1:]}" for worker, each in nearest[:_MOST_WORKERS]]
    return changed(nearest[0][1], reason=" ".join([_DISPATCHED.reason, *told]))


class _Queues:
    """This uses up the cache of one cluster, which cannot schedule afterwards."""

    def __init__(self, instance: Instance, real_name: Callable[[str], str]) -> None:
        self._process, self._cache, self._checks = instance
        # The cache catches up with its queues when it is asked for their heads.
        self._cache.heads()
        self._snapshot = self._cache.snapshot()
        self._cycle = Cycle(
            self._snapshot, self._cache.configuration, self._cache.selects, self._checks.delays_topology
        )
        self._shortages = Shortages(self._snapshot, real_name)
        self._by_shape: dict[tuple[Any, ...], Obstacle | None] = {}
        self._workloads = list(self._process.informer(Workload).objects.values())

    def explain(self, copies: Sequence[Workload]) -> Iterator[tuple[Workload, Obstacle]]:
        """A manager is about to create `copies` here."""
        lines: dict[QueueNode, list[Info]] = defaultdict(list)
        for workload in (*self._workloads, *copies):
            if workload.status.reservation is not None or workload.status.finished:
                continue
            spec = cluster_queue_of(self._process, workload)
            if blockers := self._cache.queue_blocker(workload):
                yield workload, _closed(blockers, workload.namespace)
            elif isinstance(spec, ClusterQueue) and not self._cache.selects(spec, workload.namespace):
                yield workload, _closed([Reason(reasons.NAMESPACE_MISMATCH, spec.name)], workload.namespace)
            else:
                assert isinstance(spec, ClusterQueue)
                lines[self._snapshot.queues[spec.name]].append(self._info(workload))
        for queue, line in lines.items():
            line.sort(key=lambda info: (self._usage(queue, info), info.rank))
        alone = {info: self._alone(queue, info) for queue, line in lines.items() for info in line}
        rivals = {queue: self._fair_rivals(queue, list(lines)) for queue in lines}
        fitting = {queue: deque(_fitting(queue, line, alone)) for queue, line in lines.items()}
        together = dict(self._in_cycles(fitting))
        for queue, line in lines.items():
            found = {info: alone[info] or together.get(info) for info in line}
            yield from self._in_line(queue, found, {info for info in line if alone[info] is None}, rivals[queue])

    def _info(self, workload: Workload) -> Info:
        return Info(workload, self._cache.configuration, tie=0.0)

    def _usage(self, queue: QueueNode, info: Info) -> float:
        usage_of = self._snapshot.local_queue_usage
        return usage_of(info.workload) if usage_of and queue.spec.usage_based_admission else 0.0

    def _alone(self, queue: QueueNode, info: Info) -> Obstacle | None:
        """What would be in its way if nothing else waited. If it can do with fewer pods, the fewest are tried."""
        by_age = queue.spec.preemption.within_cluster_queue == "LowerOrNewerEqualPriority"
        if (key := (queue, info.shape, info.rank[1] if by_age else 0)) not in self._by_shape:
            fewest = tuple(replace(each, count=each.min_count or each.count) for each in info.workload.pod_sets)
            found = self._cycle.nominate(self._info(replace(info.workload, pod_sets=fewest)), queue.name).assignment
            self._by_shape[key] = None if found.is_viable else self._shortages.explain(queue, found)
        return self._by_shape[key]

    def _in_cycles(self, lines: Mapping[QueueNode, deque[Info]]) -> Iterator[tuple[Info, Obstacle]]:
        """Each of these Workloads would fit alone. What one is given stays taken for those after it."""
        ahead: dict[QuotaNode, list[str]] = defaultdict(list)
        not_ready = self._not_ready()
        while heads := [(line.popleft(), queue.name) for queue, line in lines.items() if line]:
            for entry in self._cycle.in_order([self._cycle.nominate(*head) for head in heads]):
                earlier = ahead[entry.queue.root]
                if entry.assignment.is_viable:
                    self._cycle.process_entry(entry)
                if entry.outcome in (Outcome.ADMIT, Outcome.PENDING_PREEMPTION, Outcome.PREEMPTION_GATED):
                    yield entry.info, not_ready or self._after_quota(entry)
                    earlier.append(self._shortages.name_of(entry.workload))
                else:
                    names = some(earlier or [name for each in ahead.values() for name in each])
                    yield entry.info, Obstacle("others-ahead", f"It would fit, but the room goes first to {names}.")

    def _not_ready(self) -> Obstacle | None:
        settings = KueueSettings.of(self._process.settings)
        if not settings.block_admission or settings.wait_for_pods_ready == math.inf or self._cache.pods_ready_for_all():
            return None
        unready = (each for each in self._workloads if each.holds_quota and not each.status.pods_ready)
        holders = [self._shortages.holder(each, "pods that are not ready") for each in unready]
        text = "It fits, but blockAdmission lets nothing in until the pods of all admitted jobs are ready."
        return Obstacle("blocked-admission", text, holders)

    def _after_quota(self, entry: Entry) -> Obstacle:
        if targets := entry.assignment.targets:
            holders = [self._shortages.holder(each.holder.workload, "to be preempted") for each in targets]
            return Obstacle("preempting", f"It fits once it has preempted {counted(len(targets), 'job')}.", holders)
        reserved = entry.workload.with_status(reservation=Reservation(entry.queue.name, entry.assignment.pod_sets))
        return _of_checks(self._checks.required(reserved, entry.queue.spec))

    def _fair_rivals(self, queue: QueueNode, waiting: Sequence[QueueNode]) -> str:
        if not self._cache.configuration.preemption_strategies:
            return ""
        lower = [other.name for other in waiting if other.root is queue.root and _has_lower_share(other, queue)]
        return f" Fair sharing favours the waiting jobs of {some(lower)}, whose share is lower." if lower else ""

    def _in_line(
        self, queue: QueueNode, line: Mapping[Info, Obstacle | None], fitting: Container[Info], rivals: str
    ) -> Iterator[tuple[Workload, Obstacle]]:
        """Add what the order of the queue means for each of its Workloads. Those in `fitting` would fit alone."""
        blocked: Obstacle | None = None
        usages: dict[str, float] = {}
        # Chance decides between equals, so they share a place.
        places: dict[tuple[float, ...], int] = {}
        for index, (info, obstacle) in enumerate(line.items()):
            usage = usages.setdefault(info.local_queue, self._usage(queue, info))
            place = places.setdefault((usage, *info.rank[:2]), index)
            if obstacle is not None and obstacle.is_final:
                yield info.workload, obstacle
            elif blocked is not None and (blocked.is_final or info in fitting):
                yield info.workload, blocked
            elif obstacle is not None and obstacle.code in ("next", "worker", "check", "preempting"):
                yield info.workload, obstacle
                continue
            else:
                assert obstacle is not None
                order = (
                    f" {counted(place, 'job')} in its queue {'is' if place == 1 else 'are'} ahead of it."
                    if place
                    else ""
                )
                if thrifty := [name for name, used in usages.items() if used < usage]:
                    order += f" Those of {some(thrifty)} go first, for having used less lately."
                yield info.workload, changed(obstacle, reason=obstacle.reason + order + rivals)
            if queue.spec.strict_fifo and blocked is None:
                assert obstacle is not None
                blocked = self._behind(queue, info, obstacle)

    def _behind(self, queue: QueueNode, head: Info, obstacle: Obstacle) -> Obstacle:
        name = self._shortages.name_of(head.workload)
        text = f"The ClusterQueue {queue.name} is StrictFIFO, and {name} at its head is held up: "
        text += obstacle.reason[0].lower() + obstacle.reason[1:]
        # With admission fair sharing, time alone may change the head.
        is_final = obstacle.is_final and not queue.spec.usage_based_admission
        return Obstacle("blocked-head", text, obstacle.holders, is_final)


def _fitting(queue: QueueNode, line: Sequence[Info], alone: Mapping[Info, Obstacle | None]) -> Iterator[Info]:
    for info in line:
        if alone[info] is None:
            yield info
        elif queue.spec.strict_fifo:
            return


def _has_lower_share(one: QueueNode, other: QueueNode) -> bool:
    """Two queues are compared by their branches just below their common ancestor."""
    paths = (reversed((queue, *queue.ancestors)) for queue in (one, other))
    return next(
        (ours.share() < theirs.share() for ours, theirs in zip(*paths, strict=False) if ours is not theirs), False
    )


def _of_checks(checks: Sequence[AdmissionCheck]) -> Obstacle:
    """An import refuses any check but these two kinds."""
    if any(check.controller == MULTIKUEUE for check in checks):
        return _DISPATCHED
    if checks:
        names = some([check.name for check in checks])
        return Obstacle("check", f"It fits in its quota, and waits for the AdmissionCheck {names} to provide nodes.")
    return _NEXT


def _closed(blockers: Sequence[Reason], namespace: str) -> Obstacle:
    wording, reason = main_reason(blockers, reasons.message_of(blockers))
    text = f"It cannot be admitted, since {wording.detail.format_map(fields_of(reason, namespace))}."
    # A MultiKueue check becomes active once a worker is connected.
    is_final = reason.code != reasons.CHECK_INACTIVE
    return Obstacle("gated" if reason.code == reasons.ADMISSION_GATED else "closed-queue", text, is_final=is_final)


PART = KueueObstacles
