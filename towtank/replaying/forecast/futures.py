"""Plays the cluster on from the dump's end, each time with other run times and other arrivals.

A future's arrivals are a stretch of the history's own, so they keep its bursts and its mix. A history cannot vouch for
its load for ever, and an overload that never ended would starve large jobs in every future. So the arrivals go on for
up to the history's own length. That makes little difference where the history is much longer than a wait.

Effort is counted in records and not in seconds, so that a forecast is the same on every machine.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from statistics import NormalDist, fmean

from towtank.clusters.fleet import log
from towtank.clusters.fleet.engine import VirtualEngine
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.controllers.workload import Arrival
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.importing.history import History
from towtank.manifests.values import LONGEST
from towtank.running.ending import patience
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.scenario.pod import Distribution
from towtank.scenario.workload import Pods

# With nine, the earliest and the latest start are the 10th and the 90th percentile.
FEWEST, _MOST = 9, 99
# All futures together get this much effort, or so much for each job of a longer history, whose replay is slow anyway.
_LEAST_EFFORT, _EFFORT_PER_JOB, _MOST_EFFORT = 12_000, 50, 300_000
# One future is cut off after this much, and planning one of its jobs counts for so many records.
_LONGEST_PLAY, _PLANNING, _SILENT_STEP = 20_000, 2, 20
# Each job may cause this many records just by being there, which do not count towards the cut.
_SETTLING = 2
# Most futures need few arrivals. One that runs out of them is played again with more.
_FEW_ARRIVALS, _MOST_ARRIVALS = 125, 2000
# A job that is admitted and evicted this often, while nothing else happens, will never run.
_MOST_TRIES = 3
_HOUR, _DAY, _WEEK = 3600.0, 86400.0, 7 * 86400.0


@dataclass
class Future:
    # Work arrives until then.
    calm_at: float
    starts: dict[str, float] = field(default_factory=dict)
    # It was played this far. That is for ever if it came to a standstill.
    until: float = 0.0
    # For each job that has one, the first reason for which a scheduler or an API server turned it away, and when.
    refusals: dict[str, tuple[float, str]] = field(default_factory=dict)


class Arrivals:
    def __init__(self, history: History, past: Scenario) -> None:
        # A job that was withdrawn before it started took nothing from the others.
        withdrawn = {job.name for job in history.jobs if job.ended is not None and job.started is None}
        # Before the oldest job that has ended, a dump shows only the few that got stuck or run very long.
        begin = max(min((job.created for job in history.jobs if job.ended is not None), default=0.0), 0.0)
        # The first second was chosen for having a job in it, so it says nothing of how often they come.
        came = {job.name for job in history.jobs if job.created > begin} - withdrawn
        entries = (each for each in past.workload if each.name in came and each.age is None and not each.running)
        self._entries = sorted(entries, key=lambda entry: entry.at)
        # A dump's last second belongs to it.
        self._end = history.length + 1
        self.length = self._end - begin

    def drawn(self, place: float, until: float) -> Iterator[Pods]:
        """Those that follow a place in the history, from 0 to 1. After its end comes its start."""
        period, start = self._period_and_start(place)
        entries = [entry for entry in self._entries if entry.at >= self._end - period]
        first = bisect_left(entries, start, key=lambda entry: entry.at)
        for number in count(first) if entries else ():
            laps, index = divmod(number, len(entries))
            if (at := entries[index].at + laps * period - start) >= until:
                return
            yield entries[index].model_copy(update={"name": f"later-arrival-{number}", "at": at})

    def _period_and_start(self, place: float) -> tuple[float, float]:
        """A history that is long enough keeps the time of day to within two hours, and then the day of the week."""
        cycle = next((each for each in (_WEEK, _DAY) if self.length >= 3 * each), None)
        if cycle is None:
            return self.length, self._end - (1 - place) * self.length
        cycles = self.length // cycle
        back, share = divmod(place * cycles, 1)
        period = cycles * cycle
        return period, self._end - period + (back * cycle + (share - 0.5) * 4 * _HOUR) % period


class Doubt:
    """A team's usual run time is itself an estimate. Its error hits all of a queue's jobs alike, and so adds up."""

    def __init__(self, history: History) -> None:
        self._team_of = {job.name: job.team for job in history.jobs}
        times: dict[str, list[float]] = {job.team: [] for job in history.jobs}
        for job in history.jobs:
            if job.run_time is not None:
                times[job.team].append(job.run_time)
        self._errors = {team: _relative_error(each) for team, each in times.items()}

    def applied(self, entries: Sequence[Pods], index: int) -> Iterator[Pods]:
        """In the future with this index, all that a team's jobs have left to run is stretched by one factor."""
        factors = {}
        for team, error in self._errors.items():
            share = (KeyedRandom("doubt").draw(team) + index * math.sqrt(3)) % 1
            factors[team] = math.exp(error * NormalDist().inv_cdf(min(max(share, 0.01), 0.99)))
        for entry in entries:
            drawn, factor = entry.run_for, factors.get(self._team_of.get(entry.name, ""))
            if factor is None or not isinstance(drawn, Distribution) or not drawn.values:
                yield entry
                continue
            past = drawn.values[0] if entry.running else 0.0
            values = [min(past + (value - past) * factor, LONGEST) for value in drawn.values]
            yield entry.model_copy(update={"run_for": drawn.model_copy(update={"values": values})})


