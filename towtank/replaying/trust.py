"""Whether the model can be trusted on this cluster. It must pass each of five tests, and any of them can fail."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

from towtank.analysis.comparison.sides import Side
from towtank.analysis.figures import OPEN_ENDED
from towtank.importing.history import History, ObservedJob
from towtank.replaying.waits import ALL, Measure, time_text
from towtank.terminal import counted, some

# The share by which the mean wait may be off, over all jobs and for a team. Two runs of a real cluster differ so much.
_OFF_IN_ALL, _OFF_IN_TEAM = 0.15, 0.25
# A dump has whole seconds, and does not show how busy the control plane was.
_LEAST_IN_ALL, _LEAST_IN_TEAM = 2.0, 15.0
# Where jobs wait for hours, a team that hardly waits may be off by this share of the mean over all jobs.
_OFF_BESIDE_ALL = 0.05
# Teams with fewer jobs are judged together, since one job that wins or loses a race decides their mean.
_FEW_JOBS = 5
# The jobs' own errors may add up to this share of all waiting. Unlike those of a mean, they cannot cancel.
# In a short recorded history, a few jobs that start in another order make a third.
_OFF_JOB_BY_JOB = 0.5
_MOST_MISSES = 10


class Test(NamedTuple):
    rule: str
    found: str
    passed: bool


class Miss(NamedTuple):
    job: ObservedJob
    # These are the least, the median and the most of its replayed waits.
    low: float
    middle: float
    high: float
    # Most plays leave it undone, though the cluster started it.
    undone: bool

    @property
    def error(self) -> float:
        """How far its observed wait lies outside those of the seeds."""
        return max(0.0, self.low - self.job.waited, self.job.waited - self.high)

    @property
    def never_starts(self) -> bool:
        """It waited until it or the history ended, in the cluster and in every play. Its waits agree by definition."""
        job = self.job
        return job.started is None and job.outcome != "finished" and abs(self.low - job.waited) <= _LEAST_IN_ALL


@dataclass(frozen=True)
class Trust:
    tests: Sequence[Test]
    # For each team: "agrees", "misses", or "few jobs" for one that is off, but agrees when judged with its like.
    teams: dict[str, str]
    # Every job, the worst first.
    jobs: Sequence[Miss]
    # Hardly any job waited, so the history did not put the model of a full cluster to the test.
    idle: bool

    @property
    def trusted(self) -> bool:
        return all(test.passed for test in self.tests)

    @property
    def misses(self) -> list[Miss]:
        return [job for job in self.jobs[:_MOST_MISSES] if job.undone or job.error > _LEAST_IN_ALL]

    @property
    def verdict(self) -> str:
        if not self.trusted:
            return "Not trusted: the model does not explain this history, so do not rely on what it predicts here."
        caveat = " But hardly any job waited, so this says little about a fuller cluster." * self.idle
        return f"Trusted: the model reproduces the waits of this history.{caveat}"


def judge(history: History, measure: Measure, replayed: Side) -> Trust:
    jobs = sorted((_miss(job, replayed) for job in history.jobs), key=lambda miss: (not miss.undone, -miss.error))
    # One job that has waited for a week on both sides would otherwise widen every bound until nothing could fail.
    telling = [miss for miss in jobs if not miss.never_starts]
    names = {miss.job.name for miss in telling}
    teams = {team: [name for name in each if name in names] for team, each in measure.teams.items()}
    observed, by_seed = _means(measure, replayed, teams.pop(ALL))
    team_test, marks = _each_team(measure, replayed, teams, max(_LEAST_IN_TEAM, _OFF_BESIDE_ALL * observed))
    whole = _all_jobs(observed, by_seed, left_out=len(jobs) - len(telling))
    tests = [_possible(history), _all_done(jobs), whole, team_test, _job_by_job(telling, observed)]
    waited = sum(miss.job.waited > _LEAST_IN_TEAM for miss in telling)
    return Trust(tests, marks, jobs, idle=waited < min(_FEW_JOBS, len(jobs) / _FEW_JOBS))


def _possible(history: History) -> Test:
    rule = "The dump's quotas and queues allow every admission that it shows"
    if not history.impossible:
        return Test(rule, "they do", passed=True)
    more = f" (and {len(history.impossible) - 1:,} more)" if history.impossible[1:] else ""
    return Test(rule, history.impossible[0].rstrip(".") + more, passed=False)


def _all_done(jobs: Sequence[Miss]) -> Test:
    undone = [miss.job.real_name for miss in jobs if miss.undone]
    found = f"it leaves {counted(len(undone), 'job')} undone: {some(undone)}" if undone else "it does"
    return Test("The replay runs every job that the cluster ran", found, not undone)


def _all_jobs(observed: float, by_seed: Sequence[float], left_out: int) -> Test:
    rule = f"The mean wait is within {_OFF_IN_ALL:.0%} or {_LEAST_IN_ALL:g} s"
    off = fmean(by_seed) - observed
    without = f", without the {counted(left_out, 'job')} that started on neither side" * bool(left_out)
    return Test(
        rule, _against(observed, fmean(by_seed)) + without, abs(off) <= max(_LEAST_IN_ALL, _OFF_IN_ALL * observed)
    )


def _each_team(
    measure: Measure, replayed: Side, jobs: dict[str, list[str]], least: float
) -> tuple[Test, dict[str, str]]:
    def off(names: Sequence[str]) -> str:
        observed, by_seed = _means(measure, replayed, names)
        is_near = abs(fmean(by_seed) - observed) <= max(least, _OFF_IN_TEAM * observed)
        return "" if is_near or min(by_seed) <= observed <= max(by_seed) else _against(observed, fmean(by_seed))

    errors = {team: off(names) for team, names in jobs.items()}
    small = {team: names for team in errors if 0 < len(names := jobs[team]) < _FEW_JOBS}
    failures = [f"{team} {error}" for team, error in errors.items() if error and team not in small]
    pooled = off([name for names in small.values() for name in names]) if small else ""
    if pooled:
        failures.append(f"{some(list(small))}{' together' * (len(small) > 1)} {pooled}")
    teams = {
        team: "agrees" if not error else "few jobs" if team in small and not pooled else "misses"
        for team, error in errors.items()
    }
    rule = f"Each team's is within {_OFF_IN_TEAM:.0%}, {time_text(least)} or the range of the seeds"
    if len(small) > 1:
        rule += f", where teams of under {_FEW_JOBS} jobs count as one"
    more = f"; and {len(failures) - 3:,} more" if failures[3:] else ""
    return Test(rule, "; ".join(failures[:3]) + more or "it is", not failures), teams


def _job_by_job(jobs: Sequence[Miss], observed: float) -> Test:
    error = fmean([miss.error for miss in jobs] or [0.0])
    rule = f"Job by job, the mean error is within {_OFF_JOB_BY_JOB:.0%} of the mean wait or {_LEAST_IN_ALL:g} s"
    found = time_text(error) + (f" ({error / observed:.0%})" if observed >= 1 else "")
    return Test(rule, found, error <= max(_LEAST_IN_ALL, _OFF_JOB_BY_JOB * observed))


def _means(measure: Measure, replayed: Side, names: Sequence[str]) -> tuple[float, list[float]]:
    """The observed mean wait of these jobs, and that on each seed."""
    if not names:
        return 0.0, [0.0]
    by_seed = [
        fmean((row.waited or 0.0) if (row := run.pods.get(name)) else 0.0 for name in names) for run in replayed.runs
    ]
    return fmean(measure.jobs[name].waited for name in names), by_seed


def _against(observed: float, replayed: float) -> str:
    share = f" ({(replayed - observed) / observed:+z.0%})" if observed >= 1 else ""
    return f"{time_text(replayed)} against {time_text(observed)}{share}"


def _miss(job: ObservedJob, replayed: Side) -> Miss:
    rows = [run.pods.get(job.name) for run in replayed.runs]
    waits = [(row.waited or 0.0) if row else 0.0 for row in rows]
    left = sum(row is None or row.outcome in OPEN_ENDED for row in rows)
    has_run = job.started is not None or job.outcome == "finished"
    return Miss(job, min(waits), median(waits), max(waits), undone=has_run and 2 * left >= len(rows))
