"""A scheduler extender: a service outside the scheduler that may veto nodes which Filter has passed."""

from towtank.clusters.kube.scheduler.status import Status

NAME = "extender"
VETO = (NAME, Status.unschedulable("rejected by the extender"))


class Extender:
    """A scenario sets the nodes that it rejects. The scheduler is not told of a change, so no pod is woken."""

    def __init__(self) -> None:
        self.rejects: tuple[str, ...] = ()