def _relative_error(times: Sequence[float]) -> float:
    """The standard error of their mean, as a share of it. One more job is assumed, which is off by the whole mean."""
    mean = max(fmean(times), 1.0) if times else 1.0
    return math.sqrt(1 + sum((time / mean - 1) ** 2 for time in times)) / (len(times) + 1)


class _Watch:
    """Reads from the log when the awaited jobs start, and whether anything can still change."""

    def __init__(self, fleet: FleetSpec, awaited: Collection[str], future: Future) -> None:
        self._future, self._patience = future, patience(fleet)
        arrivals = [arrival for group in fleet.workload for arrival in group.arrivals]
        self.left = {arrival.name: arrival for arrival in arrivals if arrival.name in awaited}
        self._job_of = {pod: name for name, arrival in self.left.items() for pod in arrival.pod_names()}
        self._changed_at = max([0.0, *(each.at for each in arrivals), *(due for due, _ in fleet.timeline)])
        self._have_run: set[str] = set()
        # Each job has been evicted so often since a pod last succeeded.
        self._tries: Counter[str] = Counter()
        # These pods have a node and will finish. They are listed by cluster and name.
        self._finishing: set[tuple[str, str]] = set()

    @property
    def still_at(self) -> float:
        """If nothing has happened by then, nothing ever will."""
        return math.inf if self._finishing else self._changed_at + self._patience

    def take(self, record: log.Record) -> None:
        match record:
            case log.PodWritten():
                self._on_pod(record)
            case log.JobWritten() if not record.suspended and (record.complete or 0 < record.size <= record.ready):
                self._start(record.job, record.at)
            case log.WorkloadEvicted():
                self._tries[record.pod] += 1
                if self._tries[record.pod] <= _MOST_TRIES:
                    self._changed_at = max(self._changed_at, record.requeue_at or record.at)
            case log.CycleEnded() | log.Refused() if record.message:
                if (job := self._job_of.get(record.pod, record.name)) in self.left:
                    self._future.refusals.setdefault(job, (record.at, record.message))

    def _on_pod(self, record: log.PodWritten) -> None:
        key = record.cluster, record.name
        if record.gone or record.phase in ("Succeeded", "Failed"):
            self._finishing.discard(key)
            if record.phase == "Succeeded":
                self._changed_at = max(self._changed_at, record.at)
                self._tries.clear()
        elif record.node and record.template is not None and record.template.spec.run_for is not None:
            self._finishing.add(key)
        arrival = self.left.get(self._job_of.get(record.pod, ""))
        if arrival is not None and record.phase == "Running" and not _is_job(arrival):
            self._have_run.add(record.pod)
            if self._have_run.issuperset(arrival.pod_names()):
                self._start(arrival.name, record.at)

    def _start(self, name: str, at: float) -> None:
        if self.left.pop(name, None) is not None:
            self._future.starts[name] = max(at, 0.0)


def _is_job(arrival: Arrival) -> bool:
    return arrival.gang is not None and not arrival.gang.group_label


class Futures:
    def __init__(self, history: History, past: Scenario, present: Scenario, awaited: Collection[str]) -> None:
        self._present, self._awaited = present, awaited
        self._arrivals, self._doubt = Arrivals(history, past), Doubt(history)
        self._budget = min(max(_LEAST_EFFORT, _EFFORT_PER_JOB * len(history.jobs)), _MOST_EFFORT)
        self._effort, self._enough_arrivals = 0, _FEW_ARRIVALS

    def play_all(self, progress: Callable[[float], object]) -> list[Future]:
        futures: list[Future] = []
        while (done := min(len(futures) / FEWEST, max(self._effort / self._budget, len(futures) / _MOST))) < 1:
            progress(done)
            futures.append(self._future(len(futures)))
        return futures

    def _future(self, index: int) -> Future:
        # Multiples of an irrational number lie evenly between 0 and 1, however many of them are taken.
        place, share = ((0.5 + index * step) % 1 for step in (math.sqrt(2), (math.sqrt(5) - 1) / 2))
        calm_at = share * self._arrivals.length
        while True:
            later = list(islice(self._arrivals.drawn(place, calm_at), self._enough_arrivals + 1))
            limit = later.pop().at if len(later) > self._enough_arrivals else LONGEST
            future = self._play(index, later, Future(calm_at), limit)
            if future.until != limit or limit == LONGEST or self._enough_arrivals >= _MOST_ARRIVALS:
                return future
            self._enough_arrivals *= 4

    def _play(self, index: int, later: Sequence[Pods], future: Future, limit: float) -> Future:
        seed, entries = self._present.seed + index, [*self._doubt.applied(self._present.workload, index), *later]
        fleet = plan(self._present.model_copy(update={"seed": seed, "workload": entries})).fleet_in_use
        watch, engine, effort = _Watch(fleet, self._awaited, future), VirtualEngine(fleet), -_SETTLING * len(entries)
        try:
            while watch.left and engine.now < min(limit, watch.still_at) and effort < _LONGEST_PLAY:
                records = engine.advance(min(limit, watch.still_at))
                for record in records:
                    watch.take(record)
                # A step without records may have gone through many heartbeats.
                spent = len(records) or _SILENT_STEP
                self._effort += spent
                # What the cluster holds at the start may be any amount.
                effort += spent if engine.now > 0 else 0
        finally:
            engine.finish()
        self._effort += _PLANNING * len(entries)
        future.until = math.inf if engine.now >= watch.still_at and limit == LONGEST else engine.now
        return future
