"""Room stood reserved and empty, because the candidates of waiting pods held it in turn and none was allowed.

Two reservations of a node count as turns when the first runs out, another pod's candidate takes the node, the first
candidate is then refused, and the second reservation runs out too. The refusal shows that they want the same room.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import listed
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE

_Interval = tuple[float, float]


@dataclass(slots=True, eq=False)
class _Reservation:
    pod: str
    node: str
    start: float
    end: float = math.inf
    # The reservation that had run out, and whose room this one took.
    displaced: "_Reservation | None" = None


class Starvation(BuiltInCheck):
    name = "starvation"
    meaning = "Room stood reserved and empty while the candidates of waiting pods held it in turn"
    # Only all four together keep a full fleet busy; see docs/admiralty.md.
    cures = ("watch-chaperons", "filter-trusts-reservation", "release-deleted-candidate", "prebind-ignores-stale")

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # By target, then by candidate.
        self._held: dict[str, dict[str, _Reservation]] = {}
        # By target and candidate, until that candidate's next attempt.
        self._ran_out: dict[tuple[str, str], _Reservation] = {}
        # By proxy pod: until when it slept or backed off, which is for ever while it still does.
        self._rested_until: dict[str, float] = {}
        # By target.
        self._turns: dict[str, set[_Reservation]] = {}

    def on_queued(self, record: log.Queued) -> None:
        if record.scheduler != "proxy":
            return
        if record.queue in ("unschedulable", "backoff"):
            self._rested_until[record.pod] = math.inf
        elif self._rested_until.get(record.pod) == math.inf:
            self._rested_until[record.pod] = record.at

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.scheduler != "candidate":
            return
        held = self._held.setdefault(record.cluster, {})
        earlier = self._ran_out.pop((record.cluster, record.name), None)
        if not record.reason:
            held[record.name] = _Reservation(record.pod, record.node, record.at)
        elif earlier is not None and record.reason == UNSCHEDULABLE:
            for later in held.values():
                if later.node == earlier.node and later.start >= earlier.end and later.displaced is None:
                    later.displaced = earlier
                    break

    def on_waited(self, record: log.Waited) -> None:
        if record.scheduler != "candidate":
            return
        reservation = self._held.get(record.cluster, {}).pop(record.name, None)
        if reservation is None or record.outcome != "timeout":
            return
        reservation.end = record.at
        if self._went_unnoticed(reservation, record.cluster):
            self._ran_out[record.cluster, record.name] = reservation
            if reservation.displaced is not None:
                self._turns.setdefault(record.cluster, set()).update((reservation.displaced, reservation))

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        self._held.get(record.cluster, {}).pop(record.name, None)

    def run_ended(self, end: float) -> None:
        idle = {target: _merged((turn.start, turn.end) for turn in turns) for target, turns in self._turns.items()}
        holders = {target: {turn.pod for turn in turns} for target, turns in self._turns.items()}
        for pod in sorted(set().union(*holders.values())):
            row = self.pods.rows[pod]
            wait = (row.created, row.created + row.scheduling_latency(end))
            mine = {target: _within(idle[target], wait) for target in sorted(holders) if pod in holders[target]}
            targets = sorted(mine, key=lambda target: -_length(mine[target]))
            intervals = _merged(interval for target in targets for interval in mine[target])
            others = sorted(set().union(*(holders[target] for target in targets)) - {pod})
            self.report(
                pod,
                intervals[0][0],
                f"{pod} starved: for {_length(intervals):.1f} s of its wait, room in {listed(targets)} stood reserved "
                f"and empty. Its candidates took turns with those of {listed(others)}, and each reservation ran out "
                "before the proxy scheduler allowed it.",
                targets[0],
                _length(intervals),
            )

    def _went_unnoticed(self, reservation: _Reservation, target: str) -> bool:
        """A pod that is placed elsewhere needs no room, and a fault or a blocked scheduler is another failure."""
        row, start, end = self.pods.rows.get(reservation.pod), reservation.start, reservation.end
        return (
            row is not None
            and row.waiting
            and self._rested_until.get(reservation.pod, 0.0) > start
            and self.replay.faults.longest_healthy((row.source, target), start, end) >= end - start
        )


def _merged(intervals: Iterable[_Interval]) -> list[_Interval]:
    merged: list[_Interval] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _within(intervals: Iterable[_Interval], bounds: _Interval) -> list[_Interval]:
    clipped = ((max(start, bounds[0]), min(end, bounds[1])) for start, end in intervals)
    return [(start, end) for start, end in clipped if start < end]


def _length(intervals: Iterable[_Interval]) -> float:
    return sum(end - start for start, end in intervals)
