"""Prometheus metrics, computed from the event log. All durations are in model seconds.

Those that start with `scheduler_` have kube-scheduler's names, labels and buckets. Each real scheduler is a scrape
target of its own; here the labels `cluster` and `scheduler` tell them apart.
"""

import time
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from towtank.analysis.cost.hours import LOSSES, STATES, Hours
from towtank.analysis.pods import PodTable
from towtank.clusters.fleet import log
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.objects.pod import DEFAULT_SCHEDULER, UNSCHEDULABLE
from towtank.kubeapi.resource import served_systems
from towtank.serving.commands import Update

_QUEUES = ("active", "backoff", "unschedulable", "gated")
_RESULTS = ("scheduled", "unschedulable", "error")
_SCHEDULER_LABELS = ("cluster", "scheduler")
# The log tells these failures apart, and kube-scheduler does not.
_FAILURES = ("ScheduleAttemptFailure", "Error", "EventDuringCycle")
# These go by the same name in the log and in kube-scheduler 1.30.
_EVENTS = (
    "PodAdd",
    "BackoffComplete",
    "UnschedulableTimeout",
    "AssignedPodAdd",
    "AssignedPodUpdate",
    "AssignedPodDelete",
    "NodeAdd",
    "NodeSpecUnschedulableChange",
    "NodeAllocatableChange",
    "NodeLabelChange",
    "NodeAnnotationChange",
    "NodeTaintChange",
    "PvcAdd",
    "PvcUpdate",
)

# A cluster, one of its schedulers, and a pod there.
_Key = tuple[str, str, str]
_RESOURCES = {"node": "nodeHours", "cpu": "cpuHours", "gpu": "gpuHours"}
_MEANINGS = {
    "provisioned": "of the nodes that existed",
    "used": "of pods in the clusters that were chosen for them",
    "held": "taken for pods in clusters that were not chosen, or not yet",
    "idle": "neither used nor held",
}
# Adding up visits every node and pod, so it gets at most about one part in this many of the wall clock.
_REST_FACTOR, _LEAST_REST = 100, 1.0


def _doubling(first: float, count: int) -> list[float]:
    return [first * 2**power for power in range(count)]


def _event_of(record: log.Queued) -> str | None:
    """kube-scheduler 1.30's name for a move. It counts neither a gated pod, nor one that its own update moves."""
    if record.queue == "gated" or record.why == "PodUpdate":
        return None
    if record.why in _FAILURES:
        return "ScheduleAttemptFailure"
    # Any other reason is that of a plugin which activated the pod.
    return record.why if record.why in _EVENTS else "ForceActivate"


@dataclass(slots=True)
class _Pending:
    """A pod in one scheduler."""

    queue: str = "none"
    first_active: float | None = None
    cycle_started: float = 0.0
    attempts: int = 0
    rejecters: tuple[str, ...] = ()
    # The pod was deleted, so it is not requeued if its attempt fails.
    gone: bool = False


