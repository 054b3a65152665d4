"""`make fidelity`. Exits with 1 on a disagreement, 2 on bad input, and 3 if the real programs fail."""

import json
import signal
import sys
import tempfile
from collections import Counter
from itertools import count, islice
from pathlib import Path

import click

from bench.controlplane import ControlPlane
from bench.fidelity import placements, stories
from bench.fidelity.model import Disagreement
from bench.fidelity.real import RealCluster
from towtank.errors import InputError, RunError

# The share of the decisions that each scoring strategy gets.
_STRATEGIES = {"LeastAllocated": 0.8, "MostAllocated": 0.2}


class Report:
    def __init__(self) -> None:
        self.disagreements = 0
        self._folder: Path | None = None

    def add(self, found: Disagreement | None) -> None:
        if found is None:
            return
        self.disagreements += 1
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="towtank-fidelity-"))
        path = self._folder / f"{found.name}.json"
        path.write_text(json.dumps(found.scenario, indent=1))
        click.echo(
            "\n  ".join([f"{found.name} disagrees; for the model's side: towtank run {path}", *found.differences])
        )


def compare_decisions(real: RealCluster, seed: int, wanted: int, report: Report) -> None:
    kinds: Counter[str] = Counter()
    names, largest = (f"s{seed}-{index}" for index in count()), 0
    for strategy, share in _STRATEGIES.items():
        real.start_scheduler(placements.BACKOFF, strategy)
        decisions = (each for name in names for each in placements.compare(real, name, strategy))
        for attempt, found in islice(decisions, round(wanted * share)):
            kinds["placed" if attempt.node else "preempting" if attempt.victims else "refused"] += 1
            kinds["tied"] += len(attempt.best_nodes()) > 1
            kinds["scores"] += sum(map(len, attempt.scores.values()))
            largest = max(largest, len(real.nodes))
            report.add(found)
        real.clear()
    click.echo(
        f"Decisions: {kinds['placed']:,} placements ({kinds['tied']:,} among ties), "
        f"{kinds['preempting']:,} preemptions and {kinds['refused']:,} refusals, "
        f"with {kinds['scores']:,} scores, on up to {largest} nodes"
    )


def compare_stories(real: RealCluster, seed: int, wanted: int, report: Report) -> None:
    real.start_scheduler(stories.BACKOFF, stories.STRATEGY)
    attempts = replayed = 0
    for index in range(wanted):
        verdict = stories.compare(real, f"story{seed}-{index}")
        attempts, replayed = attempts + verdict.attempts, replayed + (verdict.plays > 1)
        report.add(verdict.disagreement)
    click.echo(f"Stories: {wanted:,} of {stories.STEPS} steps, with {attempts:,} attempts; {replayed:,} played again")


@click.command(help="Compare the model with the real kube-scheduler 1.30 on seeded random scenarios.")
@click.option("--bin", "bin_dir", type=Path, help="The folder with etcd, kube-apiserver and kube-scheduler.")
@click.option("--decisions", type=click.IntRange(0), default=1800, show_default=True, help="Single attempts.")
@click.option("--stories", "story_count", type=click.IntRange(0), default=8, show_default=True, help="Whole runs.")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True)
def main(bin_dir: Path | None, decisions: int, story_count: int, seed: int) -> None:
    # Leave by an exception, so that the real programs are ended too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    report = Report()
    try:
        if bin_dir is None:
            raise InputError("name the folder with etcd, kube-apiserver and kube-scheduler: make fidelity K8S_BIN=DIR")
        with ControlPlane(bin_dir.expanduser()) as plane:
            click.echo(f"Comparing with kube-scheduler {plane.version}, seed {seed}. This takes some minutes.")
            real = RealCluster(plane)
            if decisions:
                compare_decisions(real, seed, decisions, report)
            if story_count:
                compare_stories(real, seed, story_count, report)
    except (InputError, RunError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 3)
    click.echo(f"Disagreements: {report.disagreements}")
    sys.exit(1 if report.disagreements else 0)


if __name__ == "__main__":
    main()
