"""Keeps, for each waiting pod and each cluster that has a copy of it, what stands in that copy's way now."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.kinds import (
    ADMITTED_NO_NODE,
    LACK_OF_ROOM,
    NODE_LOST,
    NOMINATED,
    VICTIMS,
    Cause,
    Causes,
    Distance,
    Obstacle,
)
from towtank.analysis.causes.no_node import NoNode, Waiter, read_refusal
from towtank.analysis.causes.setbacks import Setbacks, as_stored
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log
from towtank.clusters.kube.controllers.autoscaler import GROUP_LABEL
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE

# The autoscaler scans every 10 s, so a pod that has lacked a node for up to this long was waiting for that scan.
_UNTIL_NEXT_SCAN = 15.0
_ANSWERED_BY_NODES = (*LACK_OF_ROOM, "constraints")


class Obstacles(LifeObserver):
    def __init__(
        self,
        replay: Replay,
        causes: Causes,
        accounts: Mapping[str, Account],
        changed: Callable[[Account, str, float, float], None],
    ) -> None:
        """`changed` gets the account, the cluster, the time, and for how many seconds the news may be backdated."""
        self._replay, self._causes, self._accounts, self._changed = replay, causes, accounts, changed
        self.no_node, self.setbacks = NoNode(replay, causes), Setbacks(replay, causes)
        self.groups, self.nominations = self.no_node.groups, self.no_node.nominations
        self.observers = (self.groups, self.no_node.outages, self.nominations, self.setbacks, self)
        for observer in (self.no_node.room, self.nominations, self.setbacks, self):
            replay.events.add(observer)
        # By the role of a scheduler that reserves room long before it binds: the cause when that room is in the way.
        self.reserved_room: dict[str, Cause] = {}
        # By cluster, then by pod: the failure of each copy that found no node, and has not been tried since.
        self._failures: dict[str, dict[str, log.CycleEnded]] = {}
        # By cluster: those of them that met reservations, and so lack room for real once those are bound.
        self._behind_reservations: dict[str, dict[str, None]] = {}
        # By cluster and job or lone pod: its pods that have such a failure, and its Workload if that is admitted.
        self._unplaced: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._admitted: dict[tuple[str, str], log.WorkloadWritten] = {}
        # By cluster and queue, it has more than one flavour of these resources.
        self._choices: dict[tuple[str, str], list[str]] = {}

    def unplaced(self, job: str, cluster: str) -> Obstacle | None:
        """Why a pod of the job or lone pod has found no node in the cluster, if one has not."""
        pods = self._unplaced.get((cluster, job))
        account = self._accounts.get(next(reversed(pods))) if pods else None
        return account.obstacles.get(cluster) if account else None

    def set(self, pod: str, cluster: str, at: float, obstacle: Obstacle, backdate: float = 0.0) -> None:
        if (account := self._accounts.get(pod)) is not None and account.ended is None:
            before, account.obstacles[cluster] = account.obstacles.get(cluster), obstacle
            if before is None or before.cause != obstacle.cause or before.distance != obstacle.distance:
                self._changed(account, cluster, at, backdate)
            elif before is not obstacle and account.cause == obstacle.cause:
                account.note_holders(obstacle.cause, obstacle.holders)

    def of_gates(self, copy: PodCopy) -> Obstacle:
        facts = tuple({"cluster": copy.cluster, "gate": gate} for gate in copy.gates)
        return Obstacle(self._causes.get("gated", ", ".join(copy.gates)), self.distance_of(copy), facts)

    def distance_of(self, copy: PodCopy) -> Distance:
        """For an obstacle that keeps this copy from its scheduler."""
        if copy.name == copy.pod or copy.pod not in self._replay.templates:
            return Distance.ONLY_THIS
        return self.no_node.distance_before_scheduling(self._pod(copy.pod), copy.cluster)

    def copy_created(self, copy: PodCopy, at: float) -> None:
        if copy.gates:
            self.gates_changed(copy, at)
        elif (account := self._accounts.get(copy.pod)) is not None and account.obstacles:
            account.obstacles.pop(copy.cluster, None)

    def gates_changed(self, copy: PodCopy, at: float) -> None:
        if copy.gates:
            self.set(copy.pod, copy.cluster, at, self.of_gates(copy))

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if copy.cluster not in self._failures:
            return
        self._forget(copy.pod, copy.cluster)
        if self.groups.orders[copy.cluster].leave(copy.pod):
            # The first pod that fits there inherits the place.
            for failure in self._without_order(copy.cluster):
                self._explain(failure, at)
                if self._awaits_order(failure.pod, copy.cluster):
                    break

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        for pod in self._behind_reservations.pop(copy.cluster, ()):
            if pod != copy.pod:
                self._explain(self._failures[copy.cluster][pod], at)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if record.admitted and not record.gone:
            self._admitted[record.cluster, record.pod] = record
        else:
            self._admitted.pop((record.cluster, record.pod), None)

    def on_queue_written(self, record: log.QueueWritten) -> None:
        flavors = Counter(resource for flavor in record.flavors for resource in flavor.quota)
        self._choices[record.cluster, record.name] = [resource for resource, count in flavors.items() if count > 1]

    def on_refused(self, record: log.Refused) -> None:
        row = self._replay.rows.get(record.pod)
        if row is None or record.verb != "create" or record.name == record.pod or not row.waiting:
            return
        refusal = read_refusal(record.message, record.cluster, row.namespace)
        cause = self._causes.get("target-refused", refusal.words, advice=refusal.advice)
        distance = self.no_node.distance_before_scheduling(self._pod(record.pod), record.cluster)
        self.set(record.pod, record.cluster, record.at, Obstacle(cause, distance, refusal.facts))

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.point != "Filter" or record.reason != UNSCHEDULABLE:
            self._forget(record.pod, record.cluster)
            if not record.reason and (account := self._accounts.get(record.pod)) is not None:
                account.obstacles.pop(record.cluster, None)
            return
        # A system's diagnosis explains the failures of the pod that stands in the source.
        system = self._replay.system_of(record.pod)
        in_source = system is not None and (record.name == record.pod or record.scheduler == system.source_scheduler)
        copy = self._replay.copies.get((record.cluster, record.name))
        if not in_source and copy is not None and copy.pending:
            self._failures.setdefault(record.cluster, {})[record.pod] = record
            self._unplaced[record.cluster, self._replay.job_or_pod(record.pod)][record.pod] = None
            self._explain(record, record.at)

    def on_scaled_up(self, record: log.ScaledUp) -> None:
        cluster, names = record.cluster, [name for name in record.pods if name in self._replay.templates]
        self.groups.orders[cluster].add(record, {name: self._pod(name) for name in names})
        for name in names:
            self.set(name, cluster, record.at, self.groups.scale_up(cluster, record.group), _UNTIL_NEXT_SCAN)
        for failure in self._without_order(cluster) if self.groups.is_at_limit(cluster, record.group) else ():
            self._explain(failure, record.at, _UNTIL_NEXT_SCAN)

    def _without_order(self, cluster: str) -> Iterator[log.CycleEnded]:
        return (each for each in self._failures.get(cluster, {}).values() if not self._awaits_order(each.pod, cluster))

    def _awaits_order(self, pod: str, cluster: str) -> bool:
        obstacle = self._accounts[pod].obstacles.get(cluster) if pod in self._accounts else None
        return obstacle is not None and obstacle.distance == Distance.ORDERED

    def _explain(self, failure: log.CycleEnded, at: float, backdate: float = 0.0) -> None:
        if (account := self._accounts.get(failure.pod)) is None or account.ended is not None:
            return
        cluster, pod = failure.cluster, as_stored(self._replay, failure)
        before = account.obstacles.get(cluster)
        if self.nominations.of(cluster, failure.name):
            obstacle = Obstacle(VICTIMS, Distance.ORDERED, ({"cluster": cluster},))
        elif at > failure.at and before and before.cause == NOMINATED and self.no_node.has_room(pod, cluster):
            # The nomination may be gone, but the pod sleeps on because of it.
            obstacle = before
        else:
            obstacle = self._in_nodes(pod, failure, account.job)
        wants_node = obstacle.cause.kind in _ANSWERED_BY_NODES or obstacle.distance == Distance.RESERVED
        if wants_node and (node := self.groups.orders[cluster].claim(failure.pod, pod)):
            account.awaited_nodes |= {(cluster, node.name)}
            obstacle = self.groups.scale_up(cluster, node.labels.get(GROUP_LABEL, ""))
        elif obstacle.distance == Distance.RESERVED:
            self._behind_reservations.setdefault(cluster, {})[failure.pod] = None
        self.set(failure.pod, cluster, at, obstacle, backdate)

    def _in_nodes(self, pod: Pod, failure: log.CycleEnded, job: str) -> Obstacle:
        cluster = failure.cluster
        kind = self.setbacks.kind_of(failure.pod)
        flavors: tuple[tuple[str, str], ...] = ()
        if kind != NODE_LOST and (admitted := self._admitted.get((cluster, job))):
            kind = ADMITTED_NO_NODE
            if choices := self._choices.get((cluster, admitted.cluster_queue)):
                given = {name: [each for each, usage in admitted.usage.items() if name in usage] for name in choices}
                # Pod sets may have different flavours, and then the log does not say which is this pod's.
                flavors = tuple((name, found[0]) for name, found in given.items() if len(found) == 1)
        waiter = Waiter(job, len(self._unplaced[cluster, job]), kind=kind, flavors=flavors)
        obstacle = self.no_node.explain(pod, failure, waiter)
        reserved = self.reserved_room.get(failure.scheduler) if obstacle.distance == Distance.FULL else None
        if reserved and (holders := self.no_node.reservations_in_the_way(pod, cluster)):
            return Obstacle(reserved, Distance.RESERVED, ({"cluster": cluster},), holders)
        return obstacle

    def _forget(self, pod: str, cluster: str) -> None:
        if (failures := self._failures.get(cluster)) and failures.pop(pod, None):
            self._behind_reservations.get(cluster, {}).pop(pod, None)
            del self._unplaced[key := (cluster, self._replay.job_or_pod(pod))][pod]
            if not self._unplaced[key]:
                del self._unplaced[key]
                self.no_node.drop_claim(*key)

    def _pod(self, name: str) -> Pod:
        """The pod as a scheduler of real nodes sees it."""
        return self._replay.as_scheduled(name, in_target=True)
