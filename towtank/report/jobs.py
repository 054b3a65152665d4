"""What a run's page shows of jobs: their table, and each one's waits, runs and evictions."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from towtank.analysis.causes.account import Account, Charge
from towtank.analysis.causes.kinds import TICKS, Cause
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


class _Eviction(NamedTuple):
    at: float
    cluster: str
    reason: str
    # The job or pod that took its place.
    by: str
    # If a scheduler took one pod's node, this is that pod. Otherwise a queue evicted the whole job.
    pod: str = ""


class _Stretch(NamedTuple):
    """Its times are in seconds."""

    start: float
    end: float
    cause: int
    target: str


class _Share(NamedTuple):
    cause: int
    seconds: float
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
            self._evictions[job].append(_Eviction(round(record.at, 3), record.cluster, reason, record.preemptor))

    def on_preempted(self, record: log.Preempted) -> None:
        by = self._replay.job_or_pod(record.pod)
        for pod in record.victims:
            if (job := self._replay.job_of.get(pod)) is not None:
                self._evictions[job].append(_Eviction(round(record.at, 3), record.cluster, "Preempted", by, pod))

    def add(self, work: Work, accounts: Sequence[Account], charges: Sequence[Charge], slowest_pod: str) -> None:
        """A job that runs for good comes here again after each interruption."""
        stretches, shares, _ = _decode(self._waits[work.name]) if work.name in self._waits else ([], [], "")
        owners = {piece: account for account in accounts for piece in account.pieces}
        for charge in reversed(charges):
            owner = owners.get(charge.piece)
            for start, end, cause, target in _in_order(charge, owner):
                stretch = _Stretch(round(start / TICKS, 3), round(end / TICKS, 3), self._causes.index(cause), target)
                if stretches and stretches[-1][1:] == (stretch.start, stretch.cause, target):
                    stretch = stretch._replace(start=stretches.pop().start)
                if stretch.end > stretch.start:
                    stretches.append(stretch)
            shares += (self._share(cause, length, owner) for (cause, _), length in charge.parts.items())
        if len(stretches) > _STRETCHES:
            stretches = sorted(heapq.nlargest(_STRETCHES, stretches, key=lambda each: each.end - each.start))
        shares = _summed(shares)
        self._waits[work.name] = msgspec.json.encode(_Waits(stretches, shares, slowest_pod))
        if ranked := self._causes.ranked((share.cause, share.seconds) for share in shares):
            self._main_causes[work.name] = ranked[0][0]

    def finish(self) -> dict[str, Any] | None:
        """job.js names the fields of an entry."""
        if not (rows := self._jobs.rows.values()):
            return None
        shelf, works = Shelf(), [self._work.all[row.name] for row in rows]
        for work in works:
            evictions = self._evictions.get(work.name, [])
            home = self._replay.jobs[work.name].cluster
            waits = [(round(start, 3), round(end, 3)) for start, end in work.waits if end > start]
            runs = [
                (run.cluster, round(run.start, 3), _rounded(run.end), _ending(run, home, evictions))
                for run in self._jobs.runs.get(work.name, ())
            ]
            causes = msgspec.Raw(self._waits.get(work.name, b'[[],[],""]'))
            shelf.put(work.name, (home, len(work.members), _rounded(work.ended), waits, runs, evictions, causes))
        columns = {
            **{name: [getattr(row, name) for row in rows] for name in _TEXTS},
            **{name: [_rounded(getattr(row, name)) for row in rows] for name in _TIMES},
            "team": [work.team for work in works],
            "atLeast": [work.outcome in OPEN_ENDED for work in works],
            "cause": [self._main_causes.get(work.name) for work in works],
        }
        return {"columns": packed(columns), "shelf": shelf.finish()}

    def _share(self, cause: Cause, length: int, owner: Account | None) -> _Share:
        total = owner.totals.get(cause) if owner else None
        holders = owner.holders.get(cause, {}).values() if owner else ()
        names = list(dict.fromkeys(holder.name for holder in holders))
        return _Share(self._causes.index(cause), length / TICKS, total.target if total else "", names[:_HOLDERS])


def _in_order(charge: Charge, owner: Account | None) -> Iterator[tuple[int, int, Cause, str]]:
    """The stretches of the pod that the job waited for. Its time in a scheduler's queue goes by the largest cause."""
    queued = {cause: length for (cause, state), length in charge.parts.items() if state == "queued"}
    behind = max(queued, key=queued.__getitem__, default=None)
    for span in sorted(owner.spans, key=lambda span: span.start) if owner else ():
        if span.start < charge.end and span.end > charge.start and (cause := span.cause or behind):
            yield max(span.start, charge.start), min(span.end, charge.end), cause, span.target


def _summed(shares: Sequence[_Share]) -> list[_Share]:
    """There is one for each cause, and the largest comes first. Each has the target and holders of its longest part."""
    sums: dict[int, _Share] = {}
    for share in sorted(shares, key=lambda share: -share.seconds):
        before = sums.get(share.cause)
        sums[share.cause] = before._replace(seconds=round(before.seconds + share.seconds, 6)) if before else share
    return sorted(sums.values(), key=lambda share: -share.seconds)


def _ending(run: JobRun, home: str, evictions: Sequence[_Eviction]) -> str:
    if run.end is None:
        return "running"
    if run.succeeded:
        return "finished"
    during = (each for each in evictions if round(run.start, 3) <= each.at <= round(run.end, 3) and not each.pod)
    return "evicted" if any(each.cluster in (run.cluster, home) for each in during) else "stopped"


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 3)
