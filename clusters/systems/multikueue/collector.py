"""Deletes the copies whose Workload on the manager is gone. A second copy of a live Workload is left alone."""

import math
from contextlib import suppress

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.objects import Workload
from towtank.clusters.systems.multikueue.adapters import Adapters
from towtank.clusters.systems.multikueue.remote import Remote, Stopwatch
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings
from towtank.clusters.systems.multikueue.workers import Workers


class Collector:
    def __init__(self, process: Process, workers: Workers, adapters: Adapters) -> None:
        self._clock, self._workers, self._adapters = process.clock, workers, adapters
        self._workloads = process.informer(Workload)
        if (interval := MultiKueueSettings.of(process.settings).gc_interval) != math.inf:
            process.spawn(self._run(interval))

    async def _run(self, interval: float) -> None:
        await self._workloads.synced()
        while True:
            await self._clock.sleep(interval)
            for name in list(self._workers.by_name):
                if (clients := self._workers.connected(name)) is not None:
                    with suppress(ApiError):
                        await self._collect(Remote(clients, Stopwatch()))

    async def _collect(self, remote: Remote) -> None:
        for copy in await remote.copies():
            if copy.key not in self._workloads.objects:
                if copy.owner:
                    with suppress(ApiError):
                        await self._adapters[copy.job_kind].delete(copy, remote)
                with suppress(ApiError):
                    await remote.delete(copy)
