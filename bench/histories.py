"""Replays the recorded histories, and sets each team's mean wait beside the observed one.

    python -m bench.histories --seeds 10

`flat+tree` is flat's dump with tree's manifests laid over it, beside tree's own recording.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import mean

import towtank
from towtank.importing.history import HistoryRequest
from towtank.importing.replayable import read_history

FOLDER = Path(__file__).parents[1] / "tests" / "recordings" / "histories"
CASES = ("flat", "reclaim", "tree", "fair", "usage", "topology", "flat+reclaim", "flat+tree", "flat+fair")
_ALL = "all"

# By team, and over all jobs.
Means = Mapping[str, float]


def _means(waits: Iterable[tuple[str, float | None]]) -> Means:
    by_team: dict[str, list[float]] = defaultdict(list)
    for team, wait in waits:
        assert wait is not None
        by_team[_ALL].append(wait)
        by_team[team].append(wait)
    return {team: mean(each) for team, each in sorted(by_team.items())}


def play(case: str, seeds: int) -> tuple[Means, list[Means]]:
    """The observed mean waits, and those of each seed."""
    dumped, _, applied = case.partition("+")
    manifests = [str(FOLDER / f"{applied}.yaml")] if applied else []
    found = read_history(HistoryRequest(dumped, [str(FOLDER / f"{dumped}.json.gz")], apply=manifests))
    real = read_history(HistoryRequest(applied, [str(FOLDER / f"{applied}.json.gz")])) if applied else found
    assert not real.history.impossible
    runs = (towtank.run((found.changed or found.scenario).changed(seed=seed)) for seed in range(1, seeds + 1))
    played = [_means((job.namespace, job.waited) for job in run.jobs.values()) for run in runs]
    return _means((job.namespace, job.waited) for job in real.history.jobs), played


def misses(observed: Means, played: list[Means]) -> list[str]:
    """The mean over all jobs must be within 15%, and each team's within 25% or 15 s."""
    allowed = {team: 0.15 * wait if team == _ALL else max(0.25 * wait, 15) for team, wait in observed.items()}
    return [team for team, wait in observed.items() if abs(mean(each[team] for each in played) - wait) > allowed[team]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    for case in CASES:
        observed, played = play(case, seeds)
        cells = [f"{team} {wait:.0f}/{mean(each[team] for each in played):.0f}" for team, wait in observed.items()]
        overall, missed = sorted(each[_ALL] for each in played), misses(observed, played)
        verdict = f"misses {', '.join(missed)}" if missed else "agrees"
        print(f"{case:13} {'  '.join(cells)}  seeds {overall[0]:.0f} to {overall[-1]:.0f}  {verdict}", flush=True)


if __name__ == "__main__":
    main()
