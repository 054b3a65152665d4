"""Follows each piece of work from its submission to its finish, and measures its wait.

A piece of work is a job, or a pod outside any job together with the pods that replace it. Its wait is all the time
between its submission and its finish in which it was not running whole. It runs whole while each of its pods is Running
or has succeeded, and one at least is Running. A copy of a pod counts only in the cluster that was chosen for it.

A pod of a later turn joins its job when that turn comes. So a job that was admitted with fewer pods than it asked for
waits for as long as it could have run more.
"""

from dataclasses import dataclass, field
from typing import Literal

from towtank.analysis.jobs import JobTable
from towtank.analysis.pods import DEADLINE_EXCEEDED, Outcome, PodResult, deactivation
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log
from towtank.scenario.workload import team_of

# A pod is "placing" while it needs a node, and "stopped" when no pod stands for it that could get one or run.
Phase = Literal["placing", "starting", "running", "succeeded", "stopped"]

# The writer of a scenario's events and of clients' requests. What it deletes was withdrawn, and not lost.
_USER = "operator"


@dataclass(slots=True, eq=False)
class Work:
    name: str
    team: str
    created: float
    # Its pods have a run time. Other work is done for as long as it runs.
    finite: bool
    # Since when it has been waiting, or None while it runs whole and after it has ended.
    since: float | None
    is_job: bool = False
    members: list["Member"] = field(default_factory=list)
    # The names of all its pods, with those that were replaced.
    pods: list[str] = field(default_factory=list)
    # For each pod set that runs in turns, all of its pods. Those whose turn has not come are no members yet.
    turns: tuple[tuple[str, ...], ...] = ()
    # Empty for as long as it may still run.
    outcome: Outcome = ""
    # For a Job that is lost, why it was stopped for good.
    failure: str = ""
    # When it finished or was deleted. Refused and lost work never ends, and so waits for good.
    ended: float | None = None
    # The stretches of waiting that are over.
    waits: list[tuple[float, float]] = field(default_factory=list)
    running: int = 0
    succeeded: int = 0
    # Whether one of its pods was stopped after it had begun to run.
    interrupted: bool = False

    @property
    def waited(self) -> float:
        return sum(end - start for start, end in self.waits)

    @property
    def runs_whole(self) -> bool:
        return self.running > 0 and self.running + self.succeeded == len(self.members)


@dataclass(slots=True, eq=False)
class Member:
    """One of a piece of work's pods, through all of its replacements."""

    work: Work
    # The latest of them.
    row: PodResult
    # Whether a controller replaces it when it is lost.
    replaced: bool
    phase: Phase = "placing"
    since: float = 0.0
    # Its Pod objects that are on a real node.
    bound: dict[PodCopy, None] = field(default_factory=dict)


class WorkObserver:
    def phase_changed(self, member: Member, at: float) -> None:
        """It has a new phase, or a new pod."""

    def work_decided(self, work: Work, at: float) -> None:
        """It finished, or was deleted, refused or lost."""


