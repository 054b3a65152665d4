"""Turns the log of a real kube-scheduler 1.30 into the records that the model's scheduler writes."""

import math
import re
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count

from towtank.actors.real import klog
from towtank.actors.real.sandbox import Follower
from towtank.clusters.fleet.log import Lifecycle
from towtank.clusters.kube import log
from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.objects.pod import SCHEDULER_ERROR, UNSCHEDULABLE
from towtank.clusters.kube.scheduler.queue import Part
from towtank.clusters.sim.log import BaseRecord

_QUEUES: dict[str, Part] = {"Active": "active", "Backoff": "backoff", "Unschedulable": "unschedulable"}
_NO_FIT = re.compile(r"0/(\d+) nodes are available: (.*?)\.(?: preemption: .*)?", re.DOTALL)
_COUNTED = re.compile(r"(?:^|, )(\d+) (.*?)(?=, \d+ |$)")
_PLUGIN_ERROR = re.compile(r'running (\w+) plugin "(\w+)"')
# The log does not say which plugin rejected a node, but each of upstream's has reasons of its own.
_PLUGIN_BY_WORDS = {
    "Insufficient ": "NodeResourcesFit",
    "Too many pods": "NodeResourcesFit",
    "were unschedulable": "NodeUnschedulable",
    "untolerated taint": "TaintToleration",
    "node affinity/selector": "NodeAffinity",
    "free ports": "NodePorts",
    "topology spread": "PodTopologySpread",
    "affinity rules": "InterPodAffinity",
    "persistentvolumeclaim": "VolumeRestrictions",
}

# A draft stands for a record that later lines may still complete, or make needless.
Draft = Callable[[], BaseRecord | None]


class PendingRecords:
    """Records that wait to be put in order, since their sources tell of them at different times."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Draft]] = []
        self._order = count()

    def add(self, record: BaseRecord) -> None:
        self.add_draft(record.at, lambda: record)

    def add_draft(self, at: float, draft: Draft) -> None:
        heappush(self._heap, (at, next(self._order), draft))

    def take(self, until: float) -> list[BaseRecord]:
        drafts = []
        while self._heap and self._heap[0][0] <= until:
            drafts.append(heappop(self._heap)[2])
        return [record for draft in drafts if (record := draft()) is not None]


@dataclass
class LogContext:
    """What a translator must know of its program's cluster and of the run."""

    cluster: str
    records: PendingRecords
    # `time.time()` at time zero.
    zero: float
    logged_scores: int
    # From the name of a pod in this cluster to that of the submitted pod that it stands for.
    submitted_name: Callable[[str], str]
    # The cluster's nodes now.
    nodes: Mapping[str, Node]
    # Its pods by UID, including those that are gone.
    pods: Mapping[str, Pod]
    # Its targets, by the port at which its programs reach them.
    targets: Mapping[int, str]


class Translator:
    """Makes the event log's records from one program's log."""

    def __init__(self, follower: Follower, context: LogContext) -> None:
        self._follower, self._context, self._add = follower, context, context.records.add

    @property
    def unsettled_since(self) -> float:
        """Lines that are still to come may add to the records from this time on."""
        return math.inf

    def read(self, until: float) -> None:
        """Translate the lines up to this time."""

    def note(self, record: BaseRecord) -> None:
        """Take note of a record from any cluster of the run, before the lines of its time are read."""

    def cut_short(self) -> None:
        """Record what is known of work that is under way, because the run or the program ends."""


@dataclass(eq=False)
class Attempt:
    name: str
    started: float
    # The log names it only when the pod is bound, or fails to be.
    node: str = ""
    scores: dict[str, dict[str, int]] = field(default_factory=dict)
    victims: list[str] = field(default_factory=list)
    # When its scheduling cycle ended well.
    assumed: float | None = None


