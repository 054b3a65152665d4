"""What a search has found, and its folder: `CHECK.yaml` for each case, and `search.json`, both kept up to date."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from towtank.analysis.checks import Finding
from towtank.files.atomic import write_json, write_text
from towtank.files.output import FolderKind, OutputFolder
from towtank.scenario.model import Scenario
from towtank.searching.shrink import Size

SUMMARY = "search.json"
_FORMAT = 1
_SEARCH = FolderKind(
    "a search", index=SUMMARY, index_keys=("cases",), listed=lambda index: [case["file"] for case in index["cases"]]
)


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


class SearchFolder(OutputFolder):
    def __init__(self, path: Path) -> None:
        """An earlier search in the folder stays until the first `save`. Raises InputError."""
        super().__init__(path, _SEARCH)
        self._written: dict[str, tuple[Scenario, Size]] = {}

    def save(self, result: SearchResult) -> None:
        self.clear()
        for case in result.cases.values():
            case.path = case.path or self._free_path(case.check, result)
        changed = [
            case for case in result.cases.values() if self._written.get(case.check, (None,))[0] is not case.scenario
        ]
        for case in changed:
            self._written[case.check] = (case.scenario, Size.of(case.scenario))
        summary = {
            "format": _FORMAT,
            "scenario": result.scenario.name,
            "with": result.scenario.with_,
            "firstSeed": result.seeds.start,
            "seeds": len(result.seeds),
            "done": result.done,
            "partial": not result.complete,
            "cases": [self._describe(case) for case in result.cases.values()],
        }
        # The summary comes first: a file that it does not list would make the next search refuse the folder.
        write_json(self.path / SUMMARY, summary)
        for case in changed:
            assert case.path is not None
            write_text(case.path, case.scenario.to_yaml())

    def _free_path(self, check: str, result: SearchResult) -> Path:
        """A file name for the check. A user's check may have any characters in its name."""
        stem = re.sub(r"[^\w-]+", "-", check).strip("-")[:100] or "check"
        taken = {case.path.stem.lower() for case in result.cases.values() if case.path}
        while stem.lower() in taken:
            stem += "_"
        return self.path / f"{stem}.yaml"

    def _describe(self, case: Case) -> dict[str, Any]:
        return {
            "check": case.check,
            "file": case.path and case.path.name,
            "shrunk": case.shrunk,
            "size": self._written[case.check][1]._asdict(),
            "finding": case.finding.to_data(),
            "seeds": case.seeds,
        }
