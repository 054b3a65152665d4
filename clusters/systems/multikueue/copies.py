"""What one pass has read of a Workload's copies."""

from collections.abc import Callable, Iterable
from itertools import count

from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.systems.kueue.objects import Workload, WorkloadStatus
from towtank.clusters.systems.multikueue.adapters import Adapter
from towtank.clusters.systems.multikueue.remote import Remote

_SLOTS_OF_A_SMALL_MAP = 8


class Copies:
    def __init__(self, local: Workload, adapter: Adapter, remotes: dict[str, Remote], chance: KeyedRandom) -> None:
        """`remotes` are the connected workers, in the order of the configuration."""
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
        """The connected ones, in another order each time."""
        return self._in_map_order(self.remotes)

    def holders(self) -> list[str]:
        """Those of `workers` that have a copy."""
        return [name for name in self.workers() if name in self.by_worker]

    def earliest(self, when: Callable[[WorkloadStatus], float | None]) -> str | None:
        """The worker where something happened first. Timestamps have whole seconds, so ties are common."""
        times = {name: int(at) for name in self.holders() if (at := when(self.by_worker[name].status)) is not None}
        return min(times, key=times.__getitem__, default=None)

    async def sync_job(self, worker: str) -> bool:
        return await self.adapter.sync(self.local, self.remotes[worker])

    async def clear(self, worker: str) -> None:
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
