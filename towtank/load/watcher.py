"""Watches a test's pods, and reports their latencies to locust, computed as in the result folder."""

from typing import Any

import gevent
import grpc

from towtank.actors.generated import service_pb2 as pb
from towtank.actors.generated.service_pb2_grpc import FleetStub
from towtank.load.client import logger, problem_of, report

STILL_WAITING = "still waiting at the end; counted with its wait so far"
DELETED = "deleted while waiting; counted with its wait until then"
_LIST_TIMEOUT = 30.0


class PodWatcher:
    def __init__(self, events: Any, stub: FleetStub, prefix: str) -> None:
        self._events, self._stub, self._prefix = events, stub, prefix
        self.now = 0.0
        self.waiting: dict[str, pb.PodStatus] = {}
        # Of each pod that has left the queue: when it was created, and its queue latency.
        self._queue_latencies: list[tuple[float, float]] = []
        self._tried: set[str] = set()
        self._done: set[str] = set()
        # Why the watch ended early, if it did.
        self.problem: str | None = None
        self._call = stub.WatchPods(pb.WatchPodsRequest(prefix=prefix))
        self.watch = gevent.spawn(self._read, self._call)

    @property
    def queue_latencies(self) -> list[tuple[float, float]]:
        """When each pod was created, and its queue latency so far."""
        queued = (pod for name, pod in self.waiting.items() if name not in self._tried)
        return self._queue_latencies + [(pod.created, self.now - pod.created) for pod in queued]

    def catch_up(self) -> None:
        self._read(self._stub.WatchPods(pb.WatchPodsRequest(prefix=self._prefix, once=True), timeout=_LIST_TIMEOUT))

    def finish(self) -> None:
        """Catch up with the fleet, if it is still there, and report the pods that it has not scheduled."""
        if not self.watch.ready():
            self._call.cancel()
            self.watch.join()
            self.catch_up()
        if self.waiting:
            logger.warning("Pods still waiting at the end: %d", len(self.waiting))
        for pod in list(self.waiting.values()):
            self._report_wait(pod, self.now, STILL_WAITING)

    def _read(self, call: Any) -> None:
        try:
            for message in call:
                for pod in message.pods:
                    self._on_pod(pod)
                self.now = max(self.now, message.now)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.CANCELLED:
                self.problem = problem_of(error)

    def _on_pod(self, pod: pb.PodStatus) -> None:
        if pod.name in self._done:
            return
        self.waiting[pod.name] = pod
        self.now = max(self.now, pod.created)
        if pod.HasField("first_attempt") and pod.name not in self._tried:
            self._tried.add(pod.name)
            self._report_queue(pod, pod.first_attempt, None)
        if pod.HasField("scheduled"):
            self._report_wait(pod, pod.scheduled, None)
        elif pod.HasField("refused"):
            self._forget(pod)
            report(self._events, "admission", pod.group, None, pod.message.replace(pod.name, "NAME"))
        elif pod.HasField("deleted"):
            self._report_wait(pod, pod.deleted, DELETED)

    def _report_wait(self, pod: pb.PodStatus, at: float, failure: str | None) -> None:
        if pod.name not in self._tried:
            self._report_queue(pod, at, failure)
        report(self._events, "schedule", pod.group, at - pod.created, failure)
        self._forget(pod)

    def _report_queue(self, pod: pb.PodStatus, at: float, failure: str | None) -> None:
        self._queue_latencies.append((pod.created, at - pod.created))
        report(self._events, "queue", pod.group, at - pod.created, failure)

    def _forget(self, pod: pb.PodStatus) -> None:
        del self.waiting[pod.name]
        self._tried.discard(pod.name)
        self._done.add(pod.name)
