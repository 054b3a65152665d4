"""How long Filter takes over one pod, and in how many of the targets that it passes the reservation has run out.

python -m bench.filter_round [--parallelism N] TARGETS...

A pod whose chosen target is one of those loses the prebind race. The figures are in model time.
"""

from typing import NamedTuple

import click

import towtank
from towtank import log


class FirstRound(NamedTuple):
    seconds: float
    passed: int
    ran_out: int


def first_round(targets: int, parallelism: int) -> FirstRound:
    run = towtank.run(
        towtank.target("pool", count=targets, latency="10ms"),
        towtank.pod("web"),
        settings={"parallelism": parallelism},
        # No target takes 1.2 s, and the pod's later attempts are not needed.
        until=1.2 * targets / parallelism + 5,
    )
    end = run.log(log.CycleEnded, scheduler="proxy")[0].at
    passed = {wait.target for wait in run.log(log.Waited, point="Filter", outcome="reserved") if wait.at <= end}
    ran_out = {wait.cluster for wait in run.log(log.Waited, scheduler="candidate", outcome="timeout") if wait.at <= end}
    return FirstRound(end, len(passed), len(passed & ran_out))


@click.command(help=__doc__)
@click.argument("sizes", metavar="TARGETS...", type=click.IntRange(1), nargs=-1, required=True)
@click.option("--parallelism", type=click.IntRange(1), default=16, show_default=True)
def main(sizes: tuple[int, ...], parallelism: int) -> None:
    for targets in sizes:
        seconds, passed, ran_out = first_round(targets, parallelism)
        click.echo(f"{targets} targets: {seconds:.1f} s to pass {passed}, of which {ran_out} had run out")


if __name__ == "__main__":
    main()
