"""What a search has found."""

from dataclasses import dataclass, field
from pathlib import Path

from towtank.analysis.checks import Finding
from towtank.scenario.model import Scenario


@dataclass
class Case:
    """One check's findings, and a scenario that shows one."""

    check: str
    # Every seed that had this finding, in order.
    seeds: list[int]
    # The smallest that was found; until shrinking is done, the first seed's.
    scenario: Scenario
    finding: Finding
    shrunk: bool = False
    # Where the scenario was written, if the search had a folder.
    path: Path | None = None


@dataclass
class SearchResult:
    scenario: Scenario
    # The seeds that were asked for, and how many of them have run.
    seeds: range
    done: int = 0
    # By check, in alphabetical order.
    cases: dict[str, Case] = field(default_factory=dict)
    # False while it runs, and after an interruption.
    complete: bool = False
    folder: Path | None = None
