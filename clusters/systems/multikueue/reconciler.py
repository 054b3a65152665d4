"""The manager's controllers for Workloads. A pass reads every worker's copy of one, and takes the next step.

The AllAtOnce dispatcher is a step of that pass, while the Incremental dispatcher is a controller of its own.
"""

from collections.abc import Awaitable, Callable, Iterable

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError, Forbidden
from towtank.clusters.kube.api.workqueue import Reconciler
from towtank.clusters.kube.objects import Job, Pod, submitted_name
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.keys import MULTIKUEUE, POD_GROUP_NAME
from towtank.clusters.systems.kueue.objects.checks import READY, REJECTED, RETRY
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.workload import EVICTED_ON_MANAGER, Deactivation, Workload, WorkloadStatus
from towtank.clusters.systems.kueue.pods import group_key
from towtank.clusters.systems.kueue.settings import BATCH_PERIOD
from towtank.clusters.systems.kueue.workloads import record_events
from towtank.clusters.systems.multikueue.copies import (
    Copies,
    LossTimer,
    Reconnection,
    Winner,
    WorkerEviction,
    awaits_nomination,
)
from towtank.clusters.systems.multikueue.log import PassEnded
from towtank.clusters.systems.multikueue.remote import Adapters, Remote, Stopwatch, copy_of
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings
from towtank.clusters.systems.multikueue.workers import Workers

# How soon a Job's status is read again, if it could not be copied.
_PUT_OFF_RETRY = 2.0
# A worker has this long to make room, before the next one may preempt too.
_PREEMPTION_TURN = 300.0


