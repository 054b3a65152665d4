"""Spares the scheduler working out the same assignment again.

Kueue tries the head of each shape in every queue of a tree whenever quota is freed, and a head that waits for its
targets in every cycle. Nearly all of them find the same as last time. Unless a topology or a LocalQueue's usage has a
part in it, an assignment depends only on the head and on its tree's holders. And while nobody's Workloads are looked at
as targets, it depends only on the head's shape and on the room between its queue and the root.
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
        self._by_room: dict[Hashable, Assignment] = {}
        # By the name of each queue, this is the latest one that may have targets, with what it was worked out from.
        self._latest: dict[str, tuple[Hashable, Assignment]] = {}
        # By the name of each queue, this is its room, with the state of the tree in which it was measured.
        self._rooms: dict[str, tuple[Hashable, list[tuple[str, int]]]] = {}

    def get(self, info: Info, queue: QueueNode, snapshot: Snapshot, assign: Callable[[], Assignment]) -> Assignment:
        """The same as `assign()`. Ask before the cycle has set any usage aside."""
        if info.is_second_pass or queue.has_topology:
            return assign()
        circumstances = (info, info.progress.next_flavors, queue, queue.root.changes)
        if (latest := self._latest.get(queue.name)) is not None and latest[0] == circumstances:
            return latest[1]
        own_candidates = preemptible_in(queue, queue.spec.preemption.within_cluster_queue, info.workload)
        # The shape does not show how many pods a partial admission may cut from a Workload that has given some back.
        goes_by_room = not info.workload.status.reclaimable and not any(own_candidates)
        room = (queue, info.shape, info.progress.next_flavors, *self._room(info, queue)) if goes_by_room else None
        if (assignment := self._by_room.get(room)) is not None:
            return assignment
        searches, assignment = snapshot.cohort_searches, assign()
        if goes_by_room and snapshot.cohort_searches == searches:
            if len(self._by_room) == _MOST_KEPT:
                self._by_room.clear()
            self._by_room[room] = assignment
        elif snapshot.local_queue_usage is None:
            self._latest[queue.name] = circumstances, assignment
        return assignment

    def _room(self, info: Info, queue: QueueNode) -> list[int | None]:
        """It makes no difference how much is left beyond what the head asks for."""
        state, measured = (queue, queue.root.changes), self._rooms.get(queue.name)
        if measured is None or measured[0] != state:
            measured = self._rooms[queue.name] = state, _measure(queue)
        asked = info.total_requests
        return [left if left <= asked[resource] else None for resource, left in measured[1] if resource in asked]


def _measure(queue: QueueNode) -> list[tuple[str, int]]:
    """Every amount that an assignment reads, with its resource. It does not matter how far a node is over its quota."""
    room = []
    for key in queue.subtree_quota:
        room.append((key[1], queue.available(key)))
        for node in queue.path_below_root:
            room += (key[1], max(-1, node.unused(key))), (key[1], node.local_available(key))
    return room
