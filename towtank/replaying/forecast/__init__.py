"""For each job that waits in a dump, or is given under --apply: why it waits, and when it should start."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from towtank.clusters.sim.errors import EngineError
from towtank.clusters.sim.scope import ComponentError
from towtank.errors import RunError
from towtank.importing.history import History, ObservedJob, Replayable
from towtank.importing.run_times import RunTimes
from towtank.replaying.forecast.futures import Future, Futures
from towtank.replaying.forecast.obstacles import Holder, Obstacle, find_obstacles
from towtank.running.session import rare_collections
from towtank.scenario.model import Scenario
from towtank.scenario.values import numbered
from towtank.terminal import counted, some

_MOST_HOLDERS = 5
# A refusal that comes this soon is owed to the cluster as it was dumped.
_AT_ONCE = 5.0


@dataclass(frozen=True)
class Pending:
    name: str
    namespace: str
    team: str
    waited: float
    # It was given under --apply.
    submitted: bool
    code: str
    reason: str
    # These are the largest of `holder_count` jobs that hold what it needs.
    holders: Sequence[Holder]
    holder_count: int
    # These are whole seconds after the dump's end. One is infinite if the job had not started by `horizon`.
    p10: float
    p50: float
    p90: float
    horizon: float

    @property
    def never(self) -> bool:
        return self.p10 == self.horizon == math.inf

    @property
    def held_by(self) -> str:
        return some([f"{each.name} ({each.holds})" for each in self.holders], self.holder_count)

    @property
    def when(self) -> str:
        if self.never:
            return "never"
        late = "perhaps never" if self.horizon == math.inf else f"not within {_span(self.horizon)}"
        if self.p50 == math.inf:
            return late if self.p10 == math.inf else f"{late} ({_span(self.p10)} at best)"
        rest = f"or {late}" if self.p90 == math.inf else f"to {_span(self.p90)}"
        return f"{_span(self.p50)} ({_span(self.p10)}{',' if self.p90 == math.inf else ''} {rest})"

    def to_data(self) -> dict[str, Any]:
        start = {"p10": self.p10, "p50": self.p50, "p90": self.p90}
        return {
            **{key: getattr(self, key) for key in ("name", "namespace", "team", "waited", "submitted", "code")},
            "reason": self.reason,
            "holders": [each._asdict() for each in self.holders],
            "start": {key: None if time == math.inf else time for key, time in start.items()},
            "never": self.never,
            "horizon": round(self.horizon) if self.horizon < self.p90 == math.inf else None,
        }


@dataclass(frozen=True)
class Forecast:
    # The jobs under --apply come first, and then the others in the order of their creation.
    pending: Sequence[Pending] = ()
    notes: Sequence[str] = ()

    def to_data(self) -> list[dict[str, Any]]:
        return [each.to_data() for each in self.pending]


def awaits_forecast(replayable: Replayable) -> bool:
    return bool(replayable.submitted) or any(job.outcome == "waiting" for job in replayable.history.jobs)


@rare_collections()
def forecast(replayable: Replayable, progress: Callable[[float], object] | None = None) -> Forecast:
    """`progress` is told what share is done. Raises InputError and RunError."""
    if not awaits_forecast(replayable):
        return Forecast()
    history, progress = replayable.history, progress or (lambda done: None)
    progress(0.0)
    waiting = [job for job in history.jobs if job.outcome == "waiting"]
    present = replayable.present_changed or replayable.present
    submitted = list(_submitted(replayable, present))
    jobs = [*submitted, *waiting]
    real_names = {job.name: job.real_name for job in (*history.jobs, *submitted)}
    try:
        obstacles = _backoffs(present, waiting) | find_obstacles(present, lambda name: real_names.get(name, name))
        awaited = {job.name for job in jobs if job.name not in obstacles or not obstacles[job.name].is_final}
        futures = []
        if awaited:
            past = replayable.changed or replayable.scenario
            futures = Futures(history, past, present, awaited).play_all(progress)
    except (ComponentError, EngineError) as error:
        raise RunError(f"the forecast failed: {error}") from error
    _add_start_up(history, waiting, futures)
    pending = [
        _pending(job, obstacles.get(job.name), futures if job.name in awaited else (), submitted=index < len(submitted))
        for index, job in enumerate(jobs)
    ]
    return Forecast(pending, list(_notes(replayable, futures)))


def _submitted(replayable: Replayable, present: Scenario) -> Iterator[ObservedJob]:
    names, now = set(replayable.submitted), replayable.history.length
    for entry in present.workload:
        for name in filter(names.__contains__, numbered(entry.name, entry.count)):
            team = entry.teams()[0]
            yield ObservedJob(name, name, team.partition("/")[0], team, now, 0.0, "waiting")


def _backoffs(present: Scenario, waiting: Sequence[ObservedJob]) -> dict[str, Obstacle]:
    """A job that waited in the dump comes after time zero only if it is being kept out of its queue."""
    due = {entry.name: entry.at for entry in present.workload if entry.at}
    words = "It was evicted, and a backoff keeps it out of its queue for another {}."
    return {job.name: Obstacle("backoff", words.format(_span(due[job.name]))) for job in waiting if job.name in due}


def _add_start_up(history: History, waiting: Sequence[ObservedJob], futures: Sequence[Future]) -> None:
    """The model takes a pod that has a node at time zero for ready. The history shows how much longer that may take."""
    gaps = sorted(
        job.started - job.admitted for job in history.jobs if job.started is not None and job.admitted is not None
    )
    for job in waiting:
        if job.admitted is None:
            continue
        so_far = history.length - job.admitted
        # If none has been as slow, it may take up to twice as long again.
        rests = [gap - so_far for gap in gaps[bisect_left(gaps, so_far) :]]
        for index, future in enumerate(futures):
            share = (index + 0.5) / len(futures)
            rest = rests[int(share * len(rests))] if rests else 2 * share * so_far
            if job.name in future.starts:
                future.starts[job.name] = max(future.starts[job.name], rest)


def _pending(job: ObservedJob, obstacle: Obstacle | None, futures: Sequence[Future], *, submitted: bool) -> Pending:
    horizon = min((each.until for each in futures if job.name not in each.starts), default=math.inf)
    # A start after the horizon cannot be ranked, since the future that ended there might have had an earlier one.
    starts = sorted(time if (time := each.starts.get(job.name, math.inf)) <= horizon else math.inf for each in futures)
    low, middle, high = (_quantile(starts, percent) for percent in (10, 50, 90))
    found = obstacle or _outside_queues(job, futures)
    reason = found.reason
    if obstacle and futures and all(job.name in each.refusals for each in futures):
        at, refusal = max(each.refusals[job.name] for each in futures)
        if at <= _AT_ONCE or low == horizon == math.inf:
            reason += f" Once it is let in, its pods will be turned away: {refusal.rstrip('.')}."
    return Pending(
        job.real_name,
        job.namespace,
        job.team,
        job.waited,
        submitted,
        found.code,
        reason,
        found.holders[:_MOST_HOLDERS],
        len(found.holders),
        p10=_whole(low, math.floor),
        p50=_whole(middle, round),
        p90=_whole(high, math.ceil),
        horizon=horizon,
    )


def _outside_queues(job: ObservedJob, futures: Sequence[Future]) -> Obstacle:
    """No queue holds this job back, so the first moments of the futures show what does."""
    where = "No queue holds it back" if job.admitted is None else "It has been admitted"
    at, refusal = futures[0].refusals.get(job.name, (math.inf, ""))
    if refusal and (at <= _AT_ONCE or job.name not in futures[0].starts):
        return Obstacle("turned-away", f"{where}, but the cluster turns it away: {refusal.rstrip('.')}.")
    if any(job.name in each.starts for each in futures):
        return Obstacle("starting", f"{where}, and its pods are not all ready yet.")
    said = f" The dump says: {job.message.rstrip('.')}." if job.message else ""
    return Obstacle("not-queued", f"It is suspended or gated, and no queue has taken it in.{said}")


def _quantile(ordered: Sequence[float], percent: int) -> float:
    """The real start is one more draw, and falls in each of the gaps around the others with the same chance."""
    if not ordered:
        return math.inf
    index, rest = divmod(percent * (len(ordered) + 1) - 100, 100)
    low = ordered[index]
    return low + (ordered[index + 1] - low) * rest / 100 if rest and low < math.inf else low


def _whole(time: float, rounded: Callable[[float], int]) -> float:
    return time if time == math.inf else rounded(time)


def _notes(replayable: Replayable, futures: Sequence[Future]) -> Iterator[str]:
    if any(edit.action not in ("submitted", "unchanged") for edit in replayable.edits):
        yield "The reasons and the starts are those with the change made at the dump's end."
    if not futures:
        return
    yield (
        f"A start is the median of {len(futures)} plays from the dump's end, with the range in which 8 of 10 should "
        "fall. Run times and later arrivals are drawn from the history."
    )
    if any(job.evictions for job in replayable.history.jobs):
        yield "It is the job's next start. Jobs have been evicted in this cluster, so it may have to start again."
    if RunTimes(replayable.history.jobs).is_guess:
        yield "Too few jobs have finished to tell how long the others will run, so the starts are rough guesses."
    after_calm = [[name for name, time in each.starts.items() if time > each.calm_at] for each in futures]
    relieved = set(after_calm[0]).intersection(*after_calm[1:])
    if relieved:
        yield (
            f"{counted(len(relieved), 'job')} started only after the arrivals had let up, which they do within "
            f"{_span(replayable.history.length)}. If work keeps coming as it has, expect a longer wait."
        )


def _span(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"
    return f"{seconds:.0f} s"
