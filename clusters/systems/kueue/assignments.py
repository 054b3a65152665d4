"""Spares the scheduler working out the same assignment again.

Whenever quota is freed, Kueue tries the head of each shape in every queue of the tree, and nearly all of them find the
same as last time. As long as nobody's Workloads are looked at as targets, and no topology is searched, an assignment
depends only on the head's shape and on the room between its queue and the root.
"""

from collections.abc import Callable, Hashable

from towtank.clusters.systems.kueue.flavors import Assignment
from towtank.clusters.systems.kueue.pending import Info
from towtank.clusters.systems.kueue.preemption import preemptible_in
from towtank.clusters.systems.kueue.quota import QueueNode, Snapshot

_MOST_KEPT = 20_000


class KnownAssignments:
    """Each is kept under all that it was worked out from, so none is ever out of date. Nobody may change one.

    A change to the queues themselves makes new nodes, which are other keys.
    """

    def __init__(self) -> None:
        self._known: dict[Hashable, Assignment] = {}

    def get(self, info: Info, queue: QueueNode, snapshot: Snapshot, assign: Callable[[], Assignment]) -> Assignment:
        """The same as `assign()`."""
        if info.is_second_pass or info.workload.status.reclaimable or queue.has_topology:
            return assign()
        if any(preemptible_in(queue, queue.spec.preemption.within_cluster_queue, info.workload)):
            return assign()
        key = (queue, info.shape, info.progress.next_flavors, *_room(info, queue))
        if (assignment := self._known.get(key)) is None:
            searches, assignment = snapshot.cohort_searches, assign()
            if snapshot.cohort_searches == searches:
                if len(self._known) == _MOST_KEPT:
                    self._known.clear()
                self._known[key] = assignment
        return assignment


def _room(info: Info, queue: QueueNode) -> list[int]:
    """It makes no difference how much is left beyond what the head asks for, nor how far a node is over its quota."""
    room = []
    for key in queue.subtree_quota:
        if (asked := info.total_requests.get(key[1])) is not None:
            room.append(min(queue.available(key), asked))
            for node in queue.path_below_root:
                room += max(-1, min(node.unused(key), asked + 1)), min(node.local_available(key), asked)
    return room