class SchedulerMetrics:
    def __init__(self, registry: CollectorRegistry, fleet: FleetSpec) -> None:
        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, (*_SCHEDULER_LABELS, *labels), "scheduler", registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, (*_SCHEDULER_LABELS, *labels), "scheduler", registry=registry)

        def histogram(name: str, text: str, buckets: list[float], *labels: str) -> Histogram:
            return Histogram(name, text, (*_SCHEDULER_LABELS, *labels), "scheduler", registry=registry, buckets=buckets)

        short, long = _doubling(0.001, 15), _doubling(0.01, 20)
        self._pending = gauge("pending_pods", "Pods in each part of the queue.", "queue")
        self._rejected = gauge(
            "unschedulable_pods", "Waiting pods, by the plugin that rejected them.", "plugin", "profile"
        )
        self._incoming = counter("queue_incoming_pods", "Moves into each part of the queue.", "queue", "event")
        self._attempts = counter("schedule_attempts", "Attempts, by how they ended.", "result", "profile")
        self._attempt_time = histogram(
            "scheduling_attempt_duration_seconds", "One attempt, with its binding.", short, "result", "profile"
        )
        self._cycle_time = histogram(
            "scheduling_algorithm_duration_seconds", "One scheduling cycle, up to Reserve.", short
        )
        self._pod_time = histogram(
            "pod_scheduling_sli_duration_seconds", "From entering the active queue to being bound.", long, "attempts"
        )
        self._pod_attempts = histogram("pod_scheduling_attempts", "Attempts that a bound pod took.", _doubling(1, 5))
        self._preemptions = counter("preemption_attempts", "Cycles that found no node, and so tried to preempt.")
        self._victims = histogram("preemption_victims", "Pods that one preemption evicted.", _doubling(1, 7))
        self._pods: dict[_Key, _Pending] = {}
        # The pods that have a scheduling gate, by cluster and name.
        self._with_gates: set[tuple[str, str]] = set()
        systems = served_systems().values()
        self._profiles = {role: name for system in systems for role, name in system.profiles.items()}
        self._profiles["default"] = DEFAULT_SCHEDULER
        # `rate` misses the first step of a series that does not start at zero.
        for cluster in fleet.clusters:
            for role in (*(role for system in systems for role in system.roles(cluster)), "default"):
                self._preemptions.labels(cluster.name, role)
                for queue in _QUEUES:
                    self._pending.labels(cluster.name, role, queue)
                for result in _RESULTS:
                    self._attempts.labels(cluster.name, role, result, self._profiles[role])

    def on_queued(self, record: log.Queued) -> None:
        key = (record.cluster, record.scheduler, record.name)
        pod = self._pods.setdefault(key, _Pending())
        self._move(key, pod, record.queue)
        if record.queue == "none":
            self._forget(key)
            return
        if (event := _event_of(record)) is not None:
            self._incoming.labels(*key[:2], record.queue, event).inc()
        if record.queue == "gated":
            # The log does not say which plugin holds a pod that has no gate.
            plugin = "SchedulingGates" if (record.cluster, record.name) in self._with_gates else "PreEnqueue"
            self._set_rejecters(key, pod, tuple(dict.fromkeys((*pod.rejecters, plugin))))
        elif record.queue == "active" and pod.first_active is None:
            pod.first_active = record.at

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        key = (record.cluster, record.scheduler, record.name)
        pod = self._pods.setdefault(key, _Pending())
        self._move(key, pod, "none")
        self._set_rejecters(key, pod, ())
        pod.cycle_started, pod.attempts = record.at, record.attempt

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        key = (record.cluster, record.scheduler, record.name)
        if (pod := self._pods.get(key)) is None:
            return
        self._cycle_time.labels(*key[:2]).observe(max(0.0, record.at - record.reserving - pod.cycle_started))
        if record.reason == UNSCHEDULABLE and record.rejections and not record.node:
            self._preemptions.labels(*key[:2]).inc()
            self._set_rejecters(key, pod, tuple(dict.fromkeys(rejection.plugin for rejection in record.rejections)))
        if record.reason:
            self._end_attempt(key, pod, record)

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        key = (record.cluster, record.scheduler, record.name)
        if (pod := self._pods.get(key)) is None:
            return
        self._end_attempt(key, pod, record)
        if not record.reason:
            self._pod_attempts.labels(*key[:2]).observe(pod.attempts)
            if pod.first_active is not None:
                attempts = str(pod.attempts) if pod.attempts < 15 else "15+"
                self._pod_time.labels(*key[:2], attempts).observe(record.at - pod.first_active)
            self._forget(key)

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.gates and not record.gone:
            self._with_gates.add((record.cluster, record.name))
        else:
            self._with_gates.discard((record.cluster, record.name))
        if record.gone:
            for role in self._profiles:
                if (pod := self._pods.get((record.cluster, role, record.name))) is not None:
                    pod.gone = True

    def on_preempted(self, record: log.Preempted) -> None:
        self._victims.labels(record.cluster, record.scheduler).observe(len(record.victims))

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        if record.state == "stopped":
            stopped = (record.cluster, record.component.removesuffix("-scheduler"))
            for key in [key for key in self._pods if key[:2] == stopped]:
                self._forget(key)

    def _end_attempt(self, key: _Key, pod: _Pending, record: log.CycleEnded | log.BindingEnded) -> None:
        reason = record.reason
        result = "scheduled" if not reason else "unschedulable" if reason == UNSCHEDULABLE else "error"
        labels = (*key[:2], result, self._profiles[key[1]])
        self._attempts.labels(*labels).inc()
        self._attempt_time.labels(*labels).observe(record.at - pod.cycle_started)
        if reason == UNSCHEDULABLE and record.node and record.plugin:
            # A node had been chosen, so the rejection came at Reserve, Permit or later.
            self._set_rejecters(key, pod, (record.plugin,))
        if reason and pod.gone:
            self._forget(key)

    def _move(self, key: _Key, pod: _Pending, queue: str) -> None:
        if pod.queue != "none":
            self._pending.labels(*key[:2], pod.queue).dec()
        if queue != "none":
            self._pending.labels(*key[:2], queue).inc()
        pod.queue = queue

    def _set_rejecters(self, key: _Key, pod: _Pending, plugins: tuple[str, ...]) -> None:
        for change, names in ((-1, pod.rejecters), (1, plugins)):
            for plugin in names:
                self._rejected.labels(*key[:2], plugin, self._profiles[key[1]]).inc(change)
        pod.rejecters = plugins

    def _forget(self, key: _Key) -> None:
        if (pod := self._pods.pop(key, None)) is not None:
            self._move(key, pod, "none")
            self._set_rejecters(key, pod, ())


