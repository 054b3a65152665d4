"""Plays the cases, judges the model by each, and counts what was compared."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from bench.fidelity.draw import Data
from bench.fidelity.kueue import model
from bench.fidelity.kueue.draw import FINAL_SHARE, INITIAL_SHARE, ORCHESTRATED, draw_case, draw_configuration
from bench.fidelity.kueue.features import FEATURES, decided_by
from bench.fidelity.kueue.play import play_all
from bench.fidelity.kueue.recording import Recording, configuration, has_timers, manifests
from bench.fidelity.kueue.shrink import cut_short, shrink
from bench.fidelity.model import Disagreement
from towtank.systems.kueue.installation import CONFIG_FOLDER, PROGRAM

CASES = 220
# Each has a Configuration, and so a cluster, of its own: a name, its share of the cases, its strategies, and timers.
_BATCHES = (
    ("classical", 0.2, (), False),
    ("final", 0.2, (FINAL_SHARE,), False),
    ("initial", 0.25, (INITIAL_SHARE,), False),
    ("classical-timed", 0.15, (), True),
    ("final-timed", 0.04, (FINAL_SHARE,), True),
    ("initial-timed", 0.04, (INITIAL_SHARE,), True),
    ("both", 0.02, (FINAL_SHARE, INITIAL_SHARE), False),
    ("gated", 0.1, (), False),
)
# On top come two kinds of case that each need a cluster to themselves. Each kind has this share.
_ALONE = 0.012
# Cases with timers are mostly idle, so two cores carry this many clusters.
_CLUSTERS = 3
# A case that no run of the model gets right is played this many times more.
_REPLAYS, _REPLAY_TRIES = 6, 30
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
        config = draw_configuration(name, strategies, timers=timers, by_creation=bool((seed + index) % 2))
        if kind == "gated":
            config["featureGates"] = {ORCHESTRATED: True}
        if batch := [draw_case(f"{name}-{each}", config) for each in range(round(shares * cases) - first)]:
            yield batch
    for index in range(round(_ALONE * cases)):
        name = f"kueue{seed}-racks{index}"
        yield [draw_case(f"{name}-0", draw_configuration(name, (), timers=False), changes_racks=True)]
        name = f"kueue{seed}-blocking{index}"
        config = draw_configuration(name, (), timers=True, by_creation=bool(index % 2))
        config["waitForPodsReady"]["blockAdmission"] = True
        del config["admissionFairSharing"]
        yield [draw_case(f"{name}-0", config)]


def recordings(programs: Path, batches: Sequence[list[Data]], folder: Path) -> list[Recording]:
    """A case that the folder has already is not played again, and the others are added to it."""
    paths = {case["name"]: folder / f"{case['name']}.yaml" for batch in batches for case in batch}
    new = ([case for case in batch if not paths[case["name"]].exists()] for batch in batches)
    # The longest begin first. Leaving the pool ends its processes, and with them their clusters.
    if due := sorted(filter(None, new), key=_rough_length, reverse=True):
        with get_context("spawn").Pool(min(_CLUSTERS, len(due))) as pool:
            for played in pool.imap_unordered(partial(play_all, programs), due):
                for recording in played:
                    recording.write(folder)
    return [Recording.read(path) for path in paths.values()]


def _rough_length(batch: list[Data]) -> float:
    return float(batch[0]["until"]) + 5 * len(batch) if has_timers(batch[0]) else 50 + 3 * len(batch)


def replays(found: Recording) -> list[Data]:
    return [found.scenario | {"name": f"{found.name}-again{index}"} for index in range(_REPLAYS)]


def _needs_a_cluster(case: Data) -> bool:
    """A change to a topology's nodes wakes all queues, and `blockAdmission` holds them all up."""
    changes_nodes = any("addNodes" in event or "removeNodes" in event for event in case["events"])
    return "blockAdmission" in str(configuration(case)) or (changes_nodes and bool(manifests(case, "Topology")))


def shows_a_race(found: Recording, replay: Recording) -> bool:
    """Whether Kueue came by the same steps to the last of `found`, and this time took it as the model does."""
    steps = replay.steps[: len(found.steps)]
    first, second = ([(step.changes, step.evictions) for step in each] for each in (found.steps, steps))
    if len(second) < len(first) or second[:-1] != first[:-1]:
        return False
    return model.judge(Recording(replay.scenario, steps), _REPLAY_TRIES).difference is None


@dataclass
class Tally:
    cases: int = 0
    # These are the steps that the model got right, and those of them that were decisions.
    steps: int = 0
    decisions: int = 0
    evictions: int = 0
    ties: int = 0
    # These are the cases whose last step no run of the model took as Kueue first did, but Kueue then took both ways.
    races: list[str] = field(default_factory=list)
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

    def play_again(self, record: Callable[[list[list[Data]]], list[Recording]]) -> None:
        """`record` plays batches on the real Kueue. A disagreement stands unless one of its replays shows a race."""
        batches = defaultdict[str, list[Data]](list)
        for case in (case for found in self.disagreeing for case in replays(found)):
            batches[case["name"] if _needs_a_cluster(case) else str(configuration(case))].append(case)
        played = {each.name: each for each in record(list(batches.values()))}
        for found in list(self.disagreeing):
            if any(shows_a_race(found, played[case["name"]]) for case in replays(found)):
                self.disagreeing.remove(found)
                self.races.append(found.name)

    def lines(self) -> Iterator[str]:
        yield (
            f"Kueue: {self.cases:,} cases, with {self.steps:,} steps that agree; {self.decisions:,} were decisions, "
            f"with {self.evictions:,} evictions"
        )
        yield f"  {self.ties:5,}  ties in which another run of the model did as Kueue had done"
        yield f"  {len(self.races):5,}  ties in which another play on Kueue did as the model had done"
        yield from (f"           {name}" for name in self.races)
        yield from (
            f"  {min(count, _ENOUGH):5,}{'+' if count >= _ENOUGH else ' '} decided by: {name}"
            for name, count in self.by_feature.items()
        )
        yield from (f"  {count:5,}  cases ended early: {reason}" for reason, count in self.cut.items())


def disagreements(tally: Tally, programs: Path) -> Iterator[Disagreement]:
    for index, found in enumerate(tally.disagreeing):
        # The shrinker plays its candidates side by side, which a case that needs a cluster to itself cannot stand.
        shrinks = index < _MOST_SHRUNK and not _needs_a_cluster(found.scenario)
        small = shrink(found, partial(play_all, programs)) if shrinks else found
        verdict = model.judge(small)
        assert verdict.difference is not None
        step, ours = verdict.difference
        yield Disagreement(small.name, model.describe(small.steps[step], ours), verdict.scenario)
