"""Prints one line for each row of the table in bench/README.md."""

import os
import platform
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from bench import real_scheduler
from bench.speed import fleets, unit_costs, volume
from bench.speed.fleets import fleet, kept
from bench.speed.measure import Inputs, Line, run, timed


def bursts(inputs: Inputs) -> Iterator[Line]:
    for targets, pods in ((50, 200), (1000, 20), (3, 1000)):
        result = inputs.quickest(fleet(targets, count=pods))
        yield f"virtual, {targets:,} targets, {pods:,} pods", result.cost, "", None


def day(inputs: Inputs) -> Iterator[Line]:
    result = inputs.quickest(kept("gpu-day"))
    yield "virtual, gpu-day.yaml", result.cost, "150 MiB", result.mebibytes <= 150


def widest(inputs: Inputs) -> Iterator[Line]:
    result = run(fleet(10_000, count=3))
    met = result.mebibytes <= 2048 and result.summary["pods"]["scheduled"] == 3
    yield "virtual, 10,000 targets, 3 pods", result.cost, "2048 MiB", met


def backlog(inputs: Inputs) -> Iterator[Line]:
    """A run of one pod gives the time of start-up, which would make the small backlog's attempts look costly."""
    start_up = statistics.median(run(fleets.backlog(1)).seconds for _ in range(3))
    costs: list[float] = []
    for pods in (200, 2000):
        result = run(fleets.backlog(pods))
        costs.append((result.seconds - start_up) / result.attempts * 1e6)
        figure = f"{costs[-1]:.0f} us an attempt ({result.attempts:,} in {result.seconds:.1f} s)"
        target, met = ("no more", costs[1] <= costs[0]) if len(costs) > 1 else ("", None)
        yield f"virtual, a backlog of {pods:,} pods", figure, target, met


def trace(inputs: Inputs) -> Iterator[Line]:
    work = "virtual, the openb trace on 4 targets"
    if inputs.openb is None:
        yield work, "not run: give --openb", "300 s", None
        return
    with tempfile.TemporaryDirectory() as folder:
        nodes, pods = inputs.openb / "openb_node_list_all_node.csv", inputs.openb / "openb_pod_list_default.csv"
        timed("import", "--target", f"t={nodes}", "--split", "4", "--workload", str(pods), "--out", f"{folder}/s.yaml")
        result = run(f"{folder}/s.yaml")
    days, counts = result.summary["modelSeconds"] / 86400, result.summary["pods"]
    figure = f"{result.seconds:.0f} s ({days:.0f} days, {counts['created']:,} pods, {result.mebibytes:.0f} MiB)"
    yield work, figure, "300 s", result.seconds <= 300


def one_cluster(inputs: Inputs) -> Iterator[Line]:
    result = run(real_scheduler.same_work(1000, 3000))
    ours = result.summary["pods"]["scheduled"] / result.seconds
    real = None if inputs.bin is None else real_scheduler.pods_per_second(inputs.bin, 1000, 3000)
    target = "give K8S_BIN" if real is None else f"real: {real:.0f}"
    yield "virtual, 1,000 nodes, 3,000 pods", f"{ours:.0f} pods/s", target, None if real is None else ours > real


def live(inputs: Inputs) -> Iterator[Line]:
    for targets in (50, 200):
        result = run(fleet(targets, count=100) | {"until": "60s"}, "--engine", "ray")
        facts = result.summary["live"]
        met = facts["trusted"] and result.mebibytes <= 3072 and result.summary["pods"]["pending"] > 0
        figure = f"p99 lag {facts['lagP99'] * 1000:.0f} ms ({result.mebibytes:.0f} MiB)"
        yield f"ray, {targets} targets, --speed 1", figure, "trusted", met


def emulate(inputs: Inputs) -> Iterator[Line]:
    """The command behind `make emulate N=50`."""
    result = run("busy-fleet", "--engine", "ray", "--targets", "50", "--speed", "max", "--beside-fixed")
    both = {"missing-status", "prebind-race"} <= {finding["check"] for finding in result.summary["findings"]}
    figure = f"{result.cost}, {'both findings' if both else 'a finding is missing'}"
    yield "make emulate N=50", figure, "120 s, 3 GiB", both and result.seconds <= 120 and result.mebibytes <= 3072


def shards(inputs: Inputs) -> Iterator[Line]:
    scenario = fleet(500, count=5) | {"until": "60s"}
    virtual = run(scenario).seconds
    for count in (1, 2):
        seconds = run(scenario, "--engine", "ray", "--speed", "max", "--shards", str(count)).seconds
        work = f"ray, 500 targets, 60 s, --shards {count}"
        yield work, f"{seconds:.1f} s at --speed max", f"virtual: {virtual:.1f} s", None


def growth(inputs: Inputs) -> Iterator[Line]:
    small, large = (run(fleet(3, count=pods, every="2s", runFor="1m")) for pods in (1000, 10_000))
    time, memory = large.seconds / small.seconds, large.mebibytes / small.mebibytes
    figure = f"{time:.1f}x time, {memory:.2f}x memory ({large.seconds:.0f} s, {large.mebibytes:.0f} MiB)"
    yield "virtual, 10,000 pods against 1,000", figure, "12x, 2x", time <= 12 and memory <= 2


def start_up(inputs: Inputs) -> Iterator[Line]:
    seconds = statistics.median(timed("--help").seconds for _ in range(5))
    yield "towtank --help", f"{seconds:.2f} s", "0.5 s", seconds <= 0.5
    seconds = statistics.median(run("prebind-race").seconds for _ in range(5))
    yield "towtank run prebind-race", f"{seconds:.2f} s", "1.5 s", seconds <= 1.5


def units(inputs: Inputs) -> Iterator[Line]:
    for work, cost in (
        ("one of SimPy's timers", unit_costs.simpy_timer),
        ("one timer", lambda: unit_costs.ours("timer")),
        ("one read", lambda: unit_costs.ours("get")),
        ("one write, with its watch event", lambda: unit_costs.ours("patch")),
    ):
        yield work, f"{statistics.median(cost() for _ in range(3)):.1f} us", "", None


ROWS: dict[str, Callable[[Inputs], Iterator[Line]]] = {
    "units": units,
    "start-up": start_up,
    "bursts": bursts,
    "day": day,
    "widest": widest,
    "backlog": backlog,
    "one-cluster": one_cluster,
    "growth": growth,
    "trace": trace,
    "live": live,
    "emulate": emulate,
    "shards": shards,
    **volume.ROWS,
}
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--bin", type=_FOLDER, help="The folder with etcd, kube-apiserver and kube-scheduler.")
@click.option("--openb", type=_FOLDER, help="The folder with the openb trace's two CSV files.")
@click.option("--repeats", type=click.IntRange(1), default=1, help="Runs of each line that counts its quickest run.")
@click.option(
    "--against",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    metavar="COMMAND",
    help="Another install's `towtank`, to run in turns with this one for the ratios.",
)
def main(rows: tuple[str, ...], **given: Any) -> None:
    """Measure ROWS, or all of them. Exits with 1 if a target is missed."""
    click.echo(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    missed = False
    # A first run fills the cache of bytecode.
    inputs = Inputs(**given)
    for command in inputs.commands:
        run("healthy", command=command)
    for name in rows or ROWS:
        for work, figure, target, met in ROWS[name](inputs):
            click.echo(f"{work:<39} {figure:<55} {target:<17} {'' if met is None else 'met' if met else 'MISSED'}")
            missed = missed or met is False
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