class FleetMetrics:
    """What no real component measures: a submitted pod's waits from end to end, and the emulator's own health."""

    def __init__(self, registry: CollectorRegistry, pods: PodTable) -> None:
        def gauge(name: str, text: str) -> Gauge:
            return Gauge(name, text, namespace="towtank", registry=registry)

        def histogram(name: str, text: str) -> Histogram:
            return Histogram(name, text, ["group"], "towtank", registry=registry, buckets=_doubling(0.01, 20))

        self._pods = pods
        self._submitted = Counter("submitted_pods", "Pods submitted.", ["group"], "towtank", registry=registry)
        self._queue = histogram("queue_latency_seconds", "From submission to the first attempt.")
        self._scheduling = histogram("scheduling_latency_seconds", "From submission to being bound.")
        self._waiting = gauge("waiting_pods", "Submitted pods that are not yet bound.")
        self._now = gauge("model_time_seconds", "Model time since the start.")
        self._lag = gauge("lag_p99_seconds", "How far the emulator has run behind its clock.")
        self._unbound: set[str] = set()

    def on_submitted(self, record: log.Submitted) -> None:
        self._submitted.labels(record.group).inc()
        self._unbound.add(record.pod)

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        if record.name == record.pod and (row := self._pods.rows.get(record.pod)) and row.attempts == 1:
            self._queue.labels(row.group).observe(record.at - row.created)

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.pod in self._unbound and not (row := self._pods.rows[record.pod]).waiting:
            self._unbound.remove(record.pod)
            if row.scheduled is not None:
                self._scheduling.labels(row.group).observe(row.scheduled - row.created)

    def apply_update(self, update: Update) -> None:
        self._waiting.set(self._pods.waiting)
        self._now.set(update.now)
        self._lag.set(update.live.get("lagP99", 0.0))


class CostMetrics:
    """They are gauges and not counters, because held time moves to used or idle once its cluster is chosen."""

    def __init__(self, registry: CollectorRegistry, hours: Hours, pods: PodTable) -> None:
        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, ("cluster", *labels), "towtank", registry=registry)

        self._hours, self._pods = hours, pods
        self._by_state = {state: gauge(f"{state}_hours", f"Hours {_MEANINGS[state]}.", "resource") for state in STATES}
        self._money = {
            state: gauge(f"{state}_money", f"The price of the hours {_MEANINGS[state]}.") for state in STATES
        }
        self._lost_pods = gauge("lost_pods", "Pods that were preempted, or lost with their node.", "reason")
        self._lost_hours = gauge("lost_hours", "The work that those pods had done.", "reason", "resource")
        self._completion = Histogram(
            "completion_seconds",
            "From submission until the pod shows as Succeeded.",
            ["group"],
            "towtank",
            registry=registry,
            buckets=_doubling(1, 18),
        )
        self._unfinished: set[str] = set()
        self._due = 0.0

    def on_submitted(self, record: log.Submitted) -> None:
        if record.template.spec.run_for is not None:
            self._unfinished.add(record.pod)

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.pod in self._unfinished and (row := self._pods.rows[record.pod]).finished is not None:
            self._unfinished.remove(record.pod)
            self._completion.labels(row.group).observe(row.finished - row.created)

    def refresh_if_due(self, now: float) -> None:
        if time.monotonic() >= self._due:
            began = time.thread_time()
            self.refresh(now)
            self._due = time.monotonic() + max(_LEAST_REST, _REST_FACTOR * (time.thread_time() - began))

    def refresh(self, now: float) -> None:
        for cluster, figures in self._hours.summary(now)["byCluster"].items():
            for state in STATES:
                for resource, key in _RESOURCES.items():
                    self._by_state[state].labels(cluster, resource).set(figures[key][state])
                if "money" in figures:
                    self._money[state].labels(cluster).set(figures["money"][state])
            for reason in LOSSES:
                lost = figures["lostWork"][reason]
                self._lost_pods.labels(cluster, reason).set(lost["pods"])
                for resource, key in _RESOURCES.items():
                    self._lost_hours.labels(cluster, reason, resource).set(lost[key])
