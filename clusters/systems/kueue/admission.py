"""Kueue's scheduler: it admits workloads while their queue has quota, best effort and first in, first out."""

import math

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.kube.objects import Pod, Resources
from towtank.clusters.kube.objects.resources import total
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.objects import ADMISSION_GATE, QUEUE_NAME, ClusterQueue, Workload


class Admission:
    def __init__(self, process: Process, client: Client) -> None:
        self._clock, self._client = process.clock, client
        self._pods, self._queues = process.informer(Pod), process.informer(ClusterQueue)
        self._workloads = process.informer(Workload)
        # Writes that the cache has not shown yet, by UID. Without them, quota would be given out twice.
        self._assumed: dict[str, Workload] = {}
        self._work = Controller(process, self._admit, [self._pods, self._queues, self._workloads])
        self._queues.on_change(lambda old, new: self._work.add(new.name) if new else None)
        self._workloads.on_change(self._on_workload)
        self._pods.on_change(self._on_pod)

    def is_eligible(self, pod: Pod) -> bool:
        return True

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        workload = new or old
        assert workload is not None
        assumed = self._assumed.get(workload.uid)
        if assumed is not None and (new is None or new.version >= assumed.version):
            del self._assumed[workload.uid]
        self._work.add(workload.queue)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old and new and old.spec.gates != new.spec.gates and QUEUE_NAME in new.labels:
            self._work.add(new.labels[QUEUE_NAME])

    async def _admit(self, name: str) -> float | None:
        if (queue := self._queues.get("", name)) is None:
            return None
        members = [self._assumed.get(each.uid, each) for each in self._workloads.objects.values() if each.queue == name]
        used = total(each.requests for each in members if each.admitted_at is not None)
        waiting = sorted((each for each in members if each.admitted_at is None), key=_turn)
        now = self._clock.now
        for workload in waiting:
            pod = self._pods.objects.get(workload.key)
            if workload.requeue_at > now or pod is None or not self.is_eligible(pod):
                continue
            if not (shortage := _shortage(queue, used, workload)):
                await self._write(replace(workload, admitted_at=self._clock.now, message=""))
                used = total([used, workload.requests])
            elif shortage != workload.message:
                await self._write(replace(workload, message=shortage))
        return min((each.requeue_at - self._clock.now for each in waiting if each.requeue_at > now), default=None)

    async def _write(self, workload: Workload) -> None:
        written = await self._client.update(workload)
        if (cached := self._workloads.objects.get(workload.key)) and cached.version < written.version:
            self._assumed[workload.uid] = written


class AdmitAfterOtherGates(Admission):
    def is_eligible(self, pod: Pod) -> bool:
        return all(gate == ADMISSION_GATE for gate in pod.spec.gates)


def _shortage(queue: ClusterQueue, used: Resources, workload: Workload) -> str:
    """Why the workload does not fit in the queue, or "" if it does."""
    for resource, amount in workload.requests.items():
        if (quota := queue.quota.get(resource)) is None:
            # Pods are counted only by a queue that has a quota for them.
            if amount and resource != "pods":
                return f"resource {resource} unavailable in ClusterQueue"
        elif amount > quota:
            return f"insufficient quota for {resource}, request > maximum capacity"
    for resource, amount in workload.requests.items():
        if amount and used.get(resource, 0) + amount > queue.quota.get(resource, math.inf):
            return f"insufficient unused quota for {resource}"
    return ""


def _turn(workload: Workload) -> tuple[int, float]:
    """An evicted workload takes its place by the time of its eviction."""
    return -workload.priority, workload.created if workload.evicted_at is None else workload.evicted_at