class WorkTable:
    """Give each record to the replay and to `jobs` first."""

    def __init__(self, replay: Replay, jobs: JobTable) -> None:
        self._replay, self._jobs = replay, jobs
        self.listeners: list[WorkObserver] = []
        # By name, in the order of submission.
        self.all: dict[str, Work] = {}
        # The work that may still finish, or that runs for good and is not running now.
        self.open: dict[Work, None] = {}
        # When some work last left `open`.
        self.changed_at = 0.0
        # By the name of its latest pod.
        self._members: dict[str, Member] = {}

    def on_job_submitted(self, record: log.JobSubmitted) -> None:
        self.all[record.job] = Work(
            record.job, "", record.at, record.finishes, record.at, is_job=True, turns=record.turns
        )

    def on_submitted(self, record: log.Submitted) -> None:
        row = self._replay.rows[record.pod]
        if (member := self._members.pop(record.replaces, None)) is not None and not member.work.outcome:
            member.row, work = row, member.work
        else:
            if not record.job:
                finite = record.template.spec.run_for is not None
                self.all[record.pod] = Work(record.pod, "", record.at, finite, record.at)
            work = self.all[record.job or record.pod]
            work.team = work.team or team_of(row.namespace, record.queue)
            work.members.append(member := Member(work, row, record.retried))
        self._members[record.pod] = member
        work.pods.append(record.pod)
        row.work, row.team = work.name, work.team
        self._enter(member, "placing", record.at)

    def on_refused(self, record: log.Refused) -> None:
        rows = self._replay.rows_of_job(record.cluster, record.name) if record.kind == "Job" else ()
        for name in [row.name for row in rows] or [record.name]:
            if (member := self._members.get(name)) is not None and member.row.refused is not None:
                self._decide(member.work, "refused", record.at)
                self._review(member, record.at)

    def on_job_written(self, record: log.JobWritten) -> None:
        if (record.complete or record.gone) and self._replay.rows_of_job(record.cluster, record.job):
            self._decide(self.all[record.job], "finished" if record.complete else "deleted", record.at)
        elif record.failed:
            self._fail(record.cluster, record.job, DEADLINE_EXCEEDED, record.at)

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if failure := deactivation(record):
            self._fail(record.cluster, record.job, failure, record.at)

    def on_pod_written(self, record: log.PodWritten) -> None:
        if (member := self._members.get(record.pod)) is None or (work := member.work).ended is not None:
            return
        copy = self._replay.copies.get((record.cluster, record.name))
        if copy is not None and copy.node and copy.role != "proxy":
            member.bound[copy] = None
        elif copy is not None and copy.role == "instance" and record.verb == "create" and member.phase == "succeeded":
            # Its job is run once more from the start, as after an eviction.
            member.bound.clear()
            self._enter(member, "stopped", record.at)
        row = member.row
        if (self._jobs.rows[work.name].finished if work.is_job else row.finished) is not None:
            self._decide(work, "finished", record.at)
            return
        if row.deleted is not None and row.finished is None and not member.replaced:
            self._decide(work, "deleted" if record.by == _USER else "lost", record.at)
        self._review(member, record.at)

    def finish(self, end: float, *, stuck: bool) -> None:
        """End every wait, and put the results into the rows. `stuck` says that what is left could not progress."""
        for work in self.all.values():
            if not work.outcome:
                work.outcome = "started" if work not in self.open else "stuck" if stuck else "cut"
            self._stop_waiting(work, end)
            waited = work.waited
            for row in (self._replay.rows[pod] for pod in work.pods):
                row.waited, row.outcome = waited, work.outcome
            if work.is_job:
                job = self._jobs.rows[work.name]
                job.waited, job.outcome, job.failure = waited, work.outcome, work.failure

    def _fail(self, cluster: str, job: str, failure: str, at: float) -> None:
        if self._replay.rows_of_job(cluster, job) and not (work := self.all[job]).outcome:
            work.failure = failure
            self._decide(work, "lost", at)
            for member in work.members:
                self._review(member, at)

    def _review(self, member: Member, at: float) -> None:
        if member.work.ended is None and (phase := _phase_of(member)) != member.phase:
            self._enter(member, phase, at)

    def _enter(self, member: Member, phase: Phase, at: float) -> None:
        work, before = member.work, member.phase
        member.phase, member.since = phase, at
        work.running += (phase == "running") - (before == "running")
        work.succeeded += (phase == "succeeded") - (before == "succeeded")
        work.interrupted |= before == "running" and phase != "succeeded"
        if runs_whole := work.runs_whole:
            self._stop_waiting(work, at)
        elif work.since is None and work.ended is None:
            work.since = at
        if not work.outcome and (work.finite or not runs_whole):
            self.open[work] = None
        else:
            self._close(work, at)
        for listener in self.listeners:
            listener.phase_changed(member, at)

    def _decide(self, work: Work, outcome: Outcome, at: float) -> None:
        if work.failure and outcome == "finished":
            # Its last pod succeeded before it could be stopped.
            work.failure = ""
        elif work.outcome:
            return
        # Work that runs for good is meant to be deleted some day.
        work.outcome = "started" if outcome == "deleted" and not work.finite and work.runs_whole else outcome
        if outcome in ("finished", "deleted"):
            self._stop_waiting(work, at)
            work.ended = at
            for member in work.members:
                member.bound.clear()
        self._close(work, at)
        for listener in self.listeners:
            listener.work_decided(work, at)

    def _close(self, work: Work, at: float) -> None:
        if work in self.open:
            del self.open[work]
            self.changed_at = at

    @staticmethod
    def _stop_waiting(work: Work, at: float) -> None:
        if work.since is not None:
            work.waits.append((work.since, max(at, work.since)))
            work.since = None


def _phase_of(member: Member) -> Phase:
    row = member.row
    if row.waiting:
        return "placing"
    phases = []
    for copy in list(member.bound):
        phase = copy.written.phase
        # A job that succeeded keeps that, though its pods are deleted.
        if copy.deleted and phase != "Succeeded":
            del member.bound[copy]
        elif copy.pod == row.name and (copy.role != "delegate" or copy.cluster == row.cluster):
            phases.append(phase)
    if row.deleted is not None and row.finished is None:
        return "stopped"
    if "Running" in phases:
        return "running"
    if "Succeeded" in phases:
        return "succeeded"
    return "starting" if phases else "stopped"
