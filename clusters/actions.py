"""What can be done to a running fleet: all that an operator could do or suffer. Each concerns one cluster."""

from typing import Literal

from clusters.objects import AnyObject, Patch, PodTemplate, Value
from clusters.topology import Link


class BaseAction(Value, frozen=True, tag_field="action", tag=True):
    cluster: str


class Submit(BaseAction, frozen=True):
    name: str
    template: PodTemplate
    group: str = ""


class Create(BaseAction, frozen=True):
    objects: tuple[AnyObject, ...]


class Change(BaseAction, frozen=True):
    """Patch an object, or delete it if there is no patch."""

    kind: str
    namespace: str
    name: str
    patch: Patch | None = None
    # `name` is a submitted pod's, and means its chaperon or its delegate in this cluster.
    by_parent: bool = False


class SetServer(BaseAction, frozen=True):
    state: Literal["up", "hung", "down"]


class SetPartition(BaseAction, frozen=True):
    """Cut or mend the network between a source's components and this cluster's API server."""

    source: str
    cut: bool


class Fault(Value, frozen=True):
    """Trouble for some of the calls or watches that reach an API server. An empty list means all."""

    name: str
    # "lost-reply" carries the call out, and then reports an error.
    effect: Literal["error", "lost-reply", "delay", "hang", "slow-watch"]
    verbs: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    components: tuple[str, ...] = ()
    delay: float = 0.0
    share: float = 1.0
    # It ends by itself after this many calls; zero for no limit.
    calls: int = 0
    message: str = ""


class StartFault(BaseAction, frozen=True):
    fault: Fault


class EndFault(BaseAction, frozen=True):
    name: str


class BreakWatches(BaseAction, frozen=True):
    kinds: tuple[str, ...] = ()
    components: tuple[str, ...] = ()


class Restart(BaseAction, frozen=True):
    component: str
    downtime: float


class SetExtender(BaseAction, frozen=True):
    rejects: tuple[str, ...]


class SetTarget(BaseAction, frozen=True):
    """Add or remove a source's Targets, which restarts its Admiralty components."""

    links: tuple[Link, ...]
    present: bool
    downtime: float


Action = (
    Submit
    | Create
    | Change
    | SetServer
    | SetPartition
    | StartFault
    | EndFault
    | BreakWatches
    | Restart
    | SetExtender
    | SetTarget
)
