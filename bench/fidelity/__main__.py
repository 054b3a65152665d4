"""`make fidelity`. Exits with 1 on a disagreement, 2 on bad input, and 3 if the real programs fail."""

import json
import shutil
import signal
import sys
import tempfile
from collections import Counter
from functools import partial
from itertools import count, islice
from pathlib import Path

import click

from bench.controlplane import ControlPlane, scheduler_version
from bench.fidelity import admiralty, placements, stories
from bench.fidelity.kueue import compare as kueue
from bench.fidelity.model import Disagreement
from bench.fidelity.real import RealCluster
from bench.recordings import RECORDINGS
from towtank.errors import InputError, RunError, suggest

# The share of the decisions that each scoring strategy gets.
_STRATEGIES = {
    "LeastAllocated": 0.6,
    "MostAllocated": 0.1,
    "LeastAllocated cpu=3,ephemeral-storage=2,example.com/gpu=1": 0.1,
    "MostAllocated cpu=1,memory=1,example.com/gpu=10": 0.2,
}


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


def compare_admiralty(programs: Path, seed: int, names: list[str], fleets: int, report: Report) -> None:
    if not all(shutil.which(programs / name) for name in admiralty.PROGRAMS):
        click.echo(f"Admiralty: not compared, since the folder lacks {' or '.join(admiralty.PROGRAMS)}")
        return
    for data in (*admiralty.recorded(names), *(admiralty.drawn(f"fleet{seed}-{index}") for index in range(fleets))):
        verdict = admiralty.compare(data, programs)
        doubt = "" if verdict.trusted else "; NOT TRUSTED, because the machine was too busy"
        click.echo(f"Admiralty, {data['name']}: {verdict.agreeing_seeds} of {admiralty.SEEDS} seeds agree{doubt}")
        report.add(verdict.disagreement)


def compare_kueue(programs: Path, seed: int, cases: int, folder: Path | None, report: Report) -> None:
    if not kueue.is_in(programs):
        click.echo("Kueue: not compared, since the folder lacks kueue or kueue-config")
        return
    tally = kueue.Tally()
    with tempfile.TemporaryDirectory() as unkept:
        record = partial(kueue.recordings, programs, folder=folder or Path(unkept))
        for recording in record(list(kueue.batches(seed, cases))):
            tally.add(recording)
        tally.play_again(record)
    click.echo("\n".join(tally.lines()))
    for found in kueue.disagreements(tally, programs):
        report.add(found)


def _recording_names(context: click.Context, option: click.Parameter, text: str) -> list[str]:
    known = sorted(path.stem for path in RECORDINGS.glob("*.yaml"))
    names = known if text == "all" else [name for name in text.split(",") if name]
    if unknown := [name for name in names if name not in known]:
        raise click.BadParameter(f"there is no recording {unknown[0]!r}; {suggest(unknown[0], known)}")
    return names


@click.command(
    help="Compare the model with the real kube-scheduler 1.30, and with Admiralty and Kueue if they are there."
)
@click.option("--bin", "bin_dir", type=Path, help="The folder with the programs, as for `towtank run --real`.")
@click.option("--decisions", type=click.IntRange(0), default=1800, show_default=True, help="Single attempts.")
@click.option("--stories", "story_count", type=click.IntRange(0), default=8, show_default=True, help="Whole runs.")
@click.option(
    "--recordings",
    default=",".join(admiralty.SHORT),
    callback=_recording_names,
    metavar="NAME,...|all",
    help="Admiralty's recorded scenarios to replay; by default those that last under a minute.",
)
@click.option("--fleets", type=click.IntRange(0), default=3, show_default=True, help="Random Admiralty scenarios.")
@click.option(
    "--cases", type=click.IntRange(0), default=kueue.CASES, show_default=True, help="Trees of Kueue's queues."
)
@click.option(
    "--keep",
    type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path),
    help="A folder for the recordings of Kueue's cases. Those that it has already are not played again.",
)
@click.option("--only-kueue", is_flag=True, help="Leave out kube-scheduler and Admiralty.")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True)
def main(
    bin_dir: Path | None,
    decisions: int,
    story_count: int,
    recordings: list[str],
    fleets: int,
    cases: int,
    keep: Path | None,
    only_kueue: bool,
    seed: int,
) -> None:
    # Leave by an exception, so that the real programs are ended too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    report = Report()
    try:
        if bin_dir is None:
            raise InputError("name the folder with etcd, kube-apiserver and kube-scheduler: make fidelity K8S_BIN=DIR")
        programs = bin_dir.expanduser()
        version = scheduler_version(programs)
        if only_kueue and not kueue.is_in(programs):
            raise InputError(f"--only-kueue: {programs} lacks kueue or kueue-config; see docs/real.md")
        click.echo(f"Comparing on Kubernetes {version}, seed {seed}. This takes some minutes.")
        if not only_kueue:
            with ControlPlane(programs) as plane:
                real = RealCluster(plane)
                if decisions:
                    compare_decisions(real, seed, decisions, report)
                if story_count:
                    compare_stories(real, seed, story_count, report)
            compare_admiralty(programs, seed, recordings, fleets, report)
        compare_kueue(programs, seed, cases, keep, report)
    except (InputError, RunError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 3)
    click.echo(f"Disagreements: {report.disagreements}")
    sys.exit(1 if report.disagreements else 0)


if __name__ == "__main__":
    main()
