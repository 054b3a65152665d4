"""Writes a result folder. docs/results.md describes its files."""

import csv
import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from towtank.analysis.pods import PodResult
from towtank.clusters.fleet.log import Record
from towtank.errors import InputError
from towtank.running.recorder import FORMAT
from towtank.scenario.model import Scenario

SCENARIO, PODS, SUMMARY, EVENTS, REPORT = "scenario.yaml", "pods.csv", "summary.json", "events.jsonl", "report.html"
_OURS = (SCENARIO, PODS, SUMMARY, EVENTS, REPORT)
COLUMNS = [field.name for field in fields(PodResult)]
_values = attrgetter(*COLUMNS)


def cell(value: object) -> str:
    """A spreadsheet would run text that starts like a formula, so such text gets a leading apostrophe."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.3f}"
    text = str(value)
    return f"'{text}" if isinstance(value, str) and text.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else text


def check_free(path: Path) -> None:
    """A folder may be used if it is new, empty, or holds one earlier result and nothing else."""
    try:
        names = sorted(entry.name for entry in path.iterdir()) if path.exists() else []
    except OSError as error:
        raise InputError(f"--out: {path} cannot be used as a folder: {error.strerror}") from None
    if names and (foreign := [name for name in names if name not in _OURS or not _is_result(path)]):
        raise InputError(
            f"--out: {path} holds {foreign[0]}, which is no part of a result; choose a new or empty folder"
        )


def _is_result(path: Path) -> bool:
    try:
        summary = json.loads((path / SUMMARY).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return False
    return isinstance(summary, dict) and {"format", "scenario", "engine"} <= summary.keys()


class ResultFolder:
    def __init__(self, path: Path, scenario: Scenario, engine: str) -> None:
        """Raises InputError if the folder holds something else."""
        check_free(path)
        self.path = path
        self.records = 0
        self._encoder = msgspec.json.Encoder()
        try:
            path.mkdir(parents=True, exist_ok=True)
            for name in _OURS:
                (path / name).unlink(missing_ok=True)
            # If the process is killed outright, this is what says so.
            self._write_summary({"format": FORMAT, "scenario": scenario.name, "engine": engine, "partial": True})
            (path / SCENARIO).write_text(scenario.to_yaml(), encoding="utf-8")
            self._events = (path / EVENTS).open("wb")
        except OSError as error:
            raise InputError(f"--out: cannot write to {path}: {error.strerror}") from None
        self._events.write(b'{"type":"Log","format":%d}\n' % FORMAT)

    def append(self, records: Sequence[Record]) -> None:
        self._events.write(self._encoder.encode_lines(records))
        self.records += len(records)

    def complete(self, rows: Iterable[PodResult], summary: dict[str, Any]) -> None:
        self._events.close()
        with (self.path / PODS).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(COLUMNS)
            writer.writerows(map(cell, _values(row)) for row in rows)
        self._write_summary(summary)

    def _write_summary(self, summary: dict[str, Any]) -> None:
        (self.path / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
