"""A scheduler extender: a service outside the scheduler that may veto nodes which Filter has passed."""

from clusters.scheduler.plugin import Status

NAME = "extender"
REJECTION = Status.unschedulable("rejected by the extender")


class Extender:
    """A scenario says what it rejects. A change of mind is no cluster event, so it wakes no pod."""

    def __init__(self) -> None:
        self.rejects: tuple[str, ...] = ()
