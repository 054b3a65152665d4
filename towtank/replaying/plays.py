"""Plays scenarios on seeds, and times each job as a dump does.

A dump shows when a job was created, when its last run started, and how long its earlier runs were admitted. It does
not show the rest of a run's wait, such as the time until the cluster shows the finish. So a play keeps those same
times, and its waits can be set beside the observed ones.
"""

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from towtank.analysis.causes.kinds import FINISHING
from towtank.analysis.pods import Outcome, PodTable
from towtank.analysis.work import Member, Work, WorkObserver
from towtank.clusters.fleet import log
from towtank.errors import RunError
from towtank.running.batch import needs_ray, start_workers
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.terminal import counted

# Ray takes seconds to start, so it is used only if the plays that are left would take longer than this. The time
# is that of the processor, since more workers are of no use on a machine that is slow for being busy.
_WORTH_RAY = 20.0
_KEPT_OF_SUMMARY = ("seed", "modelSeconds", "ending", "teams", "warnings")

# It is told what share of the time of all plays has passed, if that can be known, and how far they are in words.
Progress = Callable[[float | None, str], object]


@dataclass(slots=True)
class Stint:
    """One admission of a job. A time is infinite if it never came."""

    admitted: float
    started: float = math.inf
    # A Job's status shows the start up to a second late, and a dump has that time.
    ready: float = math.inf
    evicted: float = math.inf


@dataclass(slots=True)
class PlayedJob:
    team: str = ""
    created: float = 0.0
    outcome: Outcome = ""
    # This is its wait as a run's results count it: all the time in which it was not running whole.
    whole_wait: float = 0.0
    # When it finished, or was deleted, refused or lost.
    decided: float = math.inf
    stints: list[Stint] = field(default_factory=list)
    # A queue took charge of it.
    queued: bool = False

    @property
    def evictions(self) -> int:
        return sum(stint.evicted < self.decided for stint in self.stints)

    def waited(self, until: float) -> float:
        """What a dump that was taken at that time would show."""
        until, ran = min(until, self.decided), 0.0
        for stint in self.stints:
            if stint.evicted >= until:
                until = min(until, stint.ready if stint.ready < math.inf else stint.started)
                break
            ran += stint.evicted - max(stint.admitted, self.created)
        return max(0.0, until - self.created - ran)


@dataclass(frozen=True)
class Play:
    # This is a part of the run's summary.
    summary: dict[str, Any]
    jobs: Mapping[str, PlayedJob]
    # By team, the ticks that it waited for each cause, which is given by its title and its detail.
    causes: Mapping[str, Counter[tuple[str, str]]]


class _Stopwatch(WorkObserver):
    def __init__(self, pods: PodTable) -> None:
        self._pods = pods
        self.jobs: dict[str, PlayedJob] = {}
        # A Job that was admitted in part has started when this many of its pods run.
        self._sizes: dict[str, int] = {}

    def on_job_written(self, record: log.JobWritten) -> None:
        if not record.size or record.suspended:
            return
        self._sizes[record.job], stints = record.size, self._job(record.job).stints
        if stints and stints[-1].started < math.inf and record.ready + record.succeeded >= record.size:
            stints[-1].ready = min(stints[-1].ready, record.at)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        row = self._pods.rows.get(record.pod)
        name = record.job or (row.work if row else record.pod)
        is_copy = record.origin or (not record.job and row is not None and row.source != record.cluster)
        if is_copy or record.finished or record.gone:
            return
        self._job(name).queued = True
        stints = self._job(name).stints
        is_admitted = bool(stints) and stints[-1].evicted == math.inf
        if record.admitted and not is_admitted:
            stints.append(Stint(record.at))
        elif is_admitted and not record.admitted:
            stints[-1].evicted = record.at

    def phase_changed(self, member: Member, at: float) -> None:
        work = member.work
        if not work.is_job and not self._job(work.name).queued:
            # Of a pod that joins no queue, a dump shows when it was scheduled.
            started = member.row.scheduled
        else:
            size = min(len(work.members), self._sizes.get(work.name, len(work.members)))
            started = at if member.phase == "running" and work.running + work.succeeded >= size else None
        if started is None:
            return
        stints = self._job(work.name).stints
        if not stints or stints[-1].evicted < math.inf:
            stints.append(Stint(started))
        stints[-1].started = min(stints[-1].started, started)

    def work_decided(self, work: Work, at: float) -> None:
        self._job(work.name).decided = at

    def finish(self, work: Work) -> PlayedJob:
        job = self._job(work.name)
        job.team, job.created, job.outcome, job.whole_wait = work.team, work.created, work.outcome, work.waited
        return job

    def _job(self, name: str) -> PlayedJob:
        return self.jobs.get(name) or self.jobs.setdefault(name, PlayedJob())


