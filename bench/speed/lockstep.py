"""The rows for `--engine ray --speed max`."""

from collections.abc import Iterator
from typing import Any

from bench.speed.measure import run

_AT_FULL_SPEED = ("--engine", "ray", "--speed", "max")


def emulate() -> Iterator[tuple[str, str, str, bool]]:
    """The command that `make emulate N=50` runs."""
    result = run("fleet", "--targets", "50", *_AT_FULL_SPEED)
    both = {"missing-status", "prebind-race"} <= {finding["check"] for finding in result.summary["findings"]}
    figure = f"{result.seconds:.1f} s, {'with' if both else 'WITHOUT'} both findings"
    yield "make emulate N=50", figure, "30 s", both and result.seconds <= 30


def against_virtual(work: str, scenario: dict[str, Any]) -> Iterator[tuple[str, str, str, bool]]:
    virtual = run(scenario)
    for shards in (1, 2, 4):
        result = run(scenario, *_AT_FULL_SPEED, "--shards", str(shards))
        same = all(result.summary[key] == virtual.summary[key] for key in ("modelSeconds", "pods", "queueLatency"))
        figure = f"{result.seconds:.1f} s, {result.summary['live']['rounds']:,} rounds" + ", other results" * (not same)
        met = same and result.seconds <= virtual.seconds
        yield f"max, {work}, --shards {shards}", figure, f"{virtual.seconds:.1f} s", met
