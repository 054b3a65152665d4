"""Closes in on the highest arrival rate that keeps p99 under a bound: double or halve, then bisect."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from towtank.analysis.figures import failed
from towtank.sweeping.trial import Row

# The search stops when the lowest rate that fails is this close above the highest that passes.
_PRECISION = 1.05
# How far it goes beyond the rates that it was given, either way.
_REACH = 64


@dataclass(frozen=True)
class Bound:
    seconds: float
    # "wait", "scheduling" or "queue".
    latency: str

    @property
    def name(self) -> str:
        return "p99 wait" if self.latency == "wait" else f"p99 {self.latency} latency"

    def holds(self, rows: Sequence[Row]) -> bool:
        """In every seed, and the wait for every team. It fails without work, and if any work is left undone."""
        return any(row.pods for row in rows) and all(
            not failed(row.work)
            and row.latency[self.latency]["p99"] <= self.seconds
            and (self.latency != "wait" or all(team["wait"]["p99"] <= self.seconds for team in row.teams.values()))
            for row in rows
        )


@dataclass(frozen=True)
class Bracket:
    """The lowest rate that failed, and the highest below it that passed. Either may be missing."""

    passes: float | None
    fails: float | None

    @classmethod
    def of(cls, verdicts: Mapping[float, bool]) -> "Bracket":
        fails = min((rate for rate, held in verdicts.items() if not held), default=None)
        return cls(max((rate for rate in verdicts if fails is None or rate < fails), default=None), fails)

    def next_rate(self, given: Iterable[float]) -> float | None:
        """The rate to try next, if the search is not over."""
        if self.passes and self.fails:
            rate = math.sqrt(self.passes * self.fails) if self.fails > self.passes * _PRECISION else None
        elif self.passes:
            rate = 2 * self.passes if self.passes < max(given) * _REACH else None
        else:
            rate = self.fails / 2 if self.fails and self.fails > min(given) / _REACH else None
        return None if rate is None else float(f"{rate:.3g}")
