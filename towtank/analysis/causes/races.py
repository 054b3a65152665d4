"""The prebind race, as both its cause and its check know it.

The proxy's PreBind read a stale condition and gave up, and that candidate was bound all the same. The bind usually
comes later, so what the pod loses meanwhile is charged only once the candidate's fate is known.
"""

from dataclasses import dataclass, field

from towtank.analysis.causes.kinds import State
from towtank.analysis.causes.lanes import Lane
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import SCHEDULER_ERROR


def is_stale(wait: log.Waited, lane: Lane) -> bool:
    """PreBind gave up on a condition that no longer held. An error says nothing about room."""
    return wait.outcome == "failed-condition" and (wait.reason == SCHEDULER_ERROR or lane.has_room)


@dataclass(slots=True, eq=False)
class Race:
    """A stale read. It is a race if its candidate is bound without being refused or withdrawn first."""

    read: log.Waited
    # Whether a reservation of the candidate had run out before the read.
    timed_out: bool
    bound: float | None
    # The pod's backoff and sleep after the read, up to its next failure of another cause: state, start and end.
    stretches: list[tuple[State, int, int]] = field(default_factory=list)

    @property
    def lost(self) -> int:
        """In ticks."""
        return sum(end - start for _, start, end in self.stretches)
