"""`towtank sweep`."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import click
from rich.table import Table

from towtank.cli.options import fresh_folder, out_option, ray_address_option, takes_scenario, warn, workers_option
from towtank.cli.progress import Interrupts, StatusLine
from towtank.errors import InputError, RunError
from towtank.manifests.values import parse_duration
from towtank.running.batch import start_workers
from towtank.scenario.model import Scenario
from towtank.sweeping.axes import parse_axes
from towtank.sweeping.folder import PAGE, RUNS, SweepFolder
from towtank.sweeping.sweep import LATENCIES, Bound, Row, Sweep
from towtank.sweeping.tables import tables
from towtank.terminal import console, counted, printable, printer

# The figures so far are saved at most this often, in seconds.
_BETWEEN_SAVES = 5.0


@click.command("sweep")
@takes_scenario
@click.option(
    "--vary",
    multiple=True,
    metavar="KEY=A,B,C",
    help="targets, rate, a setting, a switch (off,on), with (none,a,a+b), weight.SORT, or any field's path, "
    "such as workload.web.count. Several make a grid.",
)
@click.option(
    "--seeds", type=click.IntRange(1, 100_000), default=3, metavar="N", help="Seeds for each point; by default 3."
)
@click.option("--p99-under", metavar="DURATION", help="Find the highest arrival rate that keeps p99 under this.")
@click.option(
    "--latency",
    type=click.Choice(list(LATENCIES)),
    default="wait",
    help="What --p99-under bounds; by default the wait.",
)
@workers_option
@ray_address_option
@out_option("The folder")
def command(
    scenario: Scenario,
    vary: Sequence[str],
    seeds: int,
    p99_under: str | None,
    latency: str,
    workers: int | None,
    ray_address: str | None,
    out: Path | None,
) -> None:
    """Run SCENARIO on the virtual engine at every combination of values, over several seeds, as Ray tasks."""
    if not vary and p99_under is None:
        raise InputError("nothing to sweep; add --vary KEY=A,B,C or --p99-under DURATION")
    try:
        bound = None if p99_under is None else Bound(parse_duration(p99_under), latency)
    except ValueError as error:
        raise InputError(f"--p99-under: {error}") from None
    sweep = Sweep(scenario, parse_axes(vary), seeds, bound)
    for warning in sweep.warnings:
        warn(warning)
    folder = SweepFolder(out or fresh_folder(scenario, "-sweep"), sweep)
    click.get_current_context().call_on_close(folder.release)
    try:
        with Interrupts(), start_workers(ray_address, workers) as pool:
            _follow(sweep.run(pool), sweep, folder)
    except (InputError, RunError, KeyboardInterrupt) as error:
        folder.complete(partial=True)
        kind = InputError if isinstance(error, InputError) else RunError
        raise kind(f"{str(error) or 'interrupted'}; the runs so far are in {folder.path}, marked partial") from None
    folder.complete(partial=False)
    _show(sweep, folder.path)


def _follow(rows: Iterable[Row], sweep: Sweep, folder: SweepFolder) -> None:
    with StatusLine() as status:
        saved = time.monotonic()
        status.count_runs(0, sweep.planned)
        for done, _ in enumerate(rows, 1):
            status.count_runs(done, sweep.planned)
            if time.monotonic() - saved >= _BETWEEN_SAVES:
                folder.write_figures(partial=True)
                saved = time.monotonic()


def _show(sweep: Sweep, path: Path) -> None:
    out = console()
    # A long line reads better than figures that are folded in their cells.
    out.width = 1000
    heading = f"{sweep.scenario.name}: {counted(sweep.planned, 'run')}, {counted(len(sweep.seeds), 'seed')} a point"
    printer(out)(heading, "bold")
    for assumption in sweep.scenario.caveats:
        printer(out)(f"Assumed on import: {assumption}", "yellow")
    for title, header, rows in tables(sweep):
        table = Table(box=None, pad_edge=False)
        for name in header:
            table.add_column(printable(name), justify="left" if name in ("findings", "team") else "right")
        for row in rows:
            table.add_row(*map(printable, row))
        out.print(f"\n{title}", table)
    out.print(printable(f"\nEach run: {path / RUNS}\nCharts: {path / PAGE}"), soft_wrap=True)
