"""One side of a comparison: a result folder, or the runs of one scenario over several seeds."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

from towtank.analysis.checks import Finding
from towtank.analysis.cost.meter import HOUR
from towtank.analysis.cost.span import cost_until
from towtank.analysis.figures import figures
from towtank.analysis.pods import PodResult
from towtank.analysis.reader import SavedRun
from towtank.analysis.results import SCENARIO
from towtank.scenario.workload import team_of

_UNPRICED = "hasMoreUnpriced"


class Result(Protocol):
    """A finished run, whether it was read from a folder or is still in memory."""

    @property
    def summary(self) -> dict[str, Any]: ...
    @property
    def pods(self) -> Mapping[str, PodResult]: ...
    @property
    def findings(self) -> Sequence[Finding]: ...


@dataclass(frozen=True)
class Amended:
    """A run with some of its figures worked out again."""

    summary: dict[str, Any]
    pods: Mapping[str, PodResult]
    findings: Sequence[Finding]


def teams_of(runs: Iterable[Result]) -> list[str]:
    return sorted({team for run in runs for team in run.summary.get("teams", ())})


def end_of(run: Result) -> float:
    return float(run.summary.get("modelSeconds", 0.0))


@dataclass(frozen=True)
class Side:
    name: str
    # One for each seed.
    runs: Sequence[Result]
    # The scenario as a file would hold it. An imported incident may have none.
    scenario_data: dict[str, Any] | None
    # Why its figures cannot be trusted, if they cannot.
    warning: str = ""

    @classmethod
    def of_folder(cls, run: SavedRun) -> Self:
        """Raises InputError if a file is missing or damaged."""
        # A run that was killed has no pods to compare, and reading them says so.
        run.pods  # noqa: B018
        has_scenario = not run.observed or (run.path / SCENARIO).exists()
        return cls(str(run.path), [run], run.scenario_data if has_scenario else None, run.warning)

    @property
    def summary(self) -> dict[str, Any]:
        """The first run's, for what all of them share: the scenario's name, the engine, the switches."""
        return self.runs[0].summary

    @property
    def observed(self) -> bool:
        return bool(self.summary["engine"] == "observed")

    @property
    def has_cost(self) -> bool:
        """An imported incident has none, nor has a folder that was written before towtank counted it."""
        return "cost" in self.summary

    @property
    def has_unpriced_nodes(self) -> bool:
        """Whether it has money figures that cover only some of its nodes."""
        costs = (run.summary.get("cost") for run in self.runs)
        return any(isinstance(cost, dict) and cost.get("unpricedNodeHours") for cost in costs)

    @property
    def seeds(self) -> list[int | None]:
        return [run.summary.get("seed") for run in self.runs]


def assumptions_of(*sides: Side) -> list[str]:
    return list(dict.fromkeys(each for side in sides for each in side.summary.get("assumptions", ())))


def on_one_span(sides: Sequence[Side]) -> list[Side]:
    """With each run's cost counted until the longest run on its seed ended, which is then its `costSpan`."""

    def amended(run: Result, rivals: Sequence[Result]) -> Result:
        run = _with_common_teams(run, rivals)
        if "cost" not in run.summary:
            return run
        span, least = max(map(end_of, rivals)), min(map(_unpriced_nodes, rivals))
        more = {"cost": cost_until(run.summary, span), "costSpan": span}
        return Amended(run.summary | more | {_UNPRICED: _unpriced_nodes(run) > least + 0.05}, run.pods, run.findings)

    by_seed = list(zip(*(side.runs for side in sides), strict=True))
    return [replace(side, runs=list(map(amended, side.runs, by_seed))) for side in sides]


def _with_common_teams(run: Result, rivals: Sequence[Result]) -> Result:
    """Work that names no queue is one team's, whether or not its namespace has a queue `default` to catch it."""
    teams = run.summary.get("teams", {})
    others = [rival.summary.get("teams", {}) for rival in rivals]
    caught = {
        name: team_of(name, "default")
        for name in teams
        if any(name not in other and team_of(name, "default") in other for other in others)
    }
    if not caught:
        return run
    pods = {name: replace(row, team=caught.get(row.team, row.team)) for name, row in run.pods.items()}
    never: Counter[str] = Counter()
    for name, team in teams.items():
        never[caught.get(name, name)] += team["neverSubmitted"]
    return Amended(run.summary | {"teams": figures(pods.values(), end_of(run), never)["teams"]}, pods, run.findings)


def has_more_unpriced(run: Result) -> bool:
    """Whether its money leaves out more nodes than that of a run which `on_one_span` set beside it."""
    return bool(run.summary.get(_UNPRICED))


def _unpriced_nodes(run: Result) -> float:
    """How many there were, on average."""
    if not isinstance(cost := run.summary.get("cost"), dict) or not end_of(run):
        return 0.0
    hours = cost.get("unpricedNodeHours", 0.0) if "money" in cost else cost.get("nodeHours", {}).get("provisioned", 0.0)
    return float(hours * HOUR / end_of(run))
