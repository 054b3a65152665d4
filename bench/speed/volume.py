"""The rows for long runs and for many runs: busy Kueue clusters, growth with the work, `advise` and `replay`."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from bench import large_history
from bench.speed import baseline, fleets
from bench.speed.measure import OURS, Inputs, Line, Measured, run, timed
from towtank.actors.connect import ray_connection

_NO_OTHER = "give --against"


def _spans(ours: Measured, theirs: Measured) -> str:
    """A ratio means little if the two commands covered different spans of model time."""
    first, second = (each.summary["modelSeconds"] for each in (ours, theirs))
    return f"; {first:,.0f} s of model time against {second:,.0f}" if abs(first - second) > 0.01 * second else ""


def faster(name: str, times: int, inputs: Inputs) -> Iterator[Line]:
    ours, theirs = inputs.in_turns(partial(run, fleets.kept(name)))
    figure = f"{ours.cost}, a log of {ours.log_mebibytes:.0f} MiB"
    if theirs is None:
        yield f"{name}.yaml", figure, _NO_OTHER, None
        return
    ratio = theirs.seconds / ours.seconds
    figure += f"; {ratio:.1f}x as fast as {theirs.seconds:.1f} s{_spans(ours, theirs)}"
    yield f"{name}.yaml", figure, f"{times}x", ratio >= times


def month(inputs: Inputs) -> Iterator[Line]:
    result = inputs.quickest(fleets.kept("kueue-month"))
    figure = f"{result.cost}, a log of {result.log_mebibytes:.0f} MiB, {result.summary['work']['submitted']:,} jobs"
    yield "kueue-month.yaml", figure, "300 s, 2048 MiB", result.seconds <= 300 and result.mebibytes <= 2048


def kueue_baseline(inputs: Inputs) -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as folder:
        result = run(baseline.scenario(), out=Path(folder))
        work = result.summary["work"]
        met = result.seconds <= 60 and not work["unfinished"]
        yield f"Kueue's baseline, {work['submitted']:,} Workloads", result.cost, "60 s", met
        yield "  in the model", baseline.figures(Path(folder)), "", None


def tenfold(make: Callable[[int], fleets.Data], size: int, what: str, inputs: Inputs) -> Iterator[Line]:
    small, large = (inputs.quickest(make(each)) for each in (size, 10 * size))
    time, logged = large.seconds / small.seconds, large.log_mebibytes / small.log_mebibytes
    figure = f"{time:.1f}x time ({large.seconds:.1f} s), {logged:.1f}x log ({large.log_mebibytes:.1f} MiB)"
    yield f"{10 * size:,} {what} against {size}", figure, "15x, 15x", max(time, logged) <= 15


def log_growth(inputs: Inputs) -> Iterator[Line]:
    """kube-scheduler tries every waiting pod whenever one leaves a node, so only the log can follow the pods."""
    small, large = (run(fleets.backlog(each)) for each in (120, 1200))
    logged = large.log_mebibytes / small.log_mebibytes
    figure = f"{logged:.1f}x log ({large.log_mebibytes:.1f} MiB), {large.attempts / small.attempts:.0f}x attempts"
    yield "a backlog of 1,200 pods against 120", figure, "15x log", logged <= 15


def _into_a_folder(*words: str, command: Sequence[str] = OURS) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        return timed(*words, "--out", folder, command=command)


def advise(inputs: Inputs) -> Iterator[Line]:
    ours, theirs = inputs.in_turns(partial(_into_a_folder, "advise", fleets.kept("gpu-hour")))
    yield "advise gpu-hour.yaml, a first answer", f"{ours.first_answer:.1f} s", "20 s", ours.first_answer <= 20
    target, met = (_NO_OTHER, None) if theirs is None else (f"{theirs.seconds:.1f} s", ours.seconds <= theirs.seconds)
    yield "advise gpu-hour.yaml, in all", f"{ours.seconds:.1f} s", target, met


def admiralty(inputs: Inputs) -> Iterator[Line]:
    for work, scenario in (
        ("50 targets, 200 pods", fleets.fleet(50, count=200)),
        ("gpu-day.yaml", fleets.kept("gpu-day")),
    ):
        ours, theirs = inputs.in_turns(partial(run, scenario))
        figure = f"{ours.cpu_seconds:.1f} s of CPU"
        if theirs is None:
            yield work, figure, _NO_OTHER, None
        else:
            yield (
                work,
                figure + _spans(ours, theirs),
                f"{theirs.cpu_seconds:.1f} s",
                ours.cpu_seconds <= theirs.cpu_seconds,
            )


def workers(inputs: Inputs) -> Iterator[Line]:
    """Each command joins a Ray cluster that is running already, on loopback."""
    with tempfile.TemporaryDirectory() as folder, ray_connection(None) as address:
        large_history.write_dump(dump := Path(folder, "dump.json"), 500)
        for work, words in (
            ("advise gpu-hour.yaml, 2 seeds", ("advise", fleets.kept("gpu-hour"), "--seeds", "2")),
            ("replay of 500 jobs, 8 seeds", ("replay", str(dump), "--seeds", "8")),
        ):
            one, two = (_into_a_folder(*words, "--ray-address", address, "--workers", each).seconds for each in "12")
            yield work, f"{one:.1f} s on one worker, {two:.1f} s on two: {one / two:.2f}x", "", None


ROWS: dict[str, Callable[[Inputs], Iterator[Line]]] = {
    "week": partial(faster, "kueue-week", 10),
    "fragments": partial(faster, "kueue-fragments", 5),
    "month": month,
    "baseline": kueue_baseline,
    "queues": partial(tenfold, fleets.queues, 40, "queues in a cohort"),
    "shapes": partial(tenfold, fleets.shapes, 200, "distinct waiting jobs"),
    "central": partial(tenfold, fleets.central, 200, "pods under central"),
    "log": log_growth,
    "advise": advise,
    "admiralty": admiralty,
    "workers": workers,
}