class WorkloadReconciler:
    def __init__(
        self, process: Process, client: Client, workers: Workers, adapters: Adapters, configuration: Configuration
    ) -> None:
        self._process, self._clock, self._client = process, process.clock, client
        self._workers, self._adapters = workers, adapters
        self._orchestrates = configuration.orchestrated_preemption
        self._settings = MultiKueueSettings.of(process.settings)
        self._loss_timer, self._eviction = process.picks.build(LossTimer), process.picks.build(WorkerEviction)
        self._winner, self._reconnection = process.picks.build(Winner), process.picks.build(Reconnection)
        self._workloads = process.informer(Workload)
        # The last state of each Workload that is gone, until its workers have been cleared.
        self._deleted: dict[str, Workload] = {}
        self._passes: dict[str, int] = {}
        caches = (self._workloads, process.informer(Job), process.informer(Pod), workers)
        self._queue = Reconciler(process, self._reconcile, caches, workers=self._settings.workload_workers)
        self._workloads.on_change(self._on_local)
        process.informer(Pod).on_change(self._on_local_pod)
        workers.configs.on_change(lambda old, new: self.look_again_at_all())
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

    def _on_local_pod(self, old: Pod | None, new: Pod | None) -> None:
        """Upstream makes a pod that joins a group one more owner of its Workload, and that write starts a pass."""
        if old is None and new is not None and POD_GROUP_NAME in new.labels:
            workload = self._workloads.objects.get(group_key(new))
            if workload is not None and workload.status.worker:
                self._queue.add(workload.key)

    def _on_copy(self, key: str) -> None:
        if key in self._workloads.objects:
            self._queue.add_after(key, BATCH_PERIOD)

    def _on_connected(self) -> None:
        for workload in self._reconnection.to_look_at(self._workloads.objects.values()):
            self._on_copy(workload.key)

    async def _reconcile(self, key: str) -> float | None:
        if self._clock.now < 0:
            # Before time zero the components only fill their caches.
            return -self._clock.now
        local, again = self._workloads.objects.get(key), None
        workload = local or self._deleted.get(key)
        if workload is not None and (check := workload.dispatch_check) is not None and check.state != REJECTED:
            if local is None or self._adapters[local.job_kind].is_managed(local):
                again = await self._timed_pass(workload, deleted=local is None)
            else:
                why = f'The owner is not managed by Kueue: Expecting spec.managedBy to be "{MULTIKUEUE}"'
                await self._client.update_status(local.with_check(check.name, state=REJECTED, message=why))
        if local is None:
            self._deleted.pop(key, None)
            self._passes.pop(key, None)
            return None
        return again

    async def _timed_pass(self, local: Workload, *, deleted: bool) -> float | None:
        began, stopwatch = self._clock.now, Stopwatch()
        copies = self._copies_of(local, stopwatch)

        def log(error: str = "") -> None:
            pod, waited = submitted_name(local), stopwatch.waited
            slowest = max(waited, key=waited.__getitem__, default="")
            record = PassEnded(
                at=self._clock.now,
                cluster=self._process.cluster,
                pod=pod,
                name=local.name,
                job="" if local.job_kind == "Pod" else pod,
                began=began,
                throttled=stopwatch.throttled,
                slowest=slowest,
                waited=waited.get(slowest, 0.0),
                error=error,
                left_out=copies.left_out,
            )
            self._process.log(record)

        try:
            await copies.read()
            again = await self._reconcile_group(copies, deleted=deleted)
        except ApiError as error:
            log(str(error))
            raise
        log()
        return again

    def _copies_of(self, local: Workload, stopwatch: Stopwatch) -> Copies:
        count = self._passes[local.key] = self._passes.get(local.key, 0) + 1
        names, chance = self._workers.names_for(local), self._process.chance.about("order", local.name, count)
        remotes = {name: Remote(clients, stopwatch) for name in names if (clients := self._workers.connected(name))}
        return Copies(local, self._adapters[local.job_kind], remotes, chance)

    def _away(self, copies: Copies) -> list[str]:
        return [name for name in self._workers.names_for(copies.local) if name not in copies.remotes]

    async def _reconcile_group(self, copies: Copies, *, deleted: bool) -> float | None:
        """Take the first step that applies. Returns how soon the Workload needs another pass, if it does."""
        local, status = copies.local, copies.local.status

        # 1. A Workload that is gone, has finished or has no quota is withdrawn from every worker.
        if deleted or not local.holds_quota:
            await _on_each(copies.workers(), copies.remove_remote_objects)
            return self._settings.worker_lost_timeout if self._away(copies) else None

        # 2. When a copy has finished, so has the Workload.
        if finished := [name for name, copy in copies.by_worker.items() if copy.status.finished]:
            await copies.sync_job(finished[0])
            await self._client.update_status(local.with_status(finished=True))
            return None

        # 3. An eviction on the worker makes the manager evict the Workload too.
        if (worker := self._eviction.evicting_worker(copies)) is not None:
            if status.eviction is not None:
                return _PUT_OFF_RETRY if await copies.sync_job(worker) else None
            if copies.check.state == READY:
                return await self._retry(copies, f'Workload evicted on worker cluster: "{status.worker}"')

        # 4. Copies whose spec is out of date are removed, and the pass goes on.
        for name in [name for name, copy in copies.by_worker.items() if copy.active != local.active]:
            await copies.remove_remote_objects(name)

        # 5. The worker that admitted its copy runs the job.
        if (worker := self._winner.among(copies) or self._eviction.keeping_worker(copies)) is not None:
            return await self._sync_admitting_worker(worker, copies)

        # 6. The check is Ready, but the copy that made it so cannot be seen any more.
        if copies.check.state == READY:
            return await self._retry_if_worker_lost(copies)

        # 7. With orchestrated preemption, one worker at a time is allowed to preempt for the job.
        again = await self._open_a_preemption_gate(copies) if self._orchestrates else None

        # 8. No worker has the job yet, so each nominated one gets a copy.
        if awaits_nomination(local):
            await self._nominate_and_sync_workers(copies)
        return again

    async def _open_a_preemption_gate(self, copies: Copies) -> float | None:
        """The worker that was blocked first goes first. Gates that are open stay open."""
        now, held = self._clock.now, copies.by_worker
        blocked = copies.earliest(lambda copy: copy.status.blocked_on_gate_at if copy.preemption_gate_closed else None)
        if blocked is None:
            return None
        opened = [copy.status.gate_opened_at for copy in held.values() if copy.status.gate_opened_at is not None]
        if opened and (next_turn := max(opened) + _PREEMPTION_TURN) > now:
            return next_turn - now
        await copies.remotes[blocked].update_status(held[blocked].with_status(gate_opened_at=now))
        return _PREEMPTION_TURN

    async def _sync_admitting_worker(self, winner: str, copies: Copies) -> float | None:
        local, status = copies.local, copies.local.status
        for loser in [name for name in copies.holders() if name != winner]:
            await copies.remove_remote_objects(loser)
        if status.eviction is not None:
            why = Deactivation(EVICTED_ON_MANAGER, f"Evicted on manager: {status.eviction.message}")
            await copies.remotes[winner].update_status(copies.by_worker[winner].with_status(deactivation=why))
            return None
        put_off = await copies.sync_job(winner)
        if copies.check.state != RETRY:
            # The winner was chosen without a look at the worker that is already recorded.
            if status.worker not in ("", winner):
                raise Forbidden(f'attempting to change immutable ClusterName from "{status.worker}" to "{winner}"')
            if not status.worker and winner not in status.nominated:
                raise Forbidden("when setting clusterName it must be one of the nominatedClusterNames")
            message = f'The workload was admitted on "{winner}"'
            ready = local.with_check(copies.check.name, state=READY, message=message)
            await self._client.update_status(_with_worker(ready, winner, copies.by_worker[winner]))
            record_events(self._client, "MultiKueue")
        return _PUT_OFF_RETRY if put_off else self._settings.worker_lost_timeout

    async def _retry_if_worker_lost(self, copies: Copies) -> float | None:
        local, now = copies.local, self._clock.now
        worker = self._workers.by_name.get(local.status.worker) if local.status.worker in self._away(copies) else None
        if worker is None:
            return await self._retry(copies, "Admitting remote no longer exists")
        since = self._loss_timer.start(local, now if worker.lost_since is None else worker.lost_since)
        if (deadline := since + self._settings.worker_lost_timeout) > now:
            return deadline - now
        return await self._retry(copies, "Admitting remote lost")

    async def _retry(self, copies: Copies, why: str) -> float | None:
        await self._client.update_status(copies.local.with_check(copies.check.name, state=RETRY, message=why))
        return None

    async def _nominate_and_sync_workers(self, copies: Copies) -> None:
        local, nominated = copies.local, copies.local.status.nominated
        if self._settings.dispatcher == "AllAtOnce":
            copies.left_out = tuple(self._away(copies))
            if sorted(nominated) != sorted(copies.remotes):
                nominated = tuple(sorted(copies.remotes))
                await self._client.update_status(local.with_status(nominated=nominated))
        copy = replace(
            copy_of(local, self._process.cluster), status=WorkloadStatus(), has_preemption_gate=self._orchestrates
        )

        async def sync(worker: str) -> None:
            if worker in nominated and worker not in copies.by_worker:
                await copies.remotes[worker].create(copy)
            elif worker not in nominated and worker in copies.by_worker:
                await copies.remove_remote_objects(worker)

        await _on_each(copies.workers(), sync)
        if away := [name for name in nominated if name not in copies.remotes]:
            raise ApiError(f"cluster {away[0]}: no remote client for nominated cluster")


