"""The prebind race, as both its cause and its check know it.

The proxy's PreBind read a stale condition and gave up, and that candidate was bound all the same. The bind usually
comes later, so what the pod loses meanwhile is booked only once the candidate's fate is known.
"""

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.kinds import Cause, State
from towtank.analysis.causes.timelines import TargetTimeline
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import SCHEDULER_ERROR
from towtank.systems.admiralty.analysis.account import ProxyAccount, StaleRead
from towtank.systems.admiralty.analysis.kinds import PREBIND_RACE, STALE_READ


def is_stale(wait: log.Waited, timeline: TargetTimeline) -> bool:
    """PreBind gave up on a condition that no longer held. An error says nothing about room."""
    return wait.outcome == "failed-condition" and (wait.reason == SCHEDULER_ERROR or timeline.has_room)


class Races:
    def __init__(self, attribution: Attribution) -> None:
        self._attribution = attribution
        # The stale reads that turned out to be races.
        self.confirmed: list[StaleRead] = []

    def suspect(self, account: ProxyAccount, wait: log.Waited) -> None:
        timeline = account.timelines[wait.target]
        account.stale_read = StaleRead(wait, timeline.binding_timed_out, timeline.bound)
        account.undecided += (account.stale_read,)
        if timeline.bound is not None or timeline.stage in ("no fit", "held", "gone"):
            self.decide(account, wait.target)

    def defers(self, account: ProxyAccount, state: State, stretch: Stretch) -> bool:
        """Note a stretch that followed a stale read. Returns whether its booking has to wait."""
        if account.stale_read is None:
            return False
        account.stale_read.stretches.append((state, stretch.start, stretch.end))
        return account.stale_read in account.undecided

    def decide(self, account: ProxyAccount, target: str) -> None:
        """The candidate in the target was bound, refused or withdrawn, which tells what its stale reads were."""
        timeline = account.timelines[target]
        for stale in account.undecided:
            if stale.read.target != target:
                continue
            if timeline.bound is not None:
                stale.bound = timeline.bound
                self.confirmed.append(stale)
                self._settle(account, stale, PREBIND_RACE, target)
            elif timeline.stage == "no fit" and (obstacle := account.obstacles.get(target)):
                self._attribution.causes.note(obstacle.cause, obstacle.facts)
                self._settle(account, stale, obstacle.cause, target)
            else:
                self._settle(account, stale, STALE_READ, target)

    def give_up(self, account: ProxyAccount) -> None:
        """The wait is over, and nothing has shown that its remaining stale reads were races."""
        for stale in account.undecided:
            self._settle(account, stale, STALE_READ, stale.read.target)

    def _settle(self, account: ProxyAccount, stale: StaleRead, cause: Cause, target: str) -> None:
        """Book all that followed a stale read to the cause that it turned out to have."""
        account.undecided = tuple(other for other in account.undecided if other is not stale)
        for state, start, end in stale.stretches:
            self._attribution.book(account, state, Stretch(start, end, cause, target))
        starts = {start for _, start, _ in stale.stretches}
        account.spans = [
            span._replace(cause=cause, target=target) if span.start in starts else span for span in account.spans
        ]
        if stale is account.stale_read:
            if account.failure[0] == PREBIND_RACE:
                account.failure = (cause, target)
            if account.cause == PREBIND_RACE:
                account.cause, account.target = cause, target
