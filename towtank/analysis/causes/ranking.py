"""The causes of a whole run, largest first. Causes that differ only in their details are counted as one."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from towtank.analysis.causes.account import Account, Charge
from towtank.analysis.causes.kinds import STATES, TICKS, Cause, Causes, Holder
from towtank.analysis.causes.paragraph import Paragraph
from towtank.analysis.work import Work
from towtank.terminal import counted

_NAMED = 5
# Whoever has this share of a cause is named alone.
_MOSTLY = 0.8


def _sums() -> defaultdict[Any, int]:
    """It takes half the time of a Counter to add to."""
    return defaultdict(int)


@dataclass(slots=True, eq=False)
class _Tally:
    by_state: defaultdict[str, int] = field(default_factory=_sums)
    by_detail: defaultdict[Cause, int] = field(default_factory=_sums)
    # The job or lone pod that it cost the most, and how much.
    worst: tuple[int, str] = (0, "")
    # What follows counts each pod of a job, whereas the above counts the job once.
    of_pods: int = 0
    by_target: defaultdict[str, int] = field(default_factory=_sums)
    delayed: int = 0
    # This is a heap of the pods that met it themselves and cost the most.
    costliest: list[tuple[int, str]] = field(default_factory=list)
    # The same costs by job or lone pod, and whether any of those has several pods.
    by_job: defaultdict[str, int] = field(default_factory=_sums)
    has_gangs: bool = False
    # How long pods waited for what each holder held.
    holders: defaultdict[Holder, int] = field(default_factory=_sums)

    @property
    def length(self) -> int:
        return sum(self.by_state.values())


class _Tallies(dict[Cause, _Tally]):
    """Causes that have one heading share a tally."""

    def __init__(self, causes: Causes) -> None:
        self._heading_of = causes.heading
        self.by_heading: defaultdict[tuple[str, str], _Tally] = defaultdict(_Tally)

    def __missing__(self, cause: Cause) -> _Tally:
        return self.setdefault(cause, self.by_heading[self._heading_of(cause)])


class Ranking:
    def __init__(self, causes: Causes) -> None:
        self._causes = causes
        self._of_cause = _Tallies(causes)
        # How long each team waited for each cause, in ticks.
        self.by_team: defaultdict[str, defaultdict[Cause, int]] = defaultdict(_sums)

    def blame_target(self, cause: Cause, target: str, cost: int) -> None:
        self._of_cause[cause].by_target[target] += cost

    def charge(self, work: Work, charges: Iterable[Charge]) -> None:
        lengths: dict[_Tally, int] = {}
        for charge in charges:
            for (cause, state), length in charge.parts.items():
                tally = self._of_cause[cause]
                tally.by_state[state] += length
                tally.by_detail[cause] += length
                self.by_team[work.team][cause] += length
                lengths[tally] = lengths.get(tally, 0) + length
        for tally, length in lengths.items():
            tally.worst = max(tally.worst, (length, work.name))

    def add(self, account: Account) -> None:
        delayed: dict[_Tally, None] = {}
        for cause, total in account.totals.items():
            delayed[tally := self._of_cause[cause]] = None
            tally.of_pods += (length := total.length)
            for holder in account.holders[cause].values() if cause in account.holders else ():
                tally.holders[holder] += length
        for tally in delayed:
            tally.delayed += 1
        costs: dict[_Tally, int] = {}
        for cause, cost in account.cost.items():
            tally = self._of_cause[cause]
            costs[tally] = costs.get(tally, 0) + cost
        for tally, cost in costs.items():
            tally.by_job[account.job] += cost
            tally.has_gangs |= account.job != account.pod
            push = heapq.heappush if len(tally.costliest) < _NAMED else heapq.heappushpop
            push(tally.costliest, (cost, account.pod))

    def summary(self, switches: Iterable[str]) -> dict[str, Any]:
        """`switches` are on already, so none of them is offered as a cure."""
        tallies = self._of_cause.by_heading.values()
        by_state = sum((Counter(tally.by_state) for tally in tallies), Counter[str]())
        whole, on = by_state.total(), list(switches)
        ranked = sorted(tallies, key=lambda tally: -tally.length)
        return {
            "waited": {"seconds": whole / TICKS, "byState": _by_state(by_state)},
            "causes": [_entry(self._causes, tally, whole, on) for tally in ranked if tally.length],
        }


def _by_state(lengths: Mapping[str, int]) -> dict[str, float]:
    return {state: lengths[state] / TICKS for state in STATES if lengths.get(state)}


def _entry(causes: Causes, tally: _Tally, whole: int, on: Sequence[str]) -> dict[str, Any]:
    paragraph = Paragraph(causes, +Counter(tally.by_detail))
    kind, total = paragraph.kind, paragraph.length
    by_target = Counter(tally.by_target)
    targets = [(name, cost * total // (tally.of_pods or 1)) for name, cost in by_target.most_common(_NAMED)]
    pods = [(pod, cost) for cost, pod in sorted(tally.costliest, reverse=True)]
    text = paragraph.describe(_named(targets, len(by_target), total, kind.place))
    text = f"{text[0].upper()}{text[1:]}."
    if pods and not kind.routine:
        queue = ", and held up the queue" if tally.by_state["queued"] else ""
        noun = "job" if tally.has_gangs else "pod"
        hit = sorted(tally.by_job.items(), key=lambda entry: entry[::-1], reverse=True)
        text += f" It hit {_named(hit[:_NAMED], len(hit), tally.of_pods, noun)}{queue}."
    holders: dict[tuple[str, str], Holder] = {}
    for holder, _ in Counter(tally.holders).most_common():
        holders.setdefault((holder.name, holder.cluster), holder)
    if holders:
        text += f" {paragraph.name_holders(holders.values())}."
    return {
        **paragraph.heading,
        "text": text,
        "seconds": total / TICKS,
        "share": round(total / whole, 4),
        "longest": {"name": tally.worst[1], "seconds": tally.worst[0] / TICKS},
        "podsDelayed": tally.delayed,
        "byState": _by_state(tally.by_state),
        "targets": [{"name": name, "seconds": cost / TICKS} for name, cost in targets],
        "pods": [{"name": name, "seconds": cost / TICKS} for name, cost in pods],
        "switches": paragraph.switches(on),
        "remedy": paragraph.remedy(on),
        "facts": paragraph.facts(),
        "holders": [holder._asdict() for holder in list(holders.values())[:_NAMED]],
        "parts": [
            {
                "detail": cause.detail,
                "seconds": length / TICKS,
                "remedy": Paragraph(causes, {cause: length}).remedy(on),
                "facts": causes.facts_of(cause),
            }
            for cause, length in paragraph.parts.items()
        ],
    }


def _named(costliest: Sequence[tuple[str, int]], count: int, total: int, noun: str) -> str:
    names = [name for name, _ in costliest]
    if count <= 2:
        return f"the {noun}{'s' * (count > 1)} {' and '.join(names)}" if names else ""
    if costliest[0][1] >= _MOSTLY * total:
        return f"{names[0]} above all"
    return f"{names[0]} and {counted(count - 1, f'other {noun}')}"