def _with_worker(local: Workload, worker: str, copy: Workload) -> Workload:
    """Where the worker has chosen topology domains, the manager no longer waits for them."""
    assert local.status.reservation is not None
    theirs = copy.status.reservation.assignments if copy.status.reservation else ()
    placed = [each.name for each in theirs if each.topology is not None]
    assignments = tuple(
        replace(each, topology_delayed=False) if each.name in placed else each
        for each in local.status.reservation.assignments
    )
    reservation = replace(local.status.reservation, assignments=assignments)
    return local.with_status(worker=worker, nominated=(), reservation=reservation)


async def _on_each(workers: Iterable[str], step: Callable[[str], Awaitable[None]]) -> None:
    """The workers are taken in turn. A failure on one does not keep the others from being tried."""
    errors = []
    for worker in workers:
        try:
            await step(worker)
        except ApiError as error:
            errors.append(error)
    if errors:
        raise errors[0]


class IncrementalDispatcher:
    """Each round nominates a few more workers, connected or not, and keeps the earlier ones."""

    def __init__(self, process: Process, client: Client, workers: Workers) -> None:
        self._clock, self._client, self._workers = process.clock, client, workers
        self._settings, self._workloads = MultiKueueSettings.of(process.settings), process.informer(Workload)
        # These are in memory only, so a restart opens the next round at once.
        self._round_ends: dict[str, float] = {}
        self._queue = Reconciler(
            process, self._reconcile, [self._workloads, workers], workers=self._settings.workload_workers
        )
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
        await self._client.update_status(workload.with_status(nominated=more))
        self._round_ends[key] = now + self._settings.dispatcher_round
        return None
