"""The run times that a history does not know, drawn from those that it does.

The jobs that have finished are a biased sample, since long ones are the likeliest to be running still. Kaplan and
Meier's estimate corrects that: a job that has not ended counts among those that lasted, for as long as it has run.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate

from towtank.importing.history import ObservedJob
from towtank.manifests.fields import Json
from towtank.manifests.values import LONGEST, format_duration

_STEPS = 20
# A team speaks for itself if this many of its jobs are known to have ended later than the time in question.
_ENOUGH = 5
# If no job has ever run, a job takes this long on average. A short guess would make any queue look fast.
_WITHOUT_EVIDENCE = 3600.0
# A time between two whole seconds is off by up to one either way, and most often by little. An even draw within this
# much varies as widely.
_DOUBT = math.sqrt(0.5)
# Such errors need not average out: jobs that start in step lose the same fraction, and a slower control plane delays
# them all. So each seed also moves all run times together, by up to the second that a dump cannot resolve.
_DRIFT = 1.0


class _Survival:
    """Of some jobs, the share that lasts longer than each of their times."""

    def __init__(self, times: Iterable[tuple[float, bool]]) -> None:
        """With each time comes whether the job was still running then."""
        ordered = sorted(times)
        self._times = [time for time, _ in ordered]
        self._totals = [0.0, *accumulate(self._times)]
        self._ends: list[float] = []
        self._shares = [1.0]
        for index, (time, goes_on) in enumerate(ordered):
            if not goes_on:
                # The job in question is one more that may outlast the rest, so the share never falls to zero.
                at_risk = len(ordered) - index + 1
                self._ends.append(time)
                self._shares.append(self._shares[-1] * (1 - 1 / at_risk))

    def ends_after(self, lasted: float) -> int:
        return len(self._ends) - bisect_left(self._ends, lasted)

    def quantile(self, share: float, lasted: float) -> float:
        first = bisect_left(self._ends, lasted)
        level = self._shares[first] * (1 - share)
        if level > self._shares[-1]:
            return self._ends[bisect_left(self._shares, -level, lo=first + 1, key=lambda each: -each) - 1]
        return max([lasted, *self._times[-1:]]) + self._mean_rest(lasted) * math.log(self._shares[-1] / level)

    def _mean_rest(self, lasted: float) -> float:
        """Beyond all that is known, jobs end at the rate seen so far. If none has, a job runs as long again."""
        first = bisect_left(self._times, lasted)
        ran = self._totals[-1] - self._totals[first] - lasted * (len(self._times) - first)
        ends = self.ends_after(lasted)
        return max(ran / ends if ends else max(ran, lasted) or _WITHOUT_EVIDENCE, 1.0)


class RunTimes:
    def __init__(self, jobs: Iterable[ObservedJob]) -> None:
        by_team: dict[str, list[tuple[float, bool]]] = defaultdict(list)
        for job in jobs:
            has_ended = job.started is not None and job.ended is not None
            if not job.serves and (has_ended or job.lasted):
                by_team[job.team].append((job.lasted, not has_ended))
        self._teams = {team: _Survival(times) for team, times in by_team.items()}
        self._all = _Survival(each for times in by_team.values() for each in times)

    @property
    def is_guess(self) -> bool:
        """Whether too few jobs have ended to tell."""
        return self._all.ends_after(0.0) < _ENOUGH

    def of(self, team: str, lasted: float = 0.0) -> list[float]:
        """The whole run time of a job that has `lasted` so long, at even steps of probability from 0 to 1."""
        own = self._teams.get(team)
        survival = own if own and own.ends_after(lasted) >= _ENOUGH else self._all
        # An exponential tail keeps its mean if the last step ends where e**-2 of that step is left.
        shares = [*(step / _STEPS for step in range(_STEPS)), 1 - math.exp(-2) / _STEPS]
        times = [min(survival.quantile(share, lasted), LONGEST) for share in shares]
        # A job that has run for a while may end at any moment.
        return [lasted or times[0], *times[1:]]


def as_quantiles(times: Sequence[float]) -> Json:
    """A scenario's `runFor`."""
    return {"distribution": "quantiles", "values": [_text(time, 1) for time in times]}


def around(seconds: float, turns: int = 1) -> Json:
    """A scenario's `runFor`, for one of the equal `turns` in a time that was measured in whole seconds."""
    doubt, drift = (min(each / turns, max(seconds, 0.0) / 2) for each in (_DOUBT, _DRIFT))
    least, most = _text(seconds - doubt, 3), _text(seconds + doubt, 3)
    return {"distribution": "uniform", "min": least, "max": most, "drift": _text(drift, 3)}


def _text(seconds: float, digits: int) -> str:
    return format_duration(round(min(max(seconds, 0.0), LONGEST), digits))
