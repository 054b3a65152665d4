"""The Workload controller: it admits a Workload whose check is ready, evicts one that fails, and requeues it."""

from contextlib import suppress

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import NotFound
from towtank.clusters.kube.api.workqueue import Reconciler
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.cache import cluster_queue_of
from towtank.clusters.systems.kueue.checks import Checks
from towtank.clusters.systems.kueue.objects.checks import REJECTED, RETRY, CheckState
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, LocalQueue
from towtank.clusters.systems.kueue.objects.workload import (
    ADMISSION_CHECK,
    DEACTIVATED,
    PODS_READY_TIMEOUT,
    Deactivation,
    Eviction,
    Workload,
)
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.clusters.systems.kueue.settings import KueueSettings


def record_events(client: Client, *reasons: str) -> None:
    """The model keeps no Events, but each takes a token from Kueue's one bucket. Nobody waits for them."""
    for _ in reasons:
        client.spend_token()


class WorkloadController:
    def __init__(self, process: Process, client: Client, checks: Checks) -> None:
        self._checks = checks
        self._process, self._clock, self._client = process, process.clock, client
        self._workloads, settings = process.informer(Workload), KueueSettings.of(process.settings)
        self._ready_timeout = settings.wait_for_pods_ready
        caches = [self._workloads, process.informer(ClusterQueue), process.informer(LocalQueue), checks]
        queue = Reconciler(process, self._reconcile, caches, workers=settings.workload_workers)  # type: ignore[arg-type]
        self._workloads.on_change(lambda old, new: queue.add(new.key) if new else None)

    async def _reconcile(self, key: str) -> float | None:
        workload = self._workloads.objects.get(key)
        if workload is None or workload.status.finished:
            return None
        step = None
        with suppress(NotFound):
            if workload.active and workload.status.deactivation:
                await self._client.update(replace(workload, active=False))
            elif isinstance(step := self._next_step(workload), Workload):
                await self._client.update_status(step)
                if step.admitted != workload.admitted or step.status.eviction != workload.status.eviction:
                    record_events(self._client, "Evicted" if step.status.eviction else "Admitted")
        return step if isinstance(step, float) else None

    def _next_step(self, workload: Workload) -> Workload | float | None:
        """Return the Workload with the status to write, or else how soon there may be one."""
        status, now = workload.status, self._clock.now
        if not workload.active:
            if status.eviction is not None:
                return None
            message = f"The workload is deactivated due to {status.deactivation.message if status.deactivation else ''}"
            return workload.evicted(Eviction(DEACTIVATED, message, now))
        if status.reservation is None and status.requeue_at is not None:
            return status.requeue_at - now if status.requeue_at > now else workload.with_status(requeue_at=None)
        queue = cluster_queue_of(self._process, workload)
        if isinstance(queue, ClusterQueue) and (checks := self._checks.states_for(workload, queue)) != status.checks:
            return workload.with_status(checks=checks)
        if status.reservation is None:
            is_news = isinstance(queue, Reason) and status.reasons != (queue,)
            return workload.with_status(reasons=(queue,)) if is_news else None
        if status.eviction is not None:
            return None
        if rejected := workload.checks_in(REJECTED):
            return workload.with_status(deactivation=Deactivation(ADMISSION_CHECK, _in_words(rejected)))
        if retried := workload.checks_in(RETRY):
            eviction = Eviction(ADMISSION_CHECK, f"Evicted due to {_in_words(retried)}", now, loses_place=True)
            return workload.evicted(eviction, requeue_at=now + max(check.requeue_after for check in retried))
        if status.admitted_at is None:
            is_ready = workload.checks_ready and not workload.topology_pending
            return workload.with_status(admitted_at=now) if is_ready else None
        if status.pods_ready:
            return None
        deadline = (status.admitted_at if status.unready_since is None else status.unready_since) + self._ready_timeout
        if deadline > now:
            return deadline - now
        message = f"Exceeded the PodsReady timeout {workload.key}"
        return workload.evicted_with_backoff(Eviction(PODS_READY_TIMEOUT, message, now, loses_place=True))


def _in_words(checks: list[CheckState]) -> str:
    each = "; ".join(f'"{check.name}" ({check.message})' if check.message else f'"{check.name}"' for check in checks)
    return f"{'AdmissionChecks' if len(checks) > 1 else 'AdmissionCheck'} in {checks[0].state} state: {each}"
