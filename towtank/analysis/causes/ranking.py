"""The causes of a whole run, largest first."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.kinds import STATES, TICKS, Cause, Causes, Holder, State, remedy, untried
from towtank.analysis.wording import held_by
from towtank.terminal import counted, some

_NAMED = 5
# Whoever has this share of a cause is named alone.
_MOSTLY = 0.8


@dataclass(slots=True)
class _Tally:
    by_state: Counter[str] = field(default_factory=Counter)
    # What follows counts each pod of a job, whereas `by_state` counts the job once.
    of_pods: int = 0
    by_target: Counter[str] = field(default_factory=Counter)
    delayed: int = 0
    # The pods that met it themselves, and a heap of those of them that cost the most.
    culprits: int = 0
    costliest: list[tuple[int, str]] = field(default_factory=list)
    # How many pods waited for what each holder held.
    holders: Counter[Holder] = field(default_factory=Counter)


class Ranking:
    def __init__(self, causes: Causes) -> None:
        self._causes = causes
        self._tallies: defaultdict[Cause, _Tally] = defaultdict(_Tally)
        # How long each team waited for each cause, in ticks.
        self.by_team: defaultdict[str, Counter[Cause]] = defaultdict(Counter)

    def blame_target(self, cause: Cause, target: str, cost: int) -> None:
        self._tallies[cause].by_target[target] += cost

    def charge(self, parts: Mapping[tuple[Cause, State], int], team: str) -> None:
        for (cause, state), length in parts.items():
            self._tallies[cause].by_state[state] += length
            self.by_team[team][cause] += length

    def add(self, account: Account) -> None:
        for cause, total in account.totals.items():
            tally = self._tallies[cause]
            tally.delayed += 1
            if cause in account.holders:
                tally.holders.update(account.holders[cause].values())
            tally.of_pods += total.length
        for cause, cost in account.cost.items():
            tally = self._tallies[cause]
            tally.culprits += 1
            (heapq.heappush if len(tally.costliest) < _NAMED else heapq.heappushpop)(
                tally.costliest, (cost, account.pod)
            )

    def summary(self, switches: Iterable[str]) -> dict[str, Any]:
        """`switches` are on already, so none of them is offered as a cure."""
        by_state = sum((tally.by_state for tally in self._tallies.values()), Counter[str]())
        whole, on = by_state.total(), list(switches)
        ranked = sorted(self._tallies.items(), key=lambda entry: -entry[1].by_state.total())
        return {
            "waited": {"seconds": whole / TICKS, "byState": _by_state(by_state)},
            "causes": [
                _entry(cause, self._causes, tally, whole, on) for cause, tally in ranked if tally.by_state.total()
            ],
        }


def _by_state(lengths: Counter[str]) -> dict[str, float]:
    return {state: lengths[state] / TICKS for state in STATES if lengths[state]}


def _entry(cause: Cause, causes: Causes, tally: _Tally, whole: int, on: Sequence[str]) -> dict[str, Any]:
    kind, total = causes.kind_of(cause), tally.by_state.total()
    targets = [(name, cost * total // (tally.of_pods or 1)) for name, cost in tally.by_target.most_common(_NAMED)]
    pods = [(pod, cost) for cost, pod in sorted(tally.costliest, reverse=True)]
    text = kind.describe(cause.detail, _named(targets, len(tally.by_target), total, kind.place))
    text = f"{text[0].upper()}{text[1:]}."
    if pods and not kind.routine:
        queue = ", and held up the queue" if tally.by_state["queued"] else ""
        text += f" It hit {_named(pods, tally.culprits, tally.of_pods, 'pod')}{queue}."
    holders = [holder for holder, _ in tally.holders.most_common()]
    if holders:
        text += f" {kind.held} {held_by(holders)}."
    facts = causes.facts_of(cause)
    concerned = list(dict.fromkeys(fact["cluster"] for fact in facts if "cluster" in fact))
    switches = untried(kind.switches, on)
    return {
        "cause": cause.kind,
        "detail": cause.detail,
        "title": kind.title,
        "text": text,
        "seconds": total / TICKS,
        "share": round(total / whole, 4),
        "podsDelayed": tally.delayed,
        "byState": _by_state(tally.by_state),
        "targets": [{"name": name, "seconds": cost / TICKS} for name, cost in targets],
        "pods": [{"name": name, "seconds": cost / TICKS} for name, cost in pods],
        "switches": switches,
        "remedy": remedy(switches, kind.advise(some(concerned)), kind.settings),
        "facts": facts,
        "holders": [holder._asdict() for holder in holders[:_NAMED]],
    }


def _named(costliest: Sequence[tuple[str, int]], count: int, total: int, noun: str) -> str:
    names = [name for name, _ in costliest]
    if count <= 2:
        return f"the {noun}{'s' * (count > 1)} {' and '.join(names)}" if names else ""
    if costliest[0][1] >= _MOSTLY * total:
        return f"{names[0]} above all"
    return f"{names[0]} and {counted(count - 1, f'other {noun}')}"
