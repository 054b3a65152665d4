"""What one pass has read of a Workload's copies, and the rules by which it decides about them.

A switch can change each rule. Its class is followed by the one of its past bug, or of its patch.
"""

from collections.abc import Callable, Iterable
from itertools import count

from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, PENDING, READY
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.multikueue.remote import Adapter, Remote

_SLOTS_OF_A_SMALL_MAP = 8


class Copies:
    def __init__(self, local: Workload, adapter: Adapter, remotes: dict[str, Remote], chance: KeyedRandom) -> None:
        """`remotes` are the connected workers, in the order of the configuration."""
        assert local.dispatch_check is not None
        self.check = local.dispatch_check
        self.local, self.adapter, self._chance, self._loops = local, adapter, chance, count()
        self.remotes = {name: remotes[name] for name in self._in_map_order(remotes)}
        self.by_worker: dict[str, Workload] = {}
        self.left_out: tuple[str, ...] = ()

    async def read(self) -> None:
        """Every connected worker is asked, nominated or not, one after the other. One error ends the pass."""
        for name, remote in self.remotes.items():
            if (copy := await remote.get(Workload, self.local.namespace, self.local.name)) is not None:
                self.by_worker[name] = copy

    def workers(self) -> list[str]:
        """The connected workers come in another order each time."""
        return self._in_map_order(self.remotes)

    def holders(self) -> list[str]:
        """These are the connected workers that have a copy."""
        return [name for name in self.workers() if name in self.by_worker]

    def earliest(self, when: Callable[[Workload], float | None]) -> str | None:
        """The worker where something happened first. Timestamps have whole seconds, so ties are common."""
        times = {name: int(at) for name in self.holders() if (at := when(self.by_worker[name])) is not None}
        return min(times, key=times.__getitem__, default=None)

    async def sync_job(self, worker: str) -> bool:
        return await self.adapter.sync(self.local, self.remotes[worker])

    async def remove_remote_objects(self, worker: str) -> None:
        await self.adapter.delete(self.local, self.remotes[worker])
        if (copy := self.by_worker.get(worker)) is not None:
            await self.remotes[worker].delete(copy)
            del self.by_worker[worker]

    def _in_map_order(self, workers: Iterable[str]) -> list[str]:
        """Upstream keeps the workers in Go maps. A loop over a small one starts at a random slot and goes round.

        Most slots are empty in a small fleet, so the worker that is listed first usually comes first, and wins ties.
        """
        names, loop = list(workers), next(self._loops)
        if len(names) > _SLOTS_OF_A_SMALL_MAP:
            return sorted(names, key=lambda name: self._chance.draw(name, loop))
        start = int(self._chance.draw("start", loop) * _SLOTS_OF_A_SMALL_MAP)
        return names[start:] + names[:start]


def awaits_nomination(workload: Workload) -> bool:
    """No worker is offered the job until every other check is Ready."""
    check, others = workload.dispatch_check, [each for each in workload.status.checks if each.controller != MULTIKUEUE]
    is_pending = check is not None and check.state == PENDING
    return is_pending and not workload.status.worker and all(each.state == READY for each in others)


class LossTimer:
    """Decides from when `worker-lost-timeout` is counted."""

    def start(self, local: Workload, disconnected_at: float) -> float:
        return disconnected_at


class LossTimerFromAdmission(LossTimer):
    def start(self, local: Workload, disconnected_at: float) -> float:
        # That is when the check last changed, to within one write.
        return disconnected_at if local.status.admitted_at is None else local.status.admitted_at


class WorkerEviction:
    """Decides what becomes of a job that its worker evicts."""

    def evicting_worker(self, copies: Copies) -> str | None:
        """The worker that has evicted its copy. The job is then withdrawn, and offered to all workers again."""
        return copies.earliest(lambda copy: copy.status.eviction.at if copy.status.eviction else None)

    def keeping_worker(self, copies: Copies) -> str | None:
        """The worker that keeps the job although no copy is admitted."""
        return None


class StayOnEvictingWorker(WorkerEviction):
    def evicting_worker(self, copies: Copies) -> str | None:
        return super().evicting_worker(copies) if copies.local.status.eviction else None

    def keeping_worker(self, copies: Copies) -> str | None:
        chosen = copies.local.status.worker
        return chosen if chosen in copies.by_worker else None


class Winner:
    """Decides which of the admitted copies stays. All others are deleted."""

    def among(self, copies: Copies) -> str | None:
        """The worker that is already recorded has no advantage, so one that returns with an older copy displaces it."""
        return copies.earliest(lambda copy: copy.status.admitted_at)


class KeepRecordedWorker(Winner):
    def among(self, copies: Copies) -> str | None:
        recorded = copies.local.status.worker
        if (copy := copies.by_worker.get(recorded)) is not None and copy.admitted:
            return recorded
        return super().among(copies)


class Reconnection:
    """Decides which Workloads get a pass when a worker connects, besides those that have a copy there."""

    def to_look_at(self, workloads: Iterable[Workload]) -> list[Workload]:
        return []


class OfferOnReconnect(Reconnection):
    def to_look_at(self, workloads: Iterable[Workload]) -> list[Workload]:
        return [workload for workload in workloads if workload.holds_quota and awaits_nomination(workload)]
