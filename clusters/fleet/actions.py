"""What can be done to a running fleet: all that an operator could do or suffer. Each concerns one cluster."""

from typing import Literal

from towtank.clusters.fleet.kinds import AnyObject
from towtank.clusters.kube.api.faults import Fault as Fault
from towtank.clusters.kube.controllers.gangs import Gang
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Patch, PodTemplate, Value


class BaseAction(Value, frozen=True, tag_field="action", tag=True):
    cluster: str


class Submit(BaseAction, frozen=True):
    name: str
    template: PodTemplate
    group: str = ""
    gang: Gang | None = None
    # The LocalQueue that its user named, if any.
    queue: str = ""


class Create(BaseAction, frozen=True):
    objects: tuple[AnyObject, ...]
    # A client's pods refer to them, and must reach the server after them.
    for_pods: bool = False
    # As with `kubectl apply`, each takes the place of the object of its name if there is one.
    replaces: bool = False


class Change(BaseAction, frozen=True):
    """Patch an object, or delete it if there is no patch."""

    kind: str
    namespace: str
    name: str
    patch: Patch | None = None
    # `name` is a submitted pod's, and means the objects that stand for it in this cluster.
    by_parent: bool = False


class SetServer(BaseAction, frozen=True):
    state: Literal["up", "hung", "down"]


class SetPartition(BaseAction, frozen=True):
    """Cut or mend the network between a source's components and this cluster's API server."""

    source: str
    cut: bool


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
    """Add or remove a source's targets, which may restart some of its components."""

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
