"""One process's connection to the service."""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any

import gevent
import grpc
from gevent.event import Event
from google.protobuf import json_format
from grpc.experimental.gevent import init_gevent
from locust.env import Environment

from towtank.actors.generated import service_pb2 as pb
from towtank.actors.generated.service_pb2_grpc import FleetStub
from towtank.scenario.pod import PodFields
from towtank.serving.client import with_token

# Wall seconds. A submission does not wait for the scheduler, so a long queue does not slow it.
_SUBMIT_TIMEOUT = 60.0
_patch_grpc = cache(init_gevent)

logger = logging.getLogger("towtank")


def connect(host: str) -> tuple[grpc.Channel, FleetStub]:
    """`host` is HOST:PORT. Locust's web page asks for a URL, so a scheme is dropped."""
    _patch_grpc()
    channel = grpc.insecure_channel(host.rpartition("://")[2].rstrip("/"), [("grpc.enable_http_proxy", 0)])
    return channel, FleetStub(with_token(channel))


def problem_of(error: grpc.RpcError) -> str:
    return f"{error.code().name}: {error.details()}"


def pod_message(kind: str, fields: Mapping[str, Any] | PodFields) -> pb.Pod:
    """`fields` are a scenario's, and are checked by the service. Raises ValueError for one that pods do not have."""
    if isinstance(fields, PodFields):
        fields = fields.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)
    data: dict[str, Any] = {**fields, "group": kind}
    # A scenario may have a number where the protobuf message needs a string.
    for key in data.keys() & {"requests", "labels", "annotations"}:
        data[key] = {name: str(value) for name, value in data[key].items()}
    for key in data.keys() & {"run_for", "runFor", "starts_in", "startsIn"}:
        data[key] = None if data[key] is None else str(data[key])
    try:
        return json_format.ParseDict(data, pb.Pod())
    except json_format.ParseError as error:
        raise ValueError(" ".join(str(error).split())) from None


class FleetClock:
    """The fleet's model time, as last heard. It follows a watch that matches no pod, and so carries only the time."""

    def __init__(self, stub: FleetStub) -> None:
        self.now = -math.inf
        self._ticked = Event()
        gevent.spawn(self._follow, stub.WatchPods(pb.WatchPodsRequest(prefix="/")))

    def sleep_until(self, at: float) -> None:
        while self.now < at:
            self._ticked.wait()

    def read(self) -> float:
        self.sleep_until(0.0)
        return self.now

    def _follow(self, call: Any) -> None:
        # The coordinator has a watch of its own, and reports a fleet that went away.
        with suppress(grpc.RpcError):
            for message in call:
                self.now, ticked, self._ticked = max(self.now, message.now), self._ticked, Event()
                ticked.set()


class Submitter:
    """Sends each pod as a future: a blocking call would hold one of gevent's ten threads, and the rest would queue."""

    def __init__(self, environment: Environment, host: str, prefix: str) -> None:
        self._channel, self._stub = connect(host)
        self._events, self._prefix = environment.events, prefix
        self._sent = self._in_flight = 0
        self._idle = Event()
        self._idle.set()
        self._warned: set[str] = set()
        self._open = True
        self.clock, self._last_due = FleetClock(self._stub), 0.0

    def submit(self, pod: pb.Pod, at: float = 0.0) -> None:
        """`at` is a model time. If it is past, the pod is submitted now."""
        if self._open:
            request, self._last_due = pb.SubmitPodRequest(pod=pod, at=at), max(self._last_due, at)
            request.pod.name = f"{self._prefix}{self._sent}"
            self._sent, self._in_flight = self._sent + 1, self._in_flight + 1
            self._idle.clear()
            began = time.perf_counter()
            call = self._stub.SubmitPod.future(request, timeout=_SUBMIT_TIMEOUT)
            call.add_done_callback(partial(self._on_answer, pod.group, began))

    def close(self, timeout: float) -> None:
        """Send no more, and wait for the answers and for the pods that were sent ahead of their time."""
        self._open = False
        with suppress(TimeoutError), gevent.Timeout(timeout, TimeoutError):
            self._idle.wait()
            self.clock.sleep_until(self._last_due)
        self._channel.close()

    def _on_answer(self, kind: str, began: float, call: Any) -> None:
        # gRPC has one greenlet for all answers, which locust's listeners must not hold up.
        gevent.spawn(self._report, call, kind, time.perf_counter() - began)

    def _report(self, call: Any, kind: str, seconds: float) -> None:
        error = call.exception()
        for warning in () if error else call.result().warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                logger.warning("%s: %s", kind, warning)
        report(self._events, "submit", kind, seconds, problem_of(error) if error else None)
        self._in_flight -= 1
        if not self._in_flight:
            self._idle.set()


def report(events: Any, what: str, kind: str, seconds: float | None, failure: str | None = None) -> None:
    milliseconds = None if seconds is None else round(seconds * 1000)
    events.request.fire(
        request_type=what, name=kind, response_time=milliseconds, response_length=0, exception=failure, context={}
    )
