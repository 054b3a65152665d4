"""What is known about a proxy pod's wait, besides what is known about any pod's."""

from dataclasses import dataclass, field

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.kinds import Obstacle, State
from towtank.clusters.fleet import log


@dataclass(slots=True, eq=False)
class StaleRead:
    """PreBind gave up on a stale condition. It was a race if the candidate is bound before it fails or is deleted."""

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


@dataclass(slots=True, eq=False)
class ProxyAccount(Account):
    # The targets in which Filter's latest look found room.
    passed: set[str] = field(default_factory=set)
    # The targets whose candidate has room that Filter has not seen.
    unnoticed: dict[str, None] = field(default_factory=dict)
    # The virtual nodes that failed the pod after they were chosen. Filter passes over them until none is left.
    unreserved: set[str] = field(default_factory=set)
    # By target: why the last Filter failed there, where the target's own obstacle does not say.
    in_source: dict[str, Obstacle] = field(default_factory=dict)
    # The targets that it could use at its last Filter, or None before any has failed.
    usable: set[str] | None = None
    # Its latest stale read, and those whose candidate's fate is not known yet.
    stale_read: StaleRead | None = None
    undecided: tuple[StaleRead, ...] = ()
