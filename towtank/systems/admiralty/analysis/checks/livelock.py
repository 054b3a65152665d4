"""Filter's round outlasted a candidate's reservation, and the pod then lost the prebind race again and again.

A reservation that runs out leaves a SchedulerError on its chaperon, and only a bind clears that. Once every target
that Filter passes shows one, PreBind gives up whichever is chosen, and each attempt leaves one more delegate running.
A stall on one target starts the same loop, but has another remedy, and is left to the checks for such stalls.
"""

from dataclasses import dataclass, field

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import SCHEDULER_ERROR
from towtank.systems.admiralty.analysis.translator import CANDIDATE, PROXY

# So many attempts that could not succeed are a loop, and not bad luck.
_HOPELESS_ATTEMPTS = 3


@dataclass(slots=True)
class _Round:
    """What Filter did in one attempt of a proxy pod."""

    start: float
    seconds: float = 0.0
    asked: int = 0
    longest_wait: float = 0.0
    passed_only_stale: bool = True
    # Both are by target, and only of reservations that were made in this attempt.
    reserved_at: dict[str, float] = field(default_factory=dict)
    ran_out_after: dict[str, float] = field(default_factory=dict)


@dataclass(slots=True)
class _Loop:
    """The races that a pod has lost, from the first that a long round caused."""

    first_race: log.Waited
    round: _Round
    races: int = 0
    hopeless: int = 0


class Livelock(BuiltInCheck):
    name = "livelock"
    meaning = "Filter's round outlasted a reservation, and the pod then lost the prebind race in every target it tried"
    advice = "raise the proxy scheduler's parallelism above the number of targets"
    cures = ("prebind-ignores-stale",)

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # Both are by proxy pod.
        self._rounds: dict[str, _Round] = {}
        self._loops: dict[str, _Loop] = {}

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        if record.scheduler == PROXY:
            self._rounds[record.pod] = _Round(record.at)

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.scheduler == PROXY and record.reason:
            self._rounds.pop(record.pod, None)
        elif record.scheduler == CANDIDATE and not record.reason and (round_ := self._rounds.get(record.pod)):
            round_.reserved_at[record.cluster] = record.at

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        if record.scheduler == PROXY:
            self._rounds.pop(record.pod, None)
        elif (record.point, record.plugin) == ("PreBind", CANDIDATE):
            round_ = self._rounds.get(record.pod)
            if round_ is not None and record.cluster in round_.reserved_at:
                round_.ran_out_after[record.cluster] = record.at - round_.reserved_at[record.cluster]

    def on_waited(self, record: log.Waited) -> None:
        if record.scheduler != PROXY or record.background or (round_ := self._rounds.get(record.pod)) is None:
            return
        if record.point == "Filter":
            round_.seconds = record.at - round_.start
            round_.asked += 1
            round_.longest_wait = max(round_.longest_wait, record.at - record.since)
            if record.outcome == "reserved" and record.reason != SCHEDULER_ERROR:
                round_.passed_only_stale = False
        elif (record.point, record.outcome, record.reason) == ("PreBind", "failed-condition", SCHEDULER_ERROR):
            self._lost_race(record, round_)

    def _lost_race(self, race: log.Waited, round_: _Round) -> None:
        held = round_.ran_out_after.get(race.target, 0.0)
        # More workers shorten a round that is made of many short waits, but not one that a single target held up.
        if 2 * round_.longest_wait < held < round_.seconds:
            self._loops.setdefault(race.pod, _Loop(race, round_))
        if (loop := self._loops.get(race.pod)) is not None:
            loop.races += 1
            loop.hopeless += round_.passed_only_stale

    def run_ended(self, end: float) -> None:
        for pod, loop in self._loops.items():
            if loop.hopeless < _HOPELESS_ATTEMPTS or (row := self.pods.rows.get(pod)) is None:
                continue
            race, round_ = loop.first_race, loop.round
            until = max(race.at, row.created + row.scheduling_latency(end))
            self.report(
                pod,
                race.at,
                f"{pod} lost the prebind race in {loop.races} of its {row.attempts} attempts, and waited "
                f"{span(race.at, until, unfinished=row.waiting)}. Filter in {race.cluster} took {round_.seconds:.1f} s "
                f"to ask {round_.asked} targets, and a candidate holds its room for only "
                f"{round_.ran_out_after[race.target]:.0f} s. Every target that Filter passed then came to show a stale "
                "SchedulerError.",
                race.cluster,
                until - race.at,
            )
