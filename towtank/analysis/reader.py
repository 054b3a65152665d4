"""Reads a result folder back, and says plainly what is wrong with a damaged one."""

import json
import math
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from towtank.analysis.checks import Finding
from towtank.analysis.observer import Dispatcher
from towtank.analysis.pods import PodResult, PodTable
from towtank.analysis.pods_csv import read_pods
from towtank.analysis.registry import SYSTEMS
from towtank.analysis.repeats import Repeated, Repeats
from towtank.analysis.results import COMPRESSED_EVENTS, EVENTS, FORMAT, PODS, SCENARIO, SUMMARY
from towtank.clusters.fleet.log import RECORD_TYPES, Record
from towtank.errors import InputError
from towtank.files.documents import parse_documents
from towtank.files.lines import TruncatedError, read_lines
from towtank.files.text import read_text

_AGAIN = "run the scenario again"
_BETWEEN_NEWS = 1000
_KNOWN_TYPES = {kind.__name__ for kind in RECORD_TYPES} | {Repeated.__name__}
_MIGRATIONS = {kind: migrate for system in SYSTEMS for kind, migrate in system.migrations.items()}


class _Cause(msgspec.Struct):
    cause: str
    title: str
    seconds: float


class _Workflow(msgspec.Struct):
    makespan: float | None


class _Outline(msgspec.Struct, rename="camel"):
    """The parts of a summary that readers rely on. A run that was killed has written only the first few."""

    format: int
    scenario: str
    engine: str
    partial: bool = False
    switches: list[str] = msgspec.field(default=[], name="with")
    model_seconds: float = 0.0
    pods: dict[str, int] = {}
    queue_latency: dict[str, float] = {}
    scheduling_latency: dict[str, float] = {}
    findings: list[Finding] = []
    causes: list[_Cause] | None = None
    workflows: list[_Workflow] = []
    log_records: int = 0


class _Typed(msgspec.Struct):
    type: str


class SavedRun:
    """A result folder. Each file is read when it is first needed, and any of them may raise InputError."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.summary = _read_summary(self.path)
        try:
            self._outline = msgspec.convert(self.summary, _Outline)
        except msgspec.ValidationError as error:
            raise InputError(f"{self.path / SUMMARY} is damaged: {error}; {_AGAIN}") from None
        self.findings = self._outline.findings
        self.switches = self._outline.switches
        self.partial = self._outline.partial
        # An incident that `towtank import` recorded: it has pods, but no log.
        self.observed = self._outline.engine == "observed"

    @property
    def killed(self) -> bool:
        """It ended before it could write its pods and its summary."""
        return self.partial and "pods" not in self.summary

    @property
    def end(self) -> float:
        return self._outline.model_seconds

    @property
    def warning(self) -> str:
        """What a reader must be told before trusting it, if anything."""
        if self.partial:
            why = "it was killed, or is still running" if self.killed else self.summary.get("problem", "cut short")
            return f"{self.path} is a partial result ({why})"
        if isinstance(live := self.summary.get("live"), dict) and not live.get("trusted", True):
            return f"{self.path} is not trusted: the emulator fell behind its clock"
        return ""

    @cached_property
    def scenario_data(self) -> dict[str, Any]:
        """`scenario.yaml` as written. Nothing that it names is imported."""
        path = self.path / SCENARIO
        documents = parse_documents(read_text(path), str(path))
        if len(documents) != 1 or not isinstance(documents[0].data, dict):
            raise InputError(f"{path} is damaged: it holds no scenario")
        return documents[0].data

    @cached_property
    def pods(self) -> dict[str, PodResult]:
        """By name, in the order of submission."""
        if self.killed:
            raise InputError(f"{self.warning}, and has no {PODS}; wait for it, or {_AGAIN}")
        path = self.path / PODS
        pods = read_pods(path)
        if len(pods) > (created := self._outline.pods.get("created", len(pods))):
            raise InputError(
                f"{path} has {len(pods):,} rows for {created:,} pods; remove any added row, such as totals"
            )
        if len(pods) < created:
            raise InputError(f"{path} is damaged: it has {len(pods):,} of the run's {created:,} pods; {_AGAIN}")
        return pods

    def slowest_pod(self) -> PodResult | None:
        """A pod of the work that waited longest. For a killed run, it is found from the event log."""
        if self.killed:
            table = PodTable()
            pods, end = table.rows, Dispatcher([table]).feed(self.records())
        else:
            pods, end = self.pods, self.end
        return max(pods.values(), key=lambda row: row.slowness(end), default=None)

    def records(self, progress: Callable[[float | None], object] | None = None) -> Iterator[Record]:
        """The event log, streamed. Records of a type that a later release added are passed over.

        Now and then `progress` is told what share has been read, or None if the run did not count its records.
        """
        path, decode = self.path / EVENTS, msgspec.json.Decoder(Record | Repeated).decode
        if not path.exists() and (self.path / COMPRESSED_EVENTS).exists():
            path = self.path / COMPRESSED_EVENTS
        number, written, unfold = 0, self._outline.log_records, Repeats().unfold
        try:
            for number, line in enumerate(read_lines(path), 1):
                if progress is not None and number % _BETWEEN_NEWS == 1:
                    progress(number / written if written else None)
                try:
                    for record in unfold(decode(line.removeprefix(b"\xef\xbb\xbf"))):
                        yield migrate(record) if (migrate := _MIGRATIONS.get(type(record))) else record
                except (msgspec.DecodeError, ValueError) as error:
                    torn_by_kill = self.killed and not line.endswith(b"\n")
                    if not (torn_by_kill or line.isspace() or _is_of_another_type(line)):
                        raise InputError(f"{path}:{number}: the log is damaged: {error}") from None
        except InputError as error:
            if not (self.killed and isinstance(error, TruncatedError)):
                raise InputError(f"{error}; {_AGAIN}") from None
        # The first line is the log's header.
        if (found := max(0, number - 1)) < written:
            raise InputError(f"{path} is cut short: it has {found:,} of the run's {written:,} records; {_AGAIN}")


def _read_summary(folder: Path) -> dict[str, Any]:
    path = folder / SUMMARY
    if not folder.exists():
        raise InputError(f"{folder}: no such result folder; `towtank run` ends by naming the one that it wrote")
    if not folder.is_dir():
        raise InputError(f"{folder} is a file; name the result folder that `towtank run` wrote")
    if not path.exists():
        inner = sorted(folder.glob(f"*/{SUMMARY}"))
        hint = f"did you mean {inner[0].parent}?" if inner else "name a folder that `towtank run` wrote"
        raise InputError(f"{folder} is not a result folder, as it has no {SUMMARY}; {hint}")
    try:
        summary = json.loads(read_text(path), parse_float=_finite, parse_constant=_finite)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}; {_AGAIN}") from None
    if not isinstance(summary, dict):
        raise InputError(f"{path} is damaged: it holds no summary; {_AGAIN}")
    if isinstance(written := summary.get("format"), int) and written > FORMAT:
        raise InputError(f"{folder} has format {written}, and this towtank reads up to {FORMAT}; upgrade towtank")
    return summary


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return value


def _is_of_another_type(line: bytes) -> bool:
    try:
        return msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"), type=_Typed).type not in _KNOWN_TYPES
    except (msgspec.DecodeError, UnicodeDecodeError):
        return False
