"""The overhead of scheduling: API calls, and what was held or done in targets that lost."""

from collections import Counter, defaultdict
from typing import Any

from towtank.analysis.cost.meter import cpus_and_gpus
from towtank.analysis.pods import PodResult
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log


class Overhead(LifeObserver):
    def __init__(self, pods: Replay) -> None:
        self._pods = pods
        pods.events.add(self)
        self.calls: Counter[str] = Counter()
        self.counters: Counter[str] = Counter()
        self._wasted = {"cpu": 0.0, "gpu": 0.0}
        # Since when each candidate has had room, by cluster and name.
        self._holding: dict[tuple[str, str], tuple[str, float]] = {}
        # Seconds held by the candidates of pods that have no winner yet, by pod and cluster.
        self._undecided: dict[str, dict[str, float]] = {}
        # The cluster, the pods that it was for, and how many nodes or victims.
        self._scale_ups: list[tuple[str, tuple[str, ...], int]] = []
        self._preemptions: list[tuple[str, tuple[str, ...], int]] = []
        # By job, until its manager has chosen a worker: how many pods each worker has evicted for it.
        self._evicted_for: dict[str, Counter[str]] = {}
        self._evicted_in_losers = 0

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if (evicted := self._evicted_for.get(record.preemptor)) is not None:
            evicted[record.cluster] += len(self._pods.pods_of(record.pod))

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if record.worker:
            evicted = self._evicted_for.pop(record.pod, Counter())
            self._evicted_in_losers += evicted.total() - evicted[record.worker] - evicted[record.cluster]
        else:
            self._evicted_for.setdefault(record.pod, Counter())

    def on_calls(self, record: log.Calls) -> None:
        self.calls[record.component.partition("/")[0]] += record.count

    def on_counted(self, record: log.Counted) -> None:
        self.counters[record.counter] += 1

    def on_scaled_up(self, record: log.ScaledUp) -> None:
        if record.pods:
            self._scale_ups.append((record.cluster, record.pods, 1))

    def on_preempted(self, record: log.Preempted) -> None:
        self._preemptions.append((record.cluster, (record.pod,), len(record.victims)))

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.name != record.pod and not record.reason:
            copy = self._pods.copies.get((record.cluster, record.name))
            if copy is None or copy.role != "instance":
                self._holding[record.cluster, record.name] = (record.pod, record.at)

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        if record.reason:
            self._release(record.cluster, record.name, record.at)

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        role = record.component.removesuffix("-scheduler")
        if record.state == "stopped" and any(role == each.target_scheduler for each in self._pods.translators):
            for cluster, name in [key for key in self._holding if key[0] == record.cluster]:
                if (row := self._pods.rows.get(self._holding[cluster, name][0])) is None or not row.binds:
                    self._release(cluster, name, record.at)

    def copy_stopped(self, copy: PodCopy, at: float) -> None:
        self._release(copy.cluster, copy.name, at)

    def wait_ended(self, row: PodResult, at: float) -> None:
        for cluster, seconds in self._undecided.pop(row.name, {}).items():
            self._charge(row.name, cluster, seconds)

    def summary(self, end: float) -> dict[str, Any]:
        for cluster, name in list(self._holding):
            self._release(cluster, name, end)
        total, pods = self.calls.total(), len(self._pods.rows)
        return {
            "apiCalls": {
                "total": total,
                "perPod": round(total / pods, 1) if pods else 0,
                "byComponent": dict(self.calls.most_common()),
            },
            "waste": {
                "cpuSeconds": round(self._wasted["cpu"], 1),
                "gpuSeconds": round(self._wasted["gpu"], 1),
                "nodesAdded": self._in_losers(self._scale_ups),
                "podsPreempted": self._in_losers(self._preemptions) + self._evicted_in_losers,
            },
            "counters": dict(sorted(self.counters.items())),
        }

    def _release(self, cluster: str, name: str, at: float) -> None:
        pod, since = self._holding.pop((cluster, name), ("", 0.0))
        if (row := self._pods.rows.get(pod)) is None:
            return
        if row.waiting:
            self._undecided.setdefault(pod, defaultdict(float))[cluster] += at - since
        else:
            self._charge(pod, cluster, at - since)

    def _charge(self, pod: str, cluster: str, seconds: float) -> None:
        if self._lost(cluster, pod):
            cpus, gpus = cpus_and_gpus(self._pods.templates[pod].spec.requests)
            self._wasted["cpu"] += cpus * seconds
            self._wasted["gpu"] += gpus * seconds

    def _lost(self, cluster: str, pod: str) -> bool:
        """A pod that still waits has no losers yet."""
        row = self._pods.rows.get(pod)
        return row is not None and not row.waiting and row.cluster != cluster and bool(self._pods.system_of(pod))

    def _in_losers(self, deeds: list[tuple[str, tuple[str, ...], int]]) -> int:
        return sum(count for cluster, pods, count in deeds if all(self._lost(cluster, pod) for pod in pods))
