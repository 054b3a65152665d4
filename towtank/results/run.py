"""A finished run, as Python sees it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clusters.log import Record
from towtank.checks import Finding
from towtank.errors import InputError, suggest
from towtank.results.pods import PodResult
from towtank.scenario.model import Scenario


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    # What `summary.json` holds.
    summary: dict[str, Any]
    # By name, in the order of submission.
    pods: dict[str, PodResult]
    findings: list[Finding]
    folder: Path | None = None
    # The event log, if it was kept in memory.
    records: list[Record] = field(default_factory=list, repr=False)

    def pod(self, name: str) -> PodResult:
        if name not in self.pods:
            raise InputError(f"the run has no pod {name!r}; {suggest(name, self.pods)}")
        return self.pods[name]

    def found(self, check: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.check == check]
