"""`towtank serve`."""

import os
import sys
from pathlib import Path

import click

from towtank.cli.options import compress_option, fresh_folder, out_option, takes_ray, takes_scenario, warn
from towtank.cli.progress import Interrupts
from towtank.errors import RunError
from towtank.report.screen import show
from towtank.running.session import RayOptions
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.scenario.scaling import written_out
from towtank.scenario.values import MAX_PODS
from towtank.serving.access import LOOPBACK, METRICS_PORT, SERVICE_PORT, VARIABLE, Address, check_protected, own_token
from towtank.terminal import counted, printable


@click.command("serve")
@takes_scenario
@click.option(
    "--listen",
    default=f"{LOOPBACK}:{SERVICE_PORT}",
    show_default=True,
    metavar="HOST:PORT",
    help=f"For gRPC. Port 0 takes any free one. Off loopback, set a token in {VARIABLE}.",
)
@click.option(
    "--metrics",
    metavar="HOST:PORT",
    help=f"For Prometheus. By default {LOOPBACK}:{METRICS_PORT}, or a free port if that is taken.",
)
@click.option(
    "--max-waiting",
    type=click.IntRange(1, MAX_PODS),
    default=25_000,
    show_default=True,
    metavar="N",
    help="Answer RESOURCE_EXHAUSTED while this many pods wait.",
)
@click.option(
    "--kubeconfig",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also serve each cluster's Kubernetes API, and write a kubeconfig with a context for each.",
)
@takes_ray
@out_option("The result folder")
@compress_option
def command(
    scenario: Scenario,
    listen: str,
    metrics: str | None,
    max_waiting: int,
    kubeconfig: Path | None,
    ray: RayOptions,
    out: Path | None,
    compress: bool | None,
) -> None:
    """Keep the fleet of SCENARIO running on Ray behind a gRPC service. Ctrl-C or SIGTERM writes the results."""
    ray.speed_limit()
    service = Address.parse("--listen", listen)
    exporter = None if metrics is None else Address.parse("--metrics", metrics)
    token = own_token()
    check_protected(service, token)
    # Ray's processes have no use for it.
    os.environ.pop(VARIABLE, None)
    if not service.is_loopback:
        warn(f"{service} has no encryption: whoever can read its traffic can read the token")
    if exporter and not exporter.is_loopback:
        warn(f"{exporter} has no authentication or encryption: whoever can reach it can read the metrics")
    planned, out = plan(scenario), out or fresh_folder(scenario)
    if scenario.load != 1:
        # What clients submit is added to the scenario that is written, and the load must not multiply that.
        planned = plan(written_out(scenario))

    # gRPC reads these when it is imported. Ray starts its processes by fork and exec while our server is up.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # A call needs the interpreter several times, and would wait 5 ms for it each time that the log is being read.
    sys.setswitchinterval(0.001)
    with Interrupts() as interrupts:
        click.echo("Starting Ray and the actors...", err=True)
        from towtank.serving.serve import ServeOptions, serve

        def on_ready(service: Address, exporter: Address) -> None:
            interrupts.defer()
            click.echo(f"Serving {printable(scenario.name)} with {counted(planned.targets, 'target')} at {service}")
            click.echo(f"Metrics at http://{exporter}/metrics")
            if kubeconfig is not None:
                click.echo(f"Kubeconfig at {printable(str(kubeconfig))}, with a context for each cluster")
            click.echo(f"Ctrl-C stops it, and writes {printable(str(out))}")

        serving = ServeOptions(service, exporter, max_waiting, kubeconfig, compress, token)
        try:
            run = serve(planned, serving, ray, out, on_ready=on_ready, should_stop=lambda: interrupts.requested)
        except KeyboardInterrupt:
            raise RunError(f"interrupted; the results so far are in {out}, marked partial") from None
    click.echo()
    show(run)
    for reason in run.scenario.incomplete:
        warn(f"{out} cannot be replayed: {reason}")
