"""Starts the gRPC server, the metrics endpoint and the run, and keeps them going until a signal or a `Stop` call."""

import errno
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, disable_created_metrics, start_http_server

from towtank.errors import InputError
from towtank.running.run import Run
from towtank.running.session import RayOptions, Session, complete
from towtank.scenario.fleet import Plan
from towtank.serving.access import LOOPBACK, METRICS_PORT, Address
from towtank.serving.commands import Inbox, Update
from towtank.serving.live import LiveSession
from towtank.serving.metrics import CostMetrics, FleetMetrics, SchedulerMetrics
from towtank.serving.server import Server
from towtank.serving.service import FleetService


@dataclass(frozen=True)
class ServeOptions:
    listen: Address
    # None means the default port on loopback, or any free port if that is taken.
    metrics: Address | None
    max_waiting: int
    # Where to write a kubeconfig. Without it, the Kubernetes API is not served.
    kubeconfig: Path | None = None
    # Whether the event log is written with gzip.
    compress: bool | None = None
    # What each gRPC call must present. Only a service on loopback may have none.
    token: str | None = field(default=None, repr=False)


def serve(
    plan: Plan,
    options: ServeOptions,
    ray: RayOptions,
    out: Path,
    *,
    on_ready: Callable[[Address, Address], object],
    should_stop: Callable[[], bool],
) -> Run:
    """`on_ready` gets the addresses of the service and of the metrics. Raises InputError or RunError."""
    speed = ray.speed_limit()
    inbox, registry = Inbox(), CollectorRegistry()
    problem: str | None = None
    kubectl = None
    if options.kubeconfig is not None:
        # The HTTP server takes a while to import, so only its users pay for it.
        from towtank.serving.kubectl import KubectlService

        kubectl = KubectlService(plan, options.kubeconfig)
    with ExitStack() as stack:
        # Creating the session clears the result folder, so a port that is in use must be reported before that.
        service = FleetService(plan, inbox, speed=speed, max_waiting=options.max_waiting)
        server = Server(service, options.listen, options.token)
        stack.callback(lambda: server.close(problem))
        exporter = _start_metrics_server(registry, options.metrics)
        stack.callback(exporter.server_close)
        stack.callback(exporter.shutdown)

        def publish(update: Update) -> None:
            metrics.apply_update(update)
            cost.refresh_if_due(update.now)
            server.publish(update)

        session = LiveSession(plan, ray, out, inbox, publish, kubectl, compress=options.compress)
        metrics = FleetMetrics(registry, session.recorder.pods)
        cost = CostMetrics(registry, session.recorder.hours, session.recorder.pods)
        for observer in (metrics, cost, SchedulerMetrics(registry, plan.fleet)):
            session.recorder.observers.add(observer)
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


def _start_metrics_server(registry: CollectorRegistry, address: Address | None) -> WSGIServer:
    # kube-scheduler has no `_created` series.
    disable_created_metrics()  # type: ignore[no-untyped-call]
    host, port = address or (LOOPBACK, METRICS_PORT)
    try:
        return start_http_server(port, host, registry)[0]
    except OSError as error:
        if address is None and error.errno == errno.EADDRINUSE:
            return _start_metrics_server(registry, Address(LOOPBACK, 0))
        raise InputError(
            f"--metrics: cannot listen on {Address(host, port)}: {error.strerror}; "
            "choose another, or port 0 for any free one"
        ) from None
