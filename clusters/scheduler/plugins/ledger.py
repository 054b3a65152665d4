"""A plugin that keeps its own books of each node's use, after the one in Neon's autoscaling scheduler.

Filter goes by the scheduler's cache, and Reserve by these books, which follow a watch of their own. When
either trails the other, Reserve refuses the node that Filter chose. Nothing remembers that refusal.
"""

from clusters.api.messages import Selector
from clusters.objects import Pod, marks
from clusters.scheduler.cache import Cache
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import CycleState, Plugin, Status
from clusters.scheduler.plugins.node_resources import shortages

WOULD_DENY = "reserve_would_deny"


class Ledger(Plugin):
    name = "ledger"

    def __init__(self, handle: Handle, *, rejects: bool) -> None:
        super().__init__(handle)
        self._rejects = rejects
        self._books = Cache()
        own = handle.process.child(self.name)
        own.informer(Pod, Selector(scheduler=handle.scheduler_name, bound=True)).on_change(self._on_pod)

    def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        chosen = next(info.node for info in self.handle.nodes if info.name == node)
        if shortages(pod, self._books.set_node(chosen)):
            if self._rejects:
                return Status.unschedulable("Not enough resources for pod")
            self.handle.process.count(WOULD_DENY, marks.submitted_name(pod))
        self._books.add_pod(pod)
        return None

    def unreserve(self, state: CycleState, pod: Pod, node: str) -> None:
        self._books.remove_pod(pod)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is not None:
            self._books.add_pod(new)
        elif old is not None:
            self._books.remove_pod(old)