def play(scenario: Scenario, after_step: Callable[[Session], object] | None = None) -> Play:
    """Raises InputError and RunError."""
    session = Session(plan(scenario))
    attribution, stopwatch = session.recorder.attribution, _Stopwatch(session.recorder.pods)
    session.recorder.observers.add(stopwatch)
    attribution.work.listeners.append(stopwatch)
    try:
        summary = complete(session, after_step).summary
    except RunError as error:
        raise RunError(f"{scenario.name}, seed {scenario.seed}: {error}") from None
    causes: dict[str, Counter[tuple[str, str]]] = {}
    for team, lengths in attribution.ranking.by_team.items():
        causes[team] = Counter()
        for cause, length in lengths.items():
            if cause != FINISHING:
                causes[team][attribution.causes.kind_of(cause).title, cause.detail] += length
    jobs = {name: stopwatch.finish(work) for name, work in attribution.work.all.items()}
    for entry in scenario.workload:
        if entry.running is not None and entry.name in jobs:
            # It was ready before time zero, though the model's controllers have to see that again.
            for stint in jobs[entry.name].stints[:1]:
                stint.admitted = stint.ready = 0.0
    return Play({key: summary[key] for key in _KEPT_OF_SUMMARY}, jobs, causes)


def play_all(
    scenarios: Sequence[Scenario], sides: int, progress: Progress, address: str | None, workers: int | None
) -> Generator[tuple[int, Play], None, None]:
    """Gives each play with its index as it is ready. A play is the same wherever it is made.

    The scenarios go through so many `sides` in turn. The plays of one side take about as long as each other.
    """
    total, done = len(scenarios), 0
    # How long each side's first play took. A change may make a play many times as long.
    lengths: list[float] = []

    def report(session: Session) -> None:
        part, share = session.recorder.share_done(session.now), None
        if len(lengths) == sides:
            seeds, side = divmod(done, sides)
            share = (seeds + (sum(lengths[:side]) + part * lengths[side]) / (sum(lengths) or 1)) * sides / total
        progress(share, f"play {done + 1:,} of {total:,} at {part:.0%}")

    progress(None, _count(0, total))
    by_itself = address is None and workers is None
    on_ray, began = not by_itself and needs_ray(address, workers), time.process_time()
    while done < total and not on_ray:
        start = time.process_time()
        result = play(scenarios[done], report)
        if done < sides:
            lengths.append(time.process_time() - start)
        yield done, result
        done += 1
        left = total - done
        is_long = left > 1 and left * (time.process_time() - began) / done > _WORTH_RAY
        on_ray = by_itself and is_long and (os.cpu_count() or 1) > 1
    if done < total:
        yield from _play_on_ray(scenarios, done, progress, address, workers)


def _play_on_ray(
    scenarios: Sequence[Scenario], first: int, progress: Progress, address: str | None, workers: int | None
) -> Generator[tuple[int, Play], None, None]:
    total = len(scenarios)
    progress(None, f"{_count(first, total)}, starting Ray")
    with start_workers(address, workers) as pool, closing(pool.map(play, scenarios[first:])) as results:
        progress(None, _count(first, total))
        began, first_took = time.monotonic(), math.inf
        for done, (index, result) in enumerate(results, first + 1):
            # Workers say nothing until a play ends, and many end together. The pace shows only from their second round.
            taken = time.monotonic() - began
            first_took = min(first_took, taken)
            yield first + index, result
            progress(done / total if taken >= 2 * first_took else None, _count(done, total))


def _count(done: int, total: int) -> str:
    return f"{done:,} of {counted(total, 'play')} done"
