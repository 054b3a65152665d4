"""One pass over a manager's Workload: read every worker's copy, and take the next step."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError, Forbidden
from towtank.clusters.kube.api.workqueue import Reconciler
from towtank.clusters.kube.objects import Job, Pod, submitted_name
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.events import record_events
from towtank.clusters.systems.kueue.objects import READY, RETRY, Workload, WorkloadStatus
from towtank.clusters.systems.kueue.settings import BATCH_PERIOD
from towtank.clusters.systems.kueue.status import with_status
from towtank.clusters.systems.multikueue.adapters import Adapters, copy_of
from towtank.clusters.systems.multikueue.copies import Copies
from towtank.clusters.systems.multikueue.dispatcher import awaits_nomination
from towtank.clusters.systems.multikueue.log import PassEnded
from towtank.clusters.systems.multikueue.remote import Remote, Stopwatch
from towtank.clusters.systems.multikueue.rules import LossTimer, Reconnection, Winner, WorkerEviction
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings
from towtank.clusters.systems.multikueue.workers import Workers

# How soon a Job's status is read again, if it could not be copied.
_PUT_OFF_RETRY = 2.0


class WorkloadReconciler:
    def __init__(self, process: Process, client: Client, workers: Workers, adapters: Adapters) -> None:
        self._process, self._clock, self._client = process, process.clock, client
        self._workers, self._adapters = workers, adapters
        self._settings = MultiKueueSettings.of(process.settings)
        self._loss_timer, self._eviction = process.picks.build(LossTimer), process.picks.build(WorkerEviction)
        self._winner, self._reconnection = process.picks.build(Winner), process.picks.build(Reconnection)
        self._workloads = process.informer(Workload)
        # The last state of each Workload that is gone, until its workers have been cleared.
        self._deleted: dict[str, Workload] = {}
        self._passes: dict[str, int] = {}
        caches = (self._workloads, process.informer(Job), process.informer(Pod))
        self._queue = Reconciler(process, self._reconcile, caches, workers=self._settings.workload_workers)
        self._workloads.on_change(self._on_local)
        workers.on_copy, workers.on_connected = self._on_copy, self._on_connected

    def look_again_at_all(self) -> None:
        for key in self._workloads.objects:
            self._on_copy(key)

    def _on_local(self, old: Workload | None, new: Workload | None) -> None:
        workload = new or old
        assert workload is not None
        if new is None:
            self._deleted[workload.key] = workload
        self._queue.add(workload.key)

    def _on_copy(self, key: str) -> None:
        if key in self._workloads.objects:
            self._queue.add_after(key, BATCH_PERIOD)

    def _on_connected(self) -> None:
        for workload in self._reconnection.to_look_at(self._workloads.objects.values()):
            self._on_copy(workload.key)

    async def _reconcile(self, key: str) -> float | None:
        local, again = self._workloads.objects.get(key), None
        workload = local or self._deleted.get(key)
        if workload is not None and workload.status.check:
            again = await self._timed_pass(workload, deleted=local is None)
        if local is None:
            self._deleted.pop(key, None)
            self._passes.pop(key, None)
            return None
        return again

    async def _timed_pass(self, local: Workload, *, deleted: bool) -> float | None:
        began, stopwatch = self._clock.now, Stopwatch()
        copies = self._copies(local, stopwatch)

        def log(error: str = "") -> None:
            pod, waited = submitted_name(local), stopwatch.waited
            about = (self._clock.now, self._process.cluster, pod, local.name, "" if local.job_kind == "Pod" else pod)
            slowest = max(waited, key=waited.__getitem__, default="")
            times = (began, stopwatch.throttled, slowest, waited.get(slowest, 0.0))
            self._process.log(PassEnded(*about, *times, error, copies.left_out))

        try:
            await copies.read()
            again = await (self._withdraw(copies) if deleted or not local.holds_quota else self._advance(copies))
        except ApiError as error:
            log(str(error))
            raise
        log()
        return again

    def _copies(self, local: Workload, stopwatch: Stopwatch) -> Copies:
        count = self._passes[local.key] = self._passes.get(local.key, 0) + 1
        names, chance = self._workers.names_for(local), self._process.chance.about("order", local.name, count)
        remotes = {name: Remote(clients, stopwatch) for name in names if (clients := self._workers.connected(name))}
        return Copies(local, self._adapters[local.job_kind], remotes, chance)

    def _away(self, copies: Copies) -> list[str]:
        return [name for name in self._workers.names_for(copies.local) if name not in copies.remotes]

    async def _withdraw(self, copies: Copies) -> float | None:
        await _each_in_turn(partial(copies.clear, name) for name in copies.workers())
        return self._settings.worker_lost_timeout if self._away(copies) else None

    async def _advance(self, copies: Copies) -> float | None:
        local, status = copies.local, copies.local.status
        if (
            worker := next((name for name, copy in copies.by_worker.items() if copy.status.finished), None)
        ) is not None:
            await copies.sync_job(worker)
            await self._client.update_status(with_status(local, finished=True))
            return None

        if (worker := self._eviction.where(copies)) is not None:
            if status.eviction is not None:
                return _PUT_OFF_RETRY if await copies.sync_job(worker) else None
            if status.check == READY:
                return await self._retry(local, f'Workload evicted on worker cluster: "{status.worker}"')
        for name in [name for name, copy in copies.by_worker.items() if copy.active != local.active]:
            await copies.clear(name)

        if (worker := self._winner.among(copies) or self._eviction.keeper(copies)) is not None:
            return await self._settle_on(worker, copies)
        if status.check == READY:
            return await self._without_winner(copies)
        if awaits_nomination(local):
            await self._offer(copies)
        return None

    async def _settle_on(self, winner: str, copies: Copies) -> float | None:
        local, status = copies.local, copies.local.status
        for loser in [name for name in copies.holders() if name != winner]:
            await copies.clear(loser)
        if status.eviction is not None:
            why = f"Evicted on manager: {status.eviction.message}"
            await copies.remotes[winner].update_status(with_status(copies.by_worker[winner], deactivation=why))
            return None
        put_off = await copies.sync_job(winner)
        if status.check != RETRY:
            # The winner was chosen without a look at the worker that is already recorded.
            if status.worker not in ("", winner):
                raise Forbidden(f'attempting to change immutable ClusterName from "{status.worker}" to "{winner}"')
            if not status.worker and winner not in status.nominated:
                raise Forbidden("when setting clusterName it must be one of the nominatedClusterNames")
            message = f'The workload was admitted on "{winner}"'
            ready = with_status(local, check=READY, check_message=message, worker=winner, nominated=())
            await self._client.update_status(ready)
            record_events(self._client, "MultiKueue")
        return _PUT_OFF_RETRY if put_off else self._settings.worker_lost_timeout

    async def _without_winner(self, copies: Copies) -> float | None:
        local, now = copies.local, self._clock.now
        worker = self._workers.by_name.get(local.status.worker) if local.status.worker in self._away(copies) else None
        if worker is None:
            return await self._retry(local, "Admitting remote no longer exists")
        since = self._loss_timer.start(local, now if worker.lost_since is None else worker.lost_since)
        if (deadline := since + self._settings.worker_lost_timeout) > now:
            return deadline - now
        return await self._retry(local, "Admitting remote lost")

    async def _retry(self, local: Workload, why: str) -> float | None:
        await self._client.update_status(with_status(local, check=RETRY, check_message=why))
        return None

    async def _offer(self, copies: Copies) -> None:
        local, nominated = copies.local, copies.local.status.nominated
        if self._settings.dispatcher == "AllAtOnce":
            copies.left_out = tuple(self._away(copies))
            if sorted(nominated) != sorted(copies.remotes):
                nominated = tuple(sorted(copies.remotes))
                await self._client.update_status(with_status(local, nominated=nominated))
        copy = replace(copy_of(local, self._process.cluster), status=WorkloadStatus())
        await _each_in_turn(
            partial(copies.remotes[name].create, copy) if name in nominated else partial(copies.clear, name)
            for name in copies.workers()
            if (name in nominated) != (name in copies.by_worker)
        )
        if away := [name for name in nominated if name not in copies.remotes]:
            raise ApiError(f"cluster {away[0]}: no remote client for nominated cluster")


async def _each_in_turn(steps: Iterable[Callable[[], Awaitable[None]]]) -> None:
    """A step that fails does not keep the others from being tried."""
    errors = []
    for step in steps:
        try:
            await step()
        except ApiError as error:
            errors.append(error)
    if errors:
        raise errors[0]
