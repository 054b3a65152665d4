"""What a run's page shows of jobs: their table, and each one's waits, runs and evictions.

Times in a job's history are milliseconds since its submission, which compress far better than times in the run.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from towtank.analysis.causes.account import Account, Charge
from towtank.analysis.causes.kinds import TICKS, Cause, ticks
from towtank.analysis.figures import OPEN_ENDED
from towtank.analysis.jobs import JobRun, JobTable
from towtank.analysis.replay.replay import Replay
from towtank.analysis.work import Work, WorkTable
from towtank.clusters.fleet import log
from towtank.report.packing import CauseIndex, Shelf, packed

# These columns of jobs.csv go to the page as they are.
_TEXTS = ("name", "namespace", "cluster_queue", "cluster", "outcome", "failure", "evictions", "runs")
_TIMES = ("created", "admitted", "started", "finished", "waited")
# A job keeps its longest stretches of waiting, and the page draws the others without their causes.
_STRETCHES, _HOLDERS = 60, 3
_MILLISECOND = TICKS // 1000


class _Eviction(NamedTuple):
    at: int
    cluster: str
    reason: str
    # The job or pod that took its place.
    by: str
    # If a scheduler took one pod's node, this is that pod. Otherwise a queue evicted the whole job.
    pod: str = ""


class _Stretch(msgspec.Struct, array_like=True, gc=False):
    start: int
    end: int
    cause: int
    target: str


class _Share(msgspec.Struct, array_like=True, gc=False):
    """What one cause cost the job. The target and the holders are those of the first wait that had it."""

    cause: int
    length: float
    target: str
    holders: list[str]


class _Waits(NamedTuple):
    stretches: list[_Stretch]
    shares: list[_Share]
    slowest_pod: str


_decode = msgspec.json.Decoder(_Waits).decode


class JobHistories:
    def __init__(self, replay: Replay, jobs: JobTable, work: WorkTable, causes: CauseIndex) -> None:
        self._replay, self._jobs, self._work, self._causes = replay, jobs, work, causes
        self._evictions: defaultdict[str, list[_Eviction]] = defaultdict(list)
        # Each job's `_Waits` are kept as JSON, which takes a fifth of the memory.
        self._waits: dict[str, bytes] = {}
        # By job, the number of the cause that it waited for longest.
        self._main_causes: dict[str, int] = {}

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if (job := self._replay.job_or_pod(record.pod)) in self._replay.jobs:
            reason = f"{record.reason}: {record.cause}" if record.cause else record.reason
            at = _since(self._work.all[job], record.at)
            self._evictions[job].append(_Eviction(at, record.cluster, reason, record.preemptor))

    def on_preempted(self, record: log.Preempted) -> None:
        by = self._replay.job_or_pod(record.pod)
        for pod in record.victims:
            if (job := self._replay.job_of.get(pod)) is not None:
                at = _since(self._work.all[job], record.at)
                self._evictions[job].append(_Eviction(at, record.cluster, "Preempted", by, pod))

    def add(self, work: Work, accounts: Sequence[Account], charges: Sequence[Charge], slowest_pod: str) -> None:
        """A job that runs for good comes here again after each interruption."""
        stretches, earlier, _ = _decode(self._waits[work.name]) if work.name in self._waits else ([], [], "")
        by_cause, numbers = {share.cause: share for share in earlier}, self._causes
        owners, origin = {piece: account for account in accounts for piece in account.pieces}, ticks(work.created)
        for charge in reversed(charges):
            owner = owners.get(charge.piece)
            for since, until, cause, target in _in_order(charge, owner) if owner else ():
                start, end, number = (since - origin) // _MILLISECOND, (until - origin) // _MILLISECOND, numbers[cause]
                if stretches and (last := stretches[-1]).end == start and (last.cause, last.target) == (number, target):
                    last.end = end
                elif end > start:
                    stretches.append(_Stretch(start, end, number, target))
            for (cause, _), length in charge.parts.items():
                if (share := by_cause.get(number := numbers[cause])) is None:
                    share = by_cause[number] = _Share(number, 0, *_blamed(cause, owner))
                share.length += length / _MILLISECOND
        if len(stretches) > _STRETCHES:
            longest = heapq.nlargest(_STRETCHES, stretches, key=lambda each: each.end - each.start)
            stretches = sorted(longest, key=attrgetter("start"))
        shares = sorted(by_cause.values(), key=attrgetter("length"), reverse=True)
        for share in shares:
            share.length = round(share.length)
        self._waits[work.name] = msgspec.json.encode(_Waits(stretches, shares, slowest_pod))
        if ranked := self._causes.ranked((share.cause, share.length) for share in shares):
            self._main_causes[work.name] = ranked[0][0]

    def finish(self) -> dict[str, Any] | None:
        """job.js names the fields of an entry."""
        if not (rows := self._jobs.rows.values()):
            return None
        shelf, works = Shelf(), [self._work.all[row.name] for row in rows]
        for work in works:
            evictions = self._evictions.get(work.name, [])
            home = self._replay.jobs[work.name].cluster
            waits = [(_since(work, start), _since(work, end)) for start, end in work.waits if end > start]
            runs = list(_runs(self._jobs.runs.get(work.name, ()), work, home, evictions))
            ended = None if work.ended is None else _since(work, work.ended)
            causes = msgspec.Raw(self._waits.get(work.name, b'[[],[],""]'))
            shelf.put(work.name, (home, len(work.members), ended, waits, runs, evictions, causes))
        columns = {
            **{name: [getattr(row, name) for row in rows] for name in _TEXTS},
            **{name: [_rounded(getattr(row, name)) for row in rows] for name in _TIMES},
            "team": [work.team for work in works],
            "atLeast": [work.outcome in OPEN_ENDED for work in works],
            "cause": [self._main_causes.get(work.name) for work in works],
        }
        return {"columns": packed(columns), "shelf": shelf.finish()}


def _blamed(cause: Cause, owner: Account | None) -> tuple[str, list[str]]:
    """The target to which the cause is traced, and a few of those that held what the pod waited for."""
    if owner is None or (total := owner.totals.get(cause)) is None:
        return "", []
    holders = owner.holders.get(cause)
    return total.target, list(dict.fromkeys(holder.name for holder in holders.values()))[:_HOLDERS] if holders else []


def _in_order(charge: Charge, owner: Account) -> Iterator[tuple[int, int, Cause, str]]:
    """The stretches of the pod that the job waited for. Its time in a scheduler's queue goes by the largest cause."""
    since, until = charge.start, charge.end
    for span in owner.spans:
        if span.start < until and span.end > since and (cause := span.cause or _largest_in_queue(charge)):
            yield max(span.start, since), min(span.end, until), cause, span.target


def _largest_in_queue(charge: Charge) -> Cause | None:
    queued = {cause: length for (cause, state), length in charge.parts.items() if state == "queued"}
    return max(queued, key=queued.__getitem__, default=None)


def _runs(
    runs: Sequence[JobRun], work: Work, home: str, evictions: Sequence[_Eviction]
) -> Iterator[tuple[str, int, int | None, str]]:
    """Each run's cluster, its start, its end, and how it ended."""
    # Where pods have copies in several clusters, the last pod of the run that finished the job may be a deleted copy.
    last_finished = work.outcome == "finished" and not any(run.succeeded for run in runs)
    for run in runs:
        start, end = _since(work, run.start), None if run.end is None else _since(work, run.end)
        if end is None:
            ending = "running"
        elif run.succeeded or (last_finished and run is runs[-1]):
            ending = "finished"
        elif any(
            start <= each.at <= end and each.cluster in (run.cluster, home) and not each.pod for each in evictions
        ):
            ending = "evicted"
        else:
            ending = "stopped"
        yield run.cluster, start, end, ending


def _since(work: Work, at: float) -> int:
    return (ticks(at) - ticks(work.created)) // _MILLISECOND


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 3)
