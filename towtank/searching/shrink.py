"""Cuts a scenario down to the fewest targets, pods and events that still give one check a finding."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from towtank.analysis.checks import Finding
from towtank.errors import InputError
from towtank.scenario.extending import SECTIONS as USERS_SECTIONS
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.searching import reductions
from towtank.searching.checks import findings_of
from towtank.searching.faults import Data

# Effort is counted in runs, not in seconds, so that every machine comes to the same result.
_MAX_RUNS = 500
_OTHER_SEEDS = (1, 2, 3)
_SECTIONS = ("workload", "events", "targets", "sources")


class Size(NamedTuple):
    targets: int
    pods: int
    events: int

    @classmethod
    def of(cls, scenario: Scenario) -> "Size":
        planned = plan(scenario)
        return cls(planned.targets, len(planned.layout.pods), len(scenario.events))


def smallest(starts: Sequence[Scenario], check: str) -> tuple[Scenario, Finding] | None:
    """Shrink each start in turn until a result is tiny, since some causes of a finding need fewer events than others.

    Returns None if no start has the finding again, which can happen only if a user's code is not deterministic.
    """
    results = []
    for start in starts:
        if (finding := findings_of(start).get(check)) is not None:
            results.append(_Shrinker(start, finding).run())
            if max(Size.of(results[-1][0])) <= 2:
                break
    return min(results, key=lambda result: _weight(Size.of(result[0])), default=None)


def _weight(size: Size) -> tuple[int, int]:
    # A third pod or target makes a scenario harder to follow than one more event does.
    return max(size.targets, size.pods, 2), sum(size)


class _Shrinker:
    def __init__(self, scenario: Scenario, finding: Finding) -> None:
        self._start = self._scenario = scenario
        self._finding = finding
        self._data = scenario.to_data()
        self._unended_faults = {fault[1:] for fault in reductions.unended_faults(self._data)}
        self._tried: set[str] = set()

    def run(self) -> tuple[Scenario, Finding]:
        before = None
        while self._data != before:
            before = self._data
            self._accept(reductions.ungrouped(plan(self._scenario)))
            self._keep_only_its_pod()
            for section in _SECTIONS:
                self._drop_entries(section)
            self._drop_pairs()
            self._accept(reductions.earlier(self._data))
            self._simplify()
            if self._data == before:
                self._drop_with_other_timing()
        return self._scenario, self._finding

    def _keep_only_its_pod(self) -> None:
        """First try keeping only the finding's pod. In a large workload, that saves most of the slow runs."""
        names = [group["name"] for group in self._data.get("workload", ())]
        if self._finding.pod in names:
            index = names.index(self._finding.pod)
            up_to_it = reductions.without(self._data, "workload", range(index + 1, len(names)))
            if not self._accept(reductions.without(up_to_it, "workload", range(index))):
                self._accept(up_to_it)

    def _drop_entries(self, section: str) -> None:
        """Drop entries in halves, then quarters, and so on down to one at a time, starting with the last."""
        width = len(self._data.get(section, ()))
        while width:
            stop = len(self._data[section])
            while stop > 0:
                self._accept(reductions.without(self._data, section, range(max(0, stop - width), stop)))
                stop = min(stop - width, len(self._data[section]))
            width //= 2

    def _drop_pairs(self) -> None:
        """Drop an event that begins a fault together with the one that ends it."""
        for last in range(len(self._data.get("events", ())) - 1, 0, -1):
            data = self._data
            unended = reductions.without(data, "events", range(last, last + 1))
            if opened := reductions.unended_faults(unended) - reductions.unended_faults(data):
                for first in range(min(last, len(unended["events"]))):
                    smaller = reductions.without(unended, "events", range(first, first + 1))
                    if not opened & reductions.unended_faults(smaller) and self._accept(smaller):
                        break

    def _simplify(self) -> None:
        position = 0
        while position < len(edits := list(reductions.simplified(self._data))) and not self._out_of_runs:
            # After a success, the same position holds the next edit.
            position += not self._accept(reductions.edited(self._data, *edits[position]))

    def _drop_with_other_timing(self) -> None:
        """An entry may matter only because it shifts the timing, or wins a tie. Another seed can do that too."""
        for section in _SECTIONS:
            for index in range(len(self._data.get(section, ()))):
                smaller = reductions.without(self._data, section, range(index, index + 1))
                if any(self._accept(smaller | {"seed": seed}) for seed in _OTHER_SEEDS):
                    return

    @property
    def _out_of_runs(self) -> bool:
        return len(self._tried) >= _MAX_RUNS

    def _accept(self, data: Data) -> bool:
        if data == self._data or self._out_of_runs or (text := repr(data)) in self._tried:
            return False
        # A fault that never ends would make any pod look stuck, and any chaperon an orphan.
        if not {fault[1:] for fault in reductions.unended_faults(data)} <= self._unended_faults:
            return False
        self._tried.add(text)
        with suppress(InputError):
            scenario = self._parse(data)
            if (finding := findings_of(scenario).get(self._finding.check)) is not None:
                self._data, self._scenario, self._finding = data, scenario, finding
                return True
        return False

    def _parse(self, data: Data) -> Scenario:
        """Reuse the user's plugins as they were loaded, since a class that was passed from Python has no file."""
        uses = {}
        for section in USERS_SECTIONS:
            known = {(use.use, repr(use.args)): use for use in getattr(self._start, section)}
            uses[section] = [
                known[entry["use"], repr(entry.get("args", {}))].model_copy(
                    update={key: entry[key] for key in entry.keys() & {"clusters"}}
                )
                for entry in data.get(section, ())
            ]
        bare = Scenario.parse({key: value for key, value in data.items() if key not in (*USERS_SECTIONS, "code")})
        return bare.model_copy(update={**uses, "code": self._start.code if any(uses.values()) else {}})