class SchedulerTranslator(Translator):
    # The files of the scheduler whose lines it needs, with their verbosity.
    VMODULE = (
        "server=3,schedule_one=10,scheduling_queue=5,eventhandlers=3,default_binder=3,preemption=2,round_trippers=6"
    )
    role = "default"
    plugin = ""

    def __init__(self, follower: Follower, context: LogContext) -> None:
        super().__init__(follower, context)
        self._lines: deque[klog.Line] = deque()
        self._calls = klog.CallReader()
        self._attempts: Counter[str] = Counter()
        self._cycle: Attempt | None = None
        self._binding: dict[str, Attempt] = {}
        self._queued: dict[str, str] = {}
        # The pod that was taken from the queue and has not been tried yet.
        self._popped: tuple[float, str] | None = None
        # The pod of the last cycle, if that failed, and the pods and failures for which the write has been seen.
        self._failed: tuple[str, float] | None = None
        self._written: set[tuple[str, float]] = set()
        self._stops: deque[float] = deque()

    @property
    def unsettled_since(self) -> float:
        nameless = (each.assumed for each in self._binding.values() if not each.node and each.assumed is not None)
        return min(nameless, default=math.inf)

    def read(self, until: float) -> None:
        self._lines += filter(None, map(klog.parse, self._follower.new_lines()))
        while self._lines and (at := max(0.0, self._lines[0].at - self._context.zero)) <= until:
            self._forget_if_stopped(at)
            self._take(self._lines.popleft(), at)
        self._forget_if_stopped(until)
        if self._popped is not None and self._popped[0] < until:
            self._note_skipped()

    def note(self, record: BaseRecord) -> None:
        scheduler = (self._context.cluster, f"{self.role}-scheduler")
        if (
            isinstance(record, Lifecycle)
            and record.state == "stopped"
            and (record.cluster, record.component) == scheduler
        ):
            self._stops.append(record.at)

    def _forget_if_stopped(self, at: float) -> None:
        while self._stops and self._stops[0] <= at:
            self._stops.popleft()
            self.cut_short()
            self._cycle = self._popped = self._failed = None
            for state in (self._attempts, self._binding, self._queued):
                state.clear()

    def _take(self, line: klog.Line, at: float) -> None:
        if not line.fields:
            if (call := self._calls.read(line, at)) is not None:
                self._on_call(call)
            return
        fields = line.fields
        name = fields.get("pod", fields.get("preemptor", "")).rpartition("/")[2]
        cycle = self._cycle if self._cycle is not None and self._cycle.name == name else None
        match line.said:
            case "Pod moved to an internal scheduling queue":
                self._queue(at, name, _QUEUES[fields["queue"]], fields["event"])
            case "Status after running PreEnqueue plugin" if self._queued.get(name) != "gated":
                self._queue(at, name, "gated", "PodAdd")
            case "Delete event for unscheduled pod":
                self._attempts.pop(name, None)
                if name in self._queued:
                    self._queue(at, name, "none", "PodDelete")
            case "About to try and schedule pod":
                self._note_skipped()
                # A cycle that has not failed by now has handed its pod over to a binding cycle.
                self._assume(at)
                self._queued.pop(name, None)
                self._popped, self._failed = (at, name), None
            case "Attempting to schedule pod":
                self._popped, self._cycle = None, Attempt(name, at)
                self._attempts[name] += 1
                self._add(log.CycleStarted(*self._about(at, name), self._attempts[name]))
            case "Plugin scored node for pod" if cycle:
                cycle.scores.setdefault(fields["node"], {})[fields["plugin"]] = int(fields["score"])
            case "Preemptor Pod preempted victim Pod" if cycle:
                cycle.node = fields["node"]
                cycle.victims.append(self._context.submitted_name(fields["victim"].rpartition("/")[2]))
            case "Attempting to bind pod to node" | "Plugin failed" if "node" in fields and "operation" not in fields:
                if cycle:
                    self._assume(at)
                if (attempt := self._binding.get(name)) is not None:
                    attempt.node = fields["node"]
                    self._pre_bind_ended(attempt, at, fields.get("err"))
            case "Successfully bound pod to node" if self._binding.pop(name, None):
                self._add(log.BindingEnded(*self._about(at, name), fields["node"]))
            case "Unable to schedule pod; no fit; waiting":
                self._fail(at, name, UNSCHEDULABLE, fields["err"])
            case "Unable to schedule pod; no nodes are registered to the cluster; waiting":
                self._fail(at, name, UNSCHEDULABLE, "no nodes available to schedule pods")
            case "Error scheduling pod; retrying":
                self._fail(at, name, SCHEDULER_ERROR, fields.get("err", ""))

    def _on_call(self, call: klog.Call) -> None:
        if self._failed is not None and call.path == ["pods", self._failed[0], "status"]:
            self._written.add(self._failed)
            self._add(log.CycleFreed(*self._about(call.ended, self._failed[0])))
            self._failed = None

    def _pre_bind_ended(self, attempt: Attempt, at: float, error: str | None) -> None:
        """A scheduler whose PreBind waits records that wait here."""

    def _cycle_ended(self, attempt: Attempt, at: float, error: str | None) -> None:
        """A scheduler whose Filter or Reserve waits records those waits here."""

    def _queue(self, at: float, name: str, queue: Part, why: str) -> None:
        self._queued[name] = queue
        if queue == "none":
            del self._queued[name]
        self._add(log.Queued(*self._about(at, name), queue, why))

    def _note_skipped(self) -> None:
        if self._popped is not None:
            self._add(log.Queued(*self._about(*self._popped), "none", "Skipped"))
            self._popped = None

    def _assume(self, at: float, reserving: float = 0.0) -> None:
        if (attempt := self._cycle) is None:
            return
        self._cycle, attempt.assumed, self._binding[attempt.name] = None, at, attempt
        self._cycle_ended(attempt, at, None)
        totals = {node: sum(scores.values()) for node, scores in attempt.scores.items()}
        ranking = sorted(totals or self._context.nodes, key=lambda node: -totals.get(node, 0))
        if len(ranking) == 1 or (totals and totals[ranking[0]] > totals[ranking[1]]):
            attempt.node = ranking[0]
        about = self._about(at, attempt.name)

        def draft() -> log.CycleEnded:
            best = sorted(totals, key=lambda node: (-totals[node], node != attempt.node))[: self._context.logged_scores]
            scores = {node: attempt.scores[node] for node in best}
            return log.CycleEnded(*about, attempt.node, scores=scores, reserving=reserving)

        self._context.records.add_draft(at, draft)

    def _fail(self, at: float, name: str, reason: str, message: str) -> None:
        about = self._about(at, name)
        point, plugin = ("Filter", "") if reason == UNSCHEDULABLE else _point_and_plugin(message)
        attempt = self._cycle if self._cycle is not None and self._cycle.name == name else None
        if name in self._binding and (attempt is None or point in ("PreBind", "Bind")):
            self._add(log.BindingEnded(*about, self._binding.pop(name).node, reason, message, point, plugin))
        elif attempt is not None:
            self._cycle, self._failed = None, (failed := (name, at))
            self._cycle_ended(attempt, at, message)
            if attempt.victims:
                self._add(log.Preempted(*about, attempt.node, tuple(attempt.victims)))
            self._add(log.CycleEnded(*about, "", reason, message, point, plugin, rejections(message, self.plugin)))
            # A failure that reads like the last one is not written to the pod, so the cycle is free at once.
            self._context.records.add_draft(at, lambda: None if failed in self._written else log.CycleFreed(*about))

    def _about(self, at: float, name: str) -> tuple[float, str, str, str, str]:
        return at, self._context.cluster, self.role, self._context.submitted_name(name), name


def _point_and_plugin(error: str) -> tuple[str, str]:
    """Both are empty if the message does not say."""
    found = _PLUGIN_ERROR.search(error)
    return (found[1], found[2]) if found else ("", "")


def rejections(message: str, other_plugin: str) -> tuple[log.Rejection, ...]:
    """The message counts the nodes, and does not name them. `other_plugin` is the profile's one addition."""
    if (parts := _NO_FIT.fullmatch(message)) is None:
        return ()
    # A PreFilter's one reason holds for all nodes, and has no count.
    counted = _COUNTED.findall(parts[2]) or [(parts[1], parts[2])]
    return tuple(
        log.Rejection(
            next((plugin for words, plugin in _PLUGIN_BY_WORDS.items() if words in reason), other_plugin),
            reason,
            int(nodes),
        )
        for nodes, reason in counted
    )
