"""Puts the parts together, and runs them until something says stop."""

import errno
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, disable_created_metrics, start_http_server

from towtank.errors import InputError
from towtank.running.run import Run
from towtank.running.session import RayOptions, Session, complete
from towtank.scenario.fleet import Plan
from towtank.serving.address import LOOPBACK, METRICS_PORT, Address
from towtank.serving.live import LiveSession
from towtank.serving.metrics import FleetMetrics, SchedulerMetrics
from towtank.serving.orders import Inbox, Update
from towtank.serving.server import Server
from towtank.serving.service import FleetService


@dataclass(frozen=True)
class Serving:
    listen: Address
    # Without one, the usual port on loopback, or any port there if that is taken.
    metrics: Address | None
    max_waiting: int


def serve(
    plan: Plan,
    serving: Serving,
    ray: RayOptions,
    out: Path,
    *,
    on_ready: Callable[[Address, Address], object],
    should_stop: Callable[[], bool],
) -> Run:
    """`on_ready` gets the addresses of the service and of the metrics. Raises InputError or RunError."""
    inbox, registry = Inbox(), CollectorRegistry()
    problem: str | None = None
    with ExitStack() as stack:
        # The ports come first: making the session clears the folder.
        server = Server(FleetService(plan, inbox, speed=ray.speed, max_waiting=serving.max_waiting), serving.listen)
        stack.callback(lambda: server.close(problem))
        exporter = _export(registry, serving.metrics)
        stack.callback(exporter.server_close)
        stack.callback(exporter.shutdown)

        def publish(update: Update) -> None:
            metrics.take(update)
            server.publish(update)

        session = LiveSession(plan, ray, out, inbox, publish)
        metrics = FleetMetrics(registry, session.recorder.pods)
        session.recorder.observers.add(metrics)
        session.recorder.observers.add(SchedulerMetrics(registry, plan.fleet))
        ready = False

        def after_step(_: Session) -> None:
            nonlocal ready
            if not ready:
                ready = True
                on_ready(server.address, Address(str(exporter.server_address[0]), exporter.server_port))
            if should_stop():
                inbox.stopping.set()

        try:
            return complete(session, after_step)
        except BaseException as error:
            problem = str(error) or "interrupted"
            raise


def _export(registry: CollectorRegistry, address: Address | None) -> WSGIServer:
    # kube-scheduler has no `_created` series.
    disable_created_metrics()  # type: ignore[no-untyped-call]
    host, port = address or (LOOPBACK, METRICS_PORT)
    try:
        return start_http_server(port, host, registry)[0]
    except OSError as error:
        if address is None and error.errno == errno.EADDRINUSE:
            return _export(registry, Address(LOOPBACK, 0))
        raise InputError(
            f"--metrics: cannot listen on {Address(host, port)}: {error.strerror}; "
            "choose another, or port 0 for any free one"
        ) from None
