"""The Incremental dispatcher, a controller of its own. AllAtOnce is a step of the reconciler's pass."""

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.api.workqueue import Reconciler
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.objects import PENDING, Workload
from towtank.clusters.systems.kueue.status import with_status
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings
from towtank.clusters.systems.multikueue.workers import Workers


def awaits_nomination(workload: Workload) -> bool:
    return workload.status.check == PENDING and not workload.status.worker


class IncrementalDispatcher:
    """Each round nominates a few more workers, connected or not, and keeps the earlier ones."""

    def __init__(self, process: Process, client: Client, workers: Workers) -> None:
        self._clock, self._client, self._workers = process.clock, client, workers
        self._settings, self._workloads = MultiKueueSettings.of(process.settings), process.informer(Workload)
        # These are in memory only, so a restart opens the next round at once.
        self._round_ends: dict[str, float] = {}
        self._queue = Reconciler(process, self._reconcile, [self._workloads], workers=self._settings.workload_workers)
        self._workloads.on_change(self._on_workload)

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        if (workload := new or old) is not None:
            self._queue.add(workload.key)

    async def _reconcile(self, key: str) -> float | None:
        workload, now = self._workloads.objects.get(key), self._clock.now
        if workload is None or not workload.holds_quota:
            self._round_ends.pop(key, None)
            return None
        if not awaits_nomination(workload):
            return None
        if (round_ends := self._round_ends.get(key, now)) > now:
            return round_ends - now
        nominated = workload.status.nominated
        if not (left := [name for name in self._workers.names_for(workload) if name not in nominated]):
            raise ApiError("no more workers to nominate")
        more = (*nominated, *left[: self._settings.dispatcher_step])
        await self._client.update_status(with_status(workload, nominated=more))
        self._round_ends[key] = now + self._settings.dispatcher_round
        return None
