"""The life cycle that all systems share.

A pod is submitted to one cluster. A system may offer it to others, each of which then makes a copy of it. One of those
clusters is chosen, its copy is bound, the other offers are withdrawn, and in the end the copy stops.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from towtank.analysis.pods import PodResult
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import PodTemplate
from towtank.clusters.kube.scheduler.node_info import NodeInfo


@dataclass(slots=True, eq=False)
class PodCopy:
    """One Pod object in one cluster: the submitted pod itself, or one that a system made for it."""

    # The submitted pod's name, and this object's own.
    pod: str
    name: str
    cluster: str
    role: log.PodRole
    # The latest write to it.
    written: log.PodWritten
    # As its own cluster sees it, once the log has said so.
    template: PodTemplate | None = None
    gates: tuple[str, ...] = ()
    node: str = ""
    # It still needs a node: it has none, and has not been deleted.
    pending: bool = True
    # It is bound, and has neither finished nor gone.
    running: bool = False
    deleted: bool = False
    # Once it is deleted: the last finalizers that kept it.
    finalizers: tuple[str, ...] = ()


class LifeObserver:
    """Override the steps that you want to hear of, and pass the observer to `Replay.events.add`."""

    def offered(self, pod: str, cluster: str, name: str, at: float) -> None:
        """A system created the object `name` in a target, to ask it to take the pod."""

    def room_offered(self, pod: str, cluster: str, at: float) -> None:
        """A target began or ceased to tell the source that it holds room. `Replay.offers_room` says which."""

    def waited_for_target(self, pod: str, cluster: str, since: float, at: float) -> None:
        """The source's scheduling cycle stood still until a target answered, or until it gave up on the answer."""

    def chosen(self, pod: str, cluster: str, at: float) -> None:
        """The source picked this target. It may pick another later."""

    def withdrawn(self, pod: str, cluster: str, name: str, at: float) -> None:
        """The object of an offer is gone."""

    def wait_ended(self, row: PodResult, at: float) -> None:
        """The submitted pod was scheduled, deleted or refused for good."""

    def wait_resumed(self, row: PodResult, at: float) -> None:
        """The submitted pod lost its last instance, and needs a node again. `wait_ended` will follow once more."""

    def copy_created(self, copy: PodCopy, at: float) -> None:
        """A cluster stored a new Pod object."""

    def gates_changed(self, copy: PodCopy, at: float) -> None:
        """Its scheduling gates changed after its creation."""

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        """It got a node, which for a proxy pod is a virtual one."""

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        """It needs a node no longer, because it was bound or deleted."""

    def copy_stopped(self, copy: PodCopy, at: float) -> None:
        """It gave its node's room back, because it finished or is gone."""

    def copy_deleted(self, copy: PodCopy, at: float) -> None:
        """Its deletion was asked for. Finalizers may keep it Terminating for a while."""

    def copy_gone(self, copy: PodCopy, at: float) -> None:
        """The object was removed, after any finalizers."""

    def node_changing(self, at: float) -> None:
        """A node or its pods are about to change. Whoever has put off a look at the nodes must take it now."""

    def node_filled(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        """The Pod object `name` took room on a node, by being assumed or bound there."""

    def room_released(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        """The Pod object `name` gave its room back, whether it was bound or only assumed. `node_changed` follows."""

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        """A node was added, changed or removed, or a pod left it."""


_STEPS = [name for name in vars(LifeObserver) if not name.startswith("_")]


class Broadcast(LifeObserver):
    """Passes each step on to the observers that override it, in the order in which they were added."""

    def __init__(self) -> None:
        self._handlers: dict[str, list[Callable[..., None]]] = {step: [] for step in _STEPS}

    def add(self, observer: LifeObserver) -> None:
        for step, handlers in self._handlers.items():
            if getattr(type(observer), step) is not getattr(LifeObserver, step):
                handlers.append(getattr(observer, step))
                setattr(self, step, handlers[0] if len(handlers) == 1 else partial(_call_each, handlers))


def _call_each(handlers: Sequence[Callable[..., None]], *arguments: object) -> None:
    for handler in handlers:
        handler(*arguments)
