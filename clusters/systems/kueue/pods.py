"""Kueue's pod controller: it gives each queued pod a workload, and ungates the pod once that is admitted."""

import math
from contextlib import suppress

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import Forbidden, NotFound
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.kube.objects import STANDS_FOR, Object, Patch, Pod, submitted_name
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.objects import ADMISSION_GATE, QUEUE_NAME, Workload
from towtank.clusters.systems.kueue.settings import KueueSettings

_UNGATE = Patch(drop_gates=(ADMISSION_GATE,))
# The backoff of `waitForPodsReady.requeuingStrategy`.
_FIRST_REQUEUE, _LONGEST_REQUEUE = 60.0, 3600.0


class PodController:
    def __init__(self, process: Process, client: Client) -> None:
        self._clock, self._client = process.clock, client
        self._ready_timeout = KueueSettings.of(process.settings).wait_for_pods_ready
        self._pods, self._workloads = process.informer(Pod), process.informer(Workload)
        self._queue = Controller(process, self._reconcile, [self._pods, self._workloads])
        self._pods.on_change(self._on_change)
        self._workloads.on_change(self._on_change)

    def _on_change(self, old: Object | None, new: Object | None) -> None:
        thing = new or old
        if isinstance(thing, Workload) or (thing is not None and QUEUE_NAME in thing.labels):
            self._queue.add(thing.key)

    async def _reconcile(self, key: str) -> float | None:
        pod, workload = self._pods.objects.get(key), self._workloads.objects.get(key)
        if pod is None or pod.deleting or pod.status.finished:
            if workload is not None:
                await self._delete(workload)
        elif workload is None:
            await self._client.create(_workload_for(pod))
        elif workload.admitted_at is not None:
            return await self._run(pod, workload, workload.admitted_at)
        elif workload.evictions and ADMISSION_GATE not in pod.spec.gates:
            # A gate cannot be put back, so an evicted pod is deleted.
            await self._delete(pod)
        return None

    async def _run(self, pod: Pod, workload: Workload, admitted_at: float) -> float | None:
        left = math.inf if pod.status.phase == "Running" else admitted_at + self._ready_timeout - self._clock.now
        if left <= 0:
            await self._evict(workload)
            return None
        if left != math.inf:
            self._queue.add_after(pod.key, left)
        if ADMISSION_GATE in pod.spec.gates:
            await self.ungate(pod, workload)
        # With another gate on the pod, this counts as done all the same.
        return None

    async def ungate(self, pod: Pod, workload: Workload) -> None:
        """If a webhook refuses this, it is tried again for ever, and the workload keeps its quota."""
        await self._client.patch(Pod, pod.namespace, pod.name, _UNGATE)

    async def _evict(self, workload: Workload) -> None:
        backoff = min(_FIRST_REQUEUE * 2 ** min(workload.evictions, 30), _LONGEST_REQUEUE)
        now = self._clock.now
        evicted = replace(
            workload, admitted_at=None, evictions=workload.evictions + 1, evicted_at=now, requeue_at=now + backoff
        )
        await self._client.update(evicted)

    async def _delete(self, thing: Object) -> None:
        with suppress(NotFound):
            await self._client.delete(thing)


class RollBackFailedUngate(PodController):
    async def ungate(self, pod: Pod, workload: Workload) -> None:
        try:
            await super().ungate(pod, workload)
        except Forbidden:
            await self._evict(workload)


def _workload_for(pod: Pod) -> Workload:
    return Workload(
        name=pod.name,
        namespace=pod.namespace,
        annotations={STANDS_FOR: submitted_name(pod)},
        queue=pod.labels[QUEUE_NAME],
        requests={**pod.spec.requests, "pods": 1},
        priority=pod.spec.priority,
    )
