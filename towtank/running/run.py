"""A finished run, as Python sees it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from towtank.analysis import latency
from towtank.analysis.checks import Finding
from towtank.analysis.checks.users import check_classes
from towtank.analysis.figures import one_row_each, wait_at_most
from towtank.analysis.jobs import JobResult
from towtank.analysis.pods import PodResult
from towtank.analysis.reader import SavedRun
from towtank.analysis.registry import CHECKS
from towtank.analysis.stories.job import slowest_of_job
from towtank.clusters.fleet.log import BaseRecord, Record
from towtank.errors import InputError, suggest
from towtank.report.story import story_text
from towtank.scenario.model import Scenario

R = TypeVar("R", bound=BaseRecord)


@dataclass(frozen=True)
class Run:
    scenario: Scenario = field(repr=False)
    # What `summary.json` holds.
    summary: dict[str, Any] = field(repr=False)
    # By name, in the order of submission.
    pods: dict[str, PodResult] = field(repr=False)
    findings: list[Finding] = field(repr=False)
    folder: Path | None = field(default=None, repr=False)
    # The event log, if it was kept in memory.
    records: list[Record] = field(default_factory=list, repr=False)
    # The Jobs and groups of pods, by name, in the order of submission.
    jobs: dict[str, JobResult] = field(default_factory=dict, repr=False)

    def __repr__(self) -> str:
        scenario = self.scenario
        return f"<Run of {scenario.name}, seed {scenario.seed}: pods={len(self.pods)} findings={len(self.findings)}>"

    def pod(self, name: str) -> PodResult:
        if name not in self.pods:
            raise InputError(f"the run has no pod {name!r}; {suggest(name, self.pods)}")
        return self.pods[name]

    @property
    def waiting(self) -> list[str]:
        """The pods that still waited when the run ended."""
        return [name for name, pod in self.pods.items() if pod.waiting]

    def found(self, check: str) -> list[Finding]:
        """One check's findings. A misspelt name is an error, or a test of it could never fail."""
        findings = [finding for finding in self.findings if finding.check == check]
        if not findings and check not in CHECKS:
            known = [
                *CHECKS,
                *(each.name for each in check_classes(self.scenario, self.scenario.users_code(), CHECKS)),
            ]
            if check not in known:
                raise InputError(f"the run has no check {check!r}; {suggest(check, known)}")
        return findings

    def wait(self, percentile: float, team: str | None = None) -> float:
        """Seconds in which a job, or a pod outside any job, was not running whole; over all work, or one team's.

        It is infinite if it falls on work that was refused, lost, never submitted or unfinished.
        """
        teams = self.summary["teams"]
        if team is not None and team not in teams:
            raise InputError(f"the run has no team {team!r}; {suggest(team, teams)}")
        works = one_row_each(pod for pod in self.pods.values() if team in (None, pod.team))
        missing = (self.summary["work"] if team is None else teams[team])["neverSubmitted"]
        return _percentile([*map(wait_at_most, works), *[math.inf] * missing], percentile)

    def queue_latency(self, percentile: float, group: str | None = None) -> float:
        """Seconds from submission to the first attempt, over all pods or those of one group or sort."""
        end = self.summary["modelSeconds"]
        return _percentile((pod.queue_latency(end) for pod in self._accepted(group)), percentile)

    def scheduling_latency(self, percentile: float, group: str | None = None) -> float:
        """Seconds from submission to binding. A pod that still waits counts with its wait so far."""
        end = self.summary["modelSeconds"]
        return _percentile((pod.scheduling_latency(end) for pod in self._accepted(group)), percentile)

    def story(self, pod: str) -> str:
        """What `towtank explain` tells of one pod or job."""
        if pod in self.jobs:
            pod = slowest_of_job(pod, self._log(), self.summary["modelSeconds"]) or pod
        return story_text(
            self._log(), self.pod(pod).name, switches=self.scenario.with_, end=self.summary["modelSeconds"]
        )

    def log(self, kind: type[R], **fields: object) -> list[R]:
        """The records of one type from `towtank.log` that have these values."""
        for name in fields:
            if name not in kind.__struct_fields__:
                raise InputError(f"{kind.__name__} has no field {name!r}; {suggest(name, kind.__struct_fields__)}")
        return [
            record
            for record in self._log()
            if isinstance(record, kind) and all(getattr(record, name) == value for name, value in fields.items())
        ]

    def _log(self) -> Iterable[Record]:
        if self.records:
            return self.records
        if self.folder is None:
            raise InputError("the run's log was not kept; run it with keep_log=True, or with `out`")
        return SavedRun(self.folder).records()

    def _accepted(self, group: str | None) -> list[PodResult]:
        pods = [pod for pod in self.pods.values() if group in (None, pod.group)]
        if group is not None and not pods:
            groups = dict.fromkeys(pod.group for pod in self.pods.values())
            raise InputError(f"the run has no pods of the group {group!r}; {suggest(group, groups)}")
        return [pod for pod in pods if pod.refused is None]


def _percentile(waits: Iterable[float], percentile: float) -> float:
    if not 1 <= percentile <= 100:
        raise InputError(f"a percentile is a number from 1 to 100, such as 99, not {percentile}")
    return latency.percentile(sorted(waits), percentile / 100)
