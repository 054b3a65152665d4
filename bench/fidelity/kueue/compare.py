"""Plays the cases, judges the model by each, and counts what was compared."""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bench.fidelity.draw import Data
from bench.fidelity.kueue import model
from bench.fidelity.kueue.draw import FINAL_SHARE, INITIAL_SHARE, draw_case, draw_configuration
from bench.fidelity.kueue.features import FEATURES, decided_by
from bench.fidelity.kueue.play import play_all
from bench.fidelity.kueue.recording import Recording
from bench.fidelity.kueue.shrink import cut_short, shrink
from bench.fidelity.model import Disagreement
from towtank.systems.kueue.installation import CONFIG_FOLDER, PROGRAM

CASES = 220
# Each has a Configuration, and so a cluster, of its own: a name, its share of the cases, its strategies, and timers.
_BATCHES = (
    ("classical", 0.22, (), False),
    ("final", 0.23, (FINAL_SHARE,), False),
    ("initial", 0.23, (INITIAL_SHARE,), False),
    ("classical-timed", 0.19, (), True),
    ("final-timed", 0.05, (FINAL_SHARE,), True),
    ("initial-timed", 0.05, (INITIAL_SHARE,), True),
    ("both", 0.03, (FINAL_SHARE, INITIAL_SHARE), False),
)
# On top come two kinds of case that each need a cluster to themselves. Each kind has this share.
_ALONE = 0.015
# To find what a feature decided takes many runs of the model, so its count stops here.
_ENOUGH = 60
# Shrinking takes minutes, and one fault tends to show in many cases. Later ones are only cut short.
_MOST_SHRUNK = 3


def is_in(programs: Path) -> bool:
    return bool(shutil.which(programs / PROGRAM)) and (programs / CONFIG_FOLDER).is_dir()


def batches(seed: int, cases: int) -> Iterator[list[Data]]:
    shares = 0.0
    for index, (kind, share, strategies, timers) in enumerate(_BATCHES):
        name, first, shares = f"kueue{seed}-{kind}", round(shares * cases), shares + share
        configuration = draw_configuration(name, strategies, timers=timers, by_creation=bool((seed + index) % 2))
        if batch := [draw_case(f"{name}-{each}", configuration) for each in range(round(shares * cases) - first)]:
            yield batch
    # A change to a topology's nodes wakes all queues, and `blockAdmission` holds them all up.
    for index in range(round(_ALONE * cases)):
        name = f"kueue{seed}-racks{index}"
        yield [draw_case(f"{name}-0", draw_configuration(name, (), timers=False), changes_racks=True)]
        name = f"kueue{seed}-blocking{index}"
        configuration = draw_configuration(name, (), timers=True, by_creation=bool(index % 2))
        configuration["waitForPodsReady"]["blockAdmission"] = True
        del configuration["admissionFairSharing"]
        yield [draw_case(f"{name}-0", configuration)]


def recordings(programs: Path, batch: list[Data], folder: Path | None) -> list[Recording]:
    """A case that the folder has already is not played again, and the others are added to it."""
    if folder is None:
        return play_all(programs, batch)
    paths = [folder / f"{case['name']}.yaml" for case in batch]
    if new := [case for case, path in zip(batch, paths, strict=True) if not path.exists()]:
        for recording in play_all(programs, new):
            recording.write(folder)
    return [Recording.read(path) for path in paths]


@dataclass
class Tally:
    cases: int = 0
    # These are the steps that the model got right, and those of them that were decisions.
    steps: int = 0
    decisions: int = 0
    evictions: int = 0
    ties: int = 0
    by_feature: Counter[str] = field(default_factory=Counter)
    cut: Counter[str] = field(default_factory=Counter)
    disagreeing: list[Recording] = field(default_factory=list)

    def add(self, recording: Recording) -> None:
        verdict = model.judge(recording)
        agreed = recording.steps[: verdict.difference[0]] if verdict.difference else recording.steps
        for name, feature in FEATURES.items():
            if self.by_feature[name] < _ENOUGH:
                self.by_feature[name] += len(decided_by(feature, verdict.scenario, agreed))
        self.cases += 1
        self.steps += len(agreed)
        self.decisions += sum(index < len(agreed) for index in recording.contested())
        self.evictions += sum(len(step.evictions) for step in agreed if not step.is_endless)
        self.ties += len(verdict.ties)
        self.cut.update([recording.cut] if recording.cut else [])
        if verdict.difference:
            self.disagreeing.append(cut_short(recording, verdict))

    def lines(self) -> Iterator[str]:
        yield (
            f"Kueue: {self.cases:,} cases, with {self.steps:,} steps that agree; {self.decisions:,} were decisions, "
            f"with {self.evictions:,} evictions and {self.ties:,} ties"
        )
        yield from (
            f"  {min(count, _ENOUGH):5,}{'+' if count >= _ENOUGH else ' '} decided by: {name}"
            for name, count in self.by_feature.items()
        )
        yield from (f"  {count:5,}  cases ended early: {reason}" for reason, count in self.cut.items())


def disagreements(tally: Tally, programs: Path) -> Iterator[Disagreement]:
    for index, found in enumerate(tally.disagreeing):
        small = shrink(found, partial(play_all, programs)) if index < _MOST_SHRUNK else found
        verdict = model.judge(small)
        assert verdict.difference is not None
        step, ours = verdict.difference
        yield Disagreement(small.name, model.describe(small.steps[step], ours), verdict.scenario)
