"""Draws races and waits against the size of busy-fleet, as released and with each fix, and prints the figures.

python -m bench.races docs/races.svg

Each point is the median of the seeds. The figures are in model time, so they are the same on every machine.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click

import towtank

SIZES = (5, 10, 20, 50, 100, 200)
# Each line's switch, colour and dashes. Lines that coincide still show through each other's gaps.
LINES = {
    "": ("#d13b3b", "none"),
    "chaperon-failure-status": ("#3b7dd0", "none"),
    "prebind-ignores-stale": ("#e0862c", "8 5"),
    "hardened": ("#2e9670", "2 5"),
}
_WIDTH, _HEIGHT, _TOP = 360, 220, 64


class Point(NamedTuple):
    races: float
    wait: float


def measure(switch: str, targets: int, seed: int) -> Point:
    run = towtank.run("busy-fleet", targets=targets, seed=seed, with_=[switch] if switch else [], keep_log=False)
    if math.isinf(wait := run.wait(99)):
        raise click.ClickException(f"at {targets} targets, seed {seed} left work undone, so its p99 wait is unknown")
    return Point(100 * len(run.found("prebind-race")) / len(run.pods), wait)


def panel(
    left: int, title: str, lines: dict[str, list[float]], ticks: Sequence[float], scale: Callable[[float], float]
) -> Iterator[str]:
    def x(targets: int) -> float:
        return round(left + _WIDTH * math.log(targets / SIZES[0]) / math.log(SIZES[-1] / SIZES[0]), 1)

    def y(value: float) -> float:
        return round(_TOP + _HEIGHT * (scale(ticks[-1]) - scale(value)) / (scale(ticks[-1]) - scale(ticks[0])), 1)

    yield f'<text x="{left}" y="{_TOP - 14}" font-weight="bold">{title}</text>'
    for tick in ticks:
        yield f'<path d="M{left} {y(tick)}h{_WIDTH}" stroke="#ddd"/>'
        yield f'<text x="{left - 8}" y="{y(tick) + 4}" text-anchor="end">{tick:,g}</text>'
    for size in SIZES:
        yield f'<text x="{x(size)}" y="{_TOP + _HEIGHT + 20}" text-anchor="middle">{size}</text>'
    yield f'<text x="{left + _WIDTH / 2}" y="{_TOP + _HEIGHT + 40}" text-anchor="middle">targets</text>'
    for switch, values in lines.items():
        yield stroke(switch, " ".join(f"{x(size)},{y(value)}" for size, value in zip(SIZES, values, strict=True)))


def stroke(switch: str, points: str) -> str:
    color, dashes = LINES[switch]
    return f'<polyline points="{points}" fill="none" stroke="{color}" stroke-width="2.5" stroke-dasharray="{dashes}"/>'


def drawing(lines: dict[str, list[Point]]) -> Iterator[str]:
    yield '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 880 340" font-family="sans-serif" font-size="13">'
    yield '<rect width="880" height="340" fill="#fff"/>'
    for left, switch in zip((60, 210, 440, 660), LINES, strict=True):
        yield stroke(switch, f"{left},16 {left + 30},16")
        yield f'<text x="{left + 36}" y="20">{switch or "as released"}</text>'
    races = {switch: [point.races for point in points] for switch, points in lines.items()}
    step = 10 * math.ceil(max(map(max, races.values())) / 40) or 10
    yield from panel(60, "Prebind races for each 100 pods", races, range(0, 5 * step, step), float)
    waits = {switch: [point.wait for point in points] for switch, points in lines.items()}
    powers = [math.log10(wait) for line in waits.values() for wait in line]
    ticks = [10.0**power for power in range(math.floor(min(powers)), math.ceil(max(powers)) + 1)]
    yield from panel(500, "p99 wait, in seconds", waits, ticks, math.log10)
    yield "</svg>\n"


@click.command(help=__doc__)
@click.argument("svg", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--seeds", type=click.IntRange(1), default=3, show_default=True)
def main(svg: Path, seeds: int) -> None:
    with ProcessPoolExecutor() as pool:
        runs = {key: pool.submit(measure, *key) for key in product(LINES, SIZES, range(1, seeds + 1))}
    lines: dict[str, list[Point]] = {switch: [] for switch in LINES}
    for switch, size in product(LINES, SIZES):
        points = [runs[switch, size, seed].result() for seed in range(1, seeds + 1)]
        lines[switch].append(middle := Point(*map(median, zip(*points, strict=True))))
        click.echo(f"{switch or 'as released'}, {size} targets: {middle.races:.1f} races, p99 {middle.wait:,.1f} s")
    svg.write_text("\n".join(drawing(lines)), encoding="utf-8")


if __name__ == "__main__":
    main()
