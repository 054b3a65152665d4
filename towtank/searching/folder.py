"""A search's folder: `CHECK.yaml` for each case, and `search.json`. It is whole at every moment."""

import json
import re
from pathlib import Path
from typing import Any

from towtank.errors import InputError
from towtank.scenario.model import Scenario
from towtank.searching.result import Case, SearchResult
from towtank.searching.shrink import Size

SUMMARY = "search.json"
_FORMAT = 1
_DRAFT = ".draft"


class SearchFolder:
    def __init__(self, path: Path) -> None:
        """It may be new, empty, or hold one earlier search and nothing else. Raises InputError."""
        self._path = path
        self._written: dict[str, tuple[Scenario, Size]] = {}
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._earlier = _files_of_search(path)
            foreign = sorted(entry.name for entry in path.iterdir() if entry.name not in self._earlier)
        except OSError as error:
            raise InputError(f"--out: {path} cannot be used as a folder: {error.strerror}") from None
        if foreign:
            raise InputError(
                f"--out: {path} holds {foreign[0]}, which is no part of a search; choose a new or empty folder"
            )

    def save(self, result: SearchResult) -> None:
        while self._earlier:
            (self._path / self._earlier.pop()).unlink(missing_ok=True)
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
        self._write(self._path / SUMMARY, json.dumps(summary, indent=2) + "\n")
        for case in changed:
            assert case.path is not None
            self._write(case.path, case.scenario.to_yaml())

    def _free_path(self, check: str, result: SearchResult) -> Path:
        """A user's check may have any name."""
        stem = re.sub(r"[^\w-]+", "-", check).strip("-")[:100] or "check"
        taken = {case.path.stem.lower() for case in result.cases.values() if case.path}
        while stem.lower() in taken:
            stem += "_"
        return self._path / f"{stem}.yaml"

    def _describe(self, case: Case) -> dict[str, Any]:
        return {
            "check": case.check,
            "file": case.path and case.path.name,
            "shrunk": case.shrunk,
            "size": self._written[case.check][1]._asdict(),
            "finding": case.finding.to_data(),
            "seeds": case.seeds,
        }

    def _write(self, path: Path, text: str) -> None:
        draft = self._path / _DRAFT
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)


def _files_of_search(path: Path) -> list[str]:
    try:
        summary = json.loads((path / SUMMARY).read_text(encoding="utf-8"))
        listed = [case["file"] for case in summary["cases"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [SUMMARY, _DRAFT, *(entry.name for entry in path.iterdir() if entry.name in listed)]
