"""What kube-scheduler's preemption and the loss of nodes do to waiting pods: nominations, and work that lost its place.

The log does not show a nomination, but the scheduler's rules fix it. It begins with a preemption, and ends when the pod
gets a node, fails again after its victims have gone, or meets a more important preemptor on that node.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.kinds import NODE_LOST, Causes, Holder
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.work import Member, Work, WorkObserver
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo

# A cluster, and the name of a node or of a Pod object there.
_Key = tuple[str, str]


def as_stored(replay: Replay, record: log.SchedulerRecord, *, in_target: bool = True) -> Pod:
    """The pod as its cluster has it: with its class's priority, and narrowed to a flavour or a domain by its queue."""
    pod, copy = replay.as_scheduled(record.pod, in_target=in_target), replay.copies.get((record.cluster, record.name))
    return replace(pod, spec=copy.template.spec) if copy and copy.template else pod


class Nominations(LifeObserver):
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        # Each is given the cluster, the node, the nominee and the time when a nomination ends.
        self.listeners: list[Callable[[str, NodeInfo, str, float], object]] = []
        self._by_pod: dict[_Key, log.Preempted] = {}
        self._by_node: defaultdict[_Key, dict[str, Pod]] = defaultdict(dict)
        # These have preempted in the cycle that is still open.
        self._new: set[_Key] = set()

    def __len__(self) -> int:
        return len(self._by_pod)

    def of(self, cluster: str, name: str) -> log.Preempted | None:
        return self._by_pod.get((cluster, name))

    def to(self, cluster: str, node: str) -> tuple[Pod, ...]:
        return tuple(self._by_node.get((cluster, node), {}).values())

    def on_preempted(self, record: log.Preempted) -> None:
        if record.pod not in self._replay.templates:
            return
        cluster, pod = record.cluster, replace(as_stored(self._replay, record), name=record.pod, uid=record.name)
        self._end(cluster, record.name, record.at)
        lesser = [name for name, each in self._by_node[cluster, record.node].items() if not is_ahead(each, pod)]
        self._by_pod[cluster, record.name], self._by_node[cluster, record.node][record.name] = record, pod
        self._new.add((cluster, record.name))
        for name in lesser:
            self._end(cluster, name, record.at)

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if not self._by_pod or (nomination := self._by_pod.get(key := (record.cluster, record.name))) is None:
            return
        on_node = self._replay.nodes.node(record.cluster, nomination.node).pods.values()
        if key in self._new:
            self._new.remove(key)
        elif record.point != "Filter" or not any(pod.name in nomination.victims for pod in on_node):
            self._end(*key, record.at)

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if self._by_pod:
            self._end(copy.cluster, copy.name, at)

    def _end(self, cluster: str, name: str, at: float) -> None:
        if (nomination := self._by_pod.pop((cluster, name), None)) is not None:
            self._new.discard((cluster, name))
            del self._by_node[cluster, nomination.node][name]
            for listener in self.listeners:
                listener(cluster, self._replay.nodes.node(cluster, nomination.node), nomination.pod, at)


def is_ahead(nominee: Pod, pod: Pod) -> bool:
    """Whether the pod may not take the nominee's room."""
    return nominee.spec.priority >= pod.spec.priority


class _Setback(NamedTuple):
    # The wait for room that follows has this kind of cause.
    kind: str
    detail: str
    by: tuple[Holder, ...] = ()


class Setbacks(LifeObserver, WorkObserver):
    """Knows why a piece of work lost a pod, from then until it runs whole again."""

    def __init__(self, replay: Replay, causes: Causes) -> None:
        self._replay, self._causes = replay, causes
        self._by_work: dict[str, _Setback] = {}

    def kind_of(self, pod: str) -> str:
        """The kind of cause for the pod's wait on full nodes."""
        setback = self._by_work.get(self._replay.rows[pod].work)
        return setback.kind if setback else "no-fit"

    def name_loss(self, account: Account, stretch: Stretch) -> Iterator[Stretch]:
        """A preemption is logged after its victims have gone, so only hindsight can tell why a pod went."""
        if setback := self._by_work.get(self._replay.rows[account.pod].work):
            stretch = stretch._replace(cause=self._causes.get(stretch.cause.kind, setback.detail))
            account.note_holders(stretch.cause, setback.by)
        yield stretch

    def copy_deleted(self, copy: PodCopy, at: float) -> None:
        if copy.running and copy.role != "proxy":
            info = self._replay.nodes.of(copy.cluster).get(copy.node)
            if info is None or info.node.unschedulable:
                self._note(copy.pod, _Setback(NODE_LOST, f"its node was {'drained' if info else 'removed'}"))

    def on_preempted(self, record: log.Preempted) -> None:
        by = Holder(self._replay.job_or_pod(record.pod), record.cluster)
        for victim in record.victims:
            self._note(victim, _Setback("pod-preempted", "the scheduler preempted it", (by,)))

    def phase_changed(self, member: Member, at: float) -> None:
        if self._by_work and member.work.runs_whole:
            self._by_work.pop(member.work.name, None)

    def work_decided(self, work: Work, at: float) -> None:
        if work.ended is not None:
            self._by_work.pop(work.name, None)

    def _note(self, pod: str, setback: _Setback) -> None:
        if (row := self._replay.rows.get(pod)) is not None:
            self._by_work[row.work] = setback
