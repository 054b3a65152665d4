"""Gathers what happened to the job of one pod, up to the end of the run and not only of the pod's wait."""

from collections.abc import Iterable
from typing import Any

from towtank.analysis.analyzer import Analyzer
from towtank.analysis.pods import PodResult
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import listed
from towtank.clusters.fleet import log


class _WithoutNode(LifeObserver):
    """Adds up how long each pod of one job needed a node, which a row shows only for the first time."""

    def __init__(self, job: str) -> None:
        self._job = job
        self._seconds: dict[str, float] = {}
        self._since: dict[str, float] = {}

    def on_submitted(self, record: log.Submitted) -> None:
        if record.job == self._job:
            self._seconds[record.pod], self._since[record.pod] = 0.0, record.at

    def wait_resumed(self, row: PodResult, at: float) -> None:
        if row.name in self._seconds:
            self._since[row.name] = at

    def wait_ended(self, row: PodResult, at: float) -> None:
        if row.name in self._since:
            self._seconds[row.name] += at - self._since.pop(row.name)

    def longest(self, end: float) -> str | None:
        return max(self._seconds, key=lambda pod: self._seconds[pod] + end - self._since.get(pod, end), default=None)


def slowest_of_job(job: str, records: Iterable[log.Record], end: float) -> str | None:
    """The job's pod that needed a node for longest in all, or None if there is no such job."""
    analyzer, pods = Analyzer(causes=False), _WithoutNode(job)
    analyzer.observers.add(pods)
    analyzer.replay.events.add(pods)
    return pods.longest(max(end, analyzer.observers.feed(records)))


class JobHistory(LifeObserver):
    def __init__(self, pod: str, replay: Replay) -> None:
        self._pod, self._replay, self._name = pod, replay, pod
        self._events: list[dict[str, Any]] = []
        # By cluster: what was last said of its Workload there, and its pods that run there.
        self._standing: dict[str, str] = {}
        self._running: dict[str, set[str]] = {}
        self._finished: set[str] = set()
        replay.events.add(self)

    def data(self) -> dict[str, Any] | None:
        """None for a lone pod that joined no queue."""
        if self._name not in self._replay.jobs and not self._standing:
            return None
        return {"name": self._name, "pods": list(self._replay.pods_of(self._name)), "events": self._events}

    def on_job_submitted(self, record: log.JobSubmitted) -> None:
        if self._pod in record.pods:
            self._name = record.job

    def on_submitted(self, record: log.Submitted) -> None:
        if record.pod == self._pod and record.job:
            self._name = record.job

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        # A worker's copy is told of in that worker's timeline.
        if record.pod != self._name or record.origin or record.gone or record.finished:
            return
        words = (
            f"got quota of the queue {record.cluster_queue}"
            if record.cluster_queue
            else f"joined the queue {record.queue}"
        )
        before, self._standing[record.cluster] = self._standing.get(record.cluster), words
        # That it is back in its queue after an eviction goes without saying.
        if before is None or (before != words and record.cluster_queue):
            self._add(record.at, record.cluster, f"{words} in {record.cluster}")

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if record.pod != self._name or not record.dispatches:
            return
        if record.state == "Retry":
            self._add(
                record.at, record.cluster, f"the manager gave up on {record.worker or 'its worker'}: {record.message}"
            )
        elif record.worker:
            self._add(record.at, record.worker, f"the manager chose {record.worker}")
        elif record.nominated:
            self._add(record.at, record.cluster, f"was offered to {listed(record.nominated, most=4)}")

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if record.pod == self._name:
            why = f"to make room for {record.preemptor}" if record.preemptor else f"({record.reason})"
            self._add(record.at, record.cluster, f"was evicted in {record.cluster} {why}")
        elif record.preemptor == self._name:
            self._add(record.at, record.cluster, f"preempted {record.pod} in {record.cluster}")

    def on_job_written(self, record: log.JobWritten) -> None:
        if record.job != self._name:
            return
        if record.gone:
            self._finished.discard(record.cluster)
        elif record.complete and record.cluster not in self._finished:
            self._finished.add(record.cluster)
            self._add(record.at, record.cluster, f"was marked complete in {record.cluster}")

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if copy.role != "proxy" and self._replay.job_or_pod(copy.pod) == self._name:
            running = self._running.setdefault(copy.cluster, set())
            running.add(copy.name)
            if len(running) == len(self._replay.pods_of(self._name)):
                self._add(at, copy.cluster, f"had a node for every pod in {copy.cluster}")

    def copy_stopped(self, copy: PodCopy, at: float) -> None:
        running = self._running.get(copy.cluster, set())
        if copy.name in running and copy.node not in self._replay.nodes.of(copy.cluster):
            self._add(at, copy.cluster, f"lost {copy.pod} with the node {copy.node} in {copy.cluster}")
        running.discard(copy.name)

    def _add(self, at: float, cluster: str, text: str) -> None:
        self._events.append({"at": round(at, 6), "cluster": cluster, "text": text})
