"""A plugin that keeps its own books of each node's use, after the one in Neon's autoscaling scheduler.

Filter goes by the scheduler's cache, and Reserve by these books, which follow a watch of their own. When
either trails the other, Reserve refuses the node that Filter chose. Nothing remembers that refusal.
"""

from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.objects import Pod, submitted_name
from towtank.clusters.kube.scheduler.cache import Cache
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.plugins.node_resources import shortages
from towtank.clusters.kube.scheduler.status import CycleState, Status

WOULD_DENY = "reserve_would_deny"


class Ledger(Plugin):
    name = "ledger"

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self._books = Cache()
        own = handle.process.child(self.name)
        own.informer(Pod, Selector(scheduler=handle.scheduler_name, bound=True)).on_change(self._on_pod)

    def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        chosen = next(info.node for info in self.handle.nodes if info.name == node)
        if shortages(pod, self._books.set_node(chosen)) and (refusal := self.deny(pod)):
            return refusal
        self._books.add_pod(pod)
        return None

    def deny(self, pod: Pod) -> Status | None:
        """By the plugin's own books, the chosen node has no room for the pod."""
        return Status.unschedulable("Not enough resources for pod")

    def unreserve(self, state: CycleState, pod: Pod, node: str) -> None:
        self._books.remove_pod(pod)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is not None:
            self._books.add_pod(new)
        elif old is not None:
            self._books.remove_pod(old)


class LedgerThatNeverRejects(Ledger):
    def deny(self, pod: Pod) -> Status | None:
        self.handle.process.count(WOULD_DENY, submitted_name(pod))
        return None
