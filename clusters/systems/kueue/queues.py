"""The Workloads that wait in one ClusterQueue, and the order in which they are tried."""

from collections.abc import Hashable

from msgspec import json

from towtank.clusters.systems.kueue.objects import Workload
from towtank.clusters.systems.kueue.status import DEACTIVATED, PREEMPTED


def queued_at(workload: Workload) -> int:
    """Kubernetes' timestamps have whole seconds. One that failed to run takes its place by the time of its eviction."""
    eviction = workload.status.eviction
    return int(workload.created if eviction is None or eviction.reason in (PREEMPTED, DEACTIVATED) else eviction.at)


class WaitingLine:
    """A Workload that is found not to fit may be parked, and is then passed over until quota is freed."""

    def __init__(self) -> None:
        # By key, its place in the order, which ends with that key.
        self._active: dict[str, tuple[int, int, float, str]] = {}
        self._parked: dict[str, tuple[int, int, float, str]] = {}
        self._shapes: dict[str, Hashable] = {}
        self._parked_shapes: set[Hashable] = set()
        # It stays in front while its victims leave, so that no other takes the room that it made.
        self.preemptor = ""

    def put(self, workload: Workload, tie: float) -> None:
        key = workload.key
        self._shapes[key] = shape = json.encode((workload.priority, workload.total_requests, workload.placement))
        is_parked = key in self._parked or (key not in self._active and shape in self._parked_shapes)
        (self._parked if is_parked else self._active)[key] = (-workload.priority, queued_at(workload), tie, key)

    def remove(self, key: str) -> None:
        self._active.pop(key, None)
        self._parked.pop(key, None)
        self._shapes.pop(key, None)
        if not self._parked:
            self._parked_shapes.clear()
        if key == self.preemptor:
            self.preemptor = ""

    def head(self) -> str | None:
        if self.preemptor in self._active:
            return self.preemptor
        return min(self._active.values())[-1] if self._active else None

    def park(self, key: str) -> None:
        """With all others of the same shape, which would fare no better."""
        if (shape := self._shapes.get(key)) is None:
            return
        self._parked_shapes.add(shape)
        self.preemptor = ""
        for other in [other for other in self._active if self._shapes[other] == shape]:
            self._parked[other] = self._active.pop(other)

    def unpark_all(self) -> None:
        self._active |= self._parked
        self._parked.clear()
        self._parked_shapes.clear()
