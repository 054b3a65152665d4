"""Writes a result folder. docs/results.md describes its files.

To add a file, put its name in `RESULT.files` and write it with `towtank.files.atomic` in `Session._write_results`.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from towtank.analysis.jobs import JobResult
from towtank.analysis.pods import PodResult
from towtank.analysis.repeats import Repeats
from towtank.analysis.results import (
    COLUMNS,
    COMPRESSED_EVENTS,
    EVENTS,
    FORMAT,
    JOB_COLUMNS,
    JOBS,
    PODS,
    REPORT,
    SCENARIO,
    SUMMARY,
)
from towtank.clusters.fleet.log import Record
from towtank.errors import InputError, WriteError
from towtank.files.atomic import write_csv, write_json, write_text
from towtank.files.limits import MIB
from towtank.files.lines import LineWriter
from towtank.files.output import FolderKind, OutputFolder
from towtank.scenario.model import Scenario

RESULT = FolderKind(
    "a result",
    index=SUMMARY,
    files=(SCENARIO, PODS, JOBS, EVENTS, COMPRESSED_EVENTS, REPORT, "logs/*.log"),
    index_keys=("format", "scenario", "engine"),
)
_LARGE_LOG = 64 * MIB


class ResultFolder(OutputFolder):
    def __init__(
        self, path: Path, scenario: Scenario, engine: str, *, compress: bool | None = None, flag: str = "--out"
    ) -> None:
        """Replace an earlier result with the start of a new one. Raises InputError if the folder cannot be used.

        Unless `compress` says one way or the other, the log is compressed once it is large.
        """
        self._events: LineWriter | None = None
        super().__init__(path, RESULT, flag)
        # Once the event log is closed, this is how many records it holds. Repeats that are written as a count are one.
        self.records = 0
        self._encoder, self._repeats = msgspec.json.Encoder(), Repeats()
        try:
            self.clear()
            # This summary remains if the process is killed.
            inputs = {"scenario": scenario.name, "engine": engine, "seed": scenario.seed, "with": list(scenario.with_)}
            write_json(path / SUMMARY, {"format": FORMAT, **inputs, "partial": True})
            self.write_scenario(scenario)
            name = COMPRESSED_EVENTS if compress else EVENTS
            self._events = LineWriter(path / name, _LARGE_LOG if compress is None else math.inf)
            self._events.append(b'{"type":"Log","format":%d}\n' % FORMAT)
        except WriteError as error:
            self.release()
            raise InputError(f"{flag}: {error}") from None

    def write_scenario(self, scenario: Scenario) -> None:
        write_text(self.path / SCENARIO, scenario.to_yaml())

    def append(self, records: Sequence[Record]) -> None:
        """Raises WriteError, once. Later records are dropped, so that the log has no gap."""
        if self._events is None:
            return
        try:
            if records:
                self._events.append(self._encoder.encode_lines(self._repeats.fold(records)))
            else:
                # A live run may stand idle for long, and its log must not lag behind meanwhile.
                self._events.flush()
        except WriteError:
            self.close_log()
            raise

    def complete(self, rows: Iterable[PodResult], summary: dict[str, Any], jobs: Collection[JobResult] = ()) -> None:
        """The summary comes last, so that it never describes files that are not there. Raises WriteError."""
        self.close_log()
        write_csv(self.path / PODS, COLUMNS, map(attrgetter(*COLUMNS), rows))
        if jobs:
            write_csv(self.path / JOBS, JOB_COLUMNS, map(attrgetter(*JOB_COLUMNS), jobs))
        write_json(self.path / SUMMARY, summary)

    def release(self) -> None:
        try:
            self.close_log()
        finally:
            super().release()

    def close_log(self) -> None:
        """Raises WriteError."""
        events, self._events = self._events, None
        if events is not None:
            try:
                events.close()
            finally:
                # The first line is the header.
                self.records = max(0, events.lines - 1)
