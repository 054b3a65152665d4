"""Kueue's integration for plain pods and groups of them, which it holds back with a scheduling gate."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import Forbidden, NotFound
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.api.workqueue import all_of
from towtank.clusters.kube.objects import Patch, Placement, Pod, submitted_name
from towtank.clusters.kube.objects.job import JOB_NAME
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.jobs import GenericJob, JobReconciler
from towtank.clusters.systems.kueue.keys import ADMISSION_GATE, POD_GROUP_NAME, POD_GROUP_SIZE, QUEUE_NAME
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.workload import UNGATE_REFUSED, Eviction, Workload
from towtank.clusters.systems.kueue.pod_sets import PodSetInfo, pod_set_of

_UNGATE = Patch(drop_gates=(ADMISSION_GATE,))
_PARALLEL_UNGATINGS = 8


def is_queued(pod: Pod) -> bool:
    """A Job's pods are left alone, since their Job is what waits."""
    return QUEUE_NAME in pod.labels and not (pod.owner and JOB_NAME in pod.labels)


def gate_queued_pod(store: Store, pod: Pod) -> Pod:
    """This is Kueue's webhook for pods."""
    if not is_queued(pod) or ADMISSION_GATE in pod.spec.gates:
        return pod
    return replace(pod, spec=replace(pod.spec, gates=(*pod.spec.gates, ADMISSION_GATE)))


class QueueingRule:
    """Decides whether pods that have all arrived get their Workload yet."""

    def allows(self, pods: Sequence[Pod]) -> bool:
        return True


class AdmitAfterOtherGates(QueueingRule):
    def allows(self, pods: Sequence[Pod]) -> bool:
        return all(gate == ADMISSION_GATE for pod in pods for gate in pod.spec.gates)


class Ungating:
    def __init__(self, process: Process, client: Client) -> None:
        self.process, self.client = process, client

    async def run(self, pods: Sequence[Pod], workload: Workload, placement: Placement) -> None:
        """If a webhook refuses this, it is tried again for ever, and the Workload keeps its quota."""
        for first in range(0, len(pods), _PARALLEL_UNGATINGS):
            batch = pods[first : first + _PARALLEL_UNGATINGS]
            await all_of(self.process, [self._ungate(pod, placement) for pod in batch])

    async def _ungate(self, pod: Pod, placement: Placement) -> None:
        # With another gate on the pod, this counts as done all the same.
        if placement == pod.spec.placement:
            await self.client.patch(Pod, pod.namespace, pod.name, _UNGATE)
        else:
            await self.client.update(_UNGATE.apply(replace(pod, spec=replace(pod.spec, placement=placement))))


class RollBackFailedUngate(Ungating):
    async def run(self, pods: Sequence[Pod], workload: Workload, placement: Placement) -> None:
        try:
            await super().run(pods, workload, placement)
        except Forbidden as refusal:
            eviction = Eviction(UNGATE_REFUSED, str(refusal), self.process.clock.now, loses_place=True)
            await self.client.update_status(workload.evicted_with_backoff(eviction))


class PodGroupIndex:
    """An index of the queued pods that are not being deleted. A lone pod is a group with its own name."""

    def __init__(self, process: Process) -> None:
        self._groups: dict[str, dict[str, Pod]] = {}
        process.informer(Pod).on_change(self._on_pod)

    def get(self, key: str) -> list[Pod]:
        return [pod for _, pod in sorted(self._groups.get(key, {}).items())]

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and (group := self._groups.get(group_key(old))) is not None:
            group.pop(old.name, None)
            if not group:
                del self._groups[group_key(old)]
        if new is not None and is_queued(new) and not new.deleting:
            self._groups.setdefault(group_key(new), {})[new.name] = new


def group_key(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.labels.get(POD_GROUP_NAME, pod.name)}"


class PodJob(GenericJob):
    def __init__(self, client: Client, pods: Sequence[Pod], rule: QueueingRule, ungating: Ungating) -> None:
        self._client, self._ungating, first = client, ungating, pods[0]
        self.main, self.spec = first, first.spec
        if group := first.labels.get(POD_GROUP_NAME):
            size = first.annotations.get(POD_GROUP_SIZE, "")
            self.kind, self.name, self.submitted_name = "PodGroup", group, group
            self.size = max(1, int(size[:9])) if size.isdecimal() else 1
        else:
            self.kind, self.name, self.submitted_name, self.size = "Pod", first.name, submitted_name(first), 1
        unfinished = [pod for pod in pods if not pod.status.finished]
        self._gated = [pod for pod in unfinished if ADMISSION_GATE in pod.spec.gates]
        self._ungated = [pod for pod in unfinished if ADMISSION_GATE not in pod.spec.gates]
        self._all_there = len(pods) >= self.size
        self.complete = self._all_there and rule.allows(pods)
        self.suspended, self.active = bool(self._gated), bool(self._ungated)
        succeeded, self.finished = len(pods) - len(unfinished), not unfinished
        self.pod_sets = (pod_set_of("main", self.size, first),)
        self.reclaimable = {"main": succeeded} if 0 < succeeded < self.size else {}
        self.ready = self._all_there and all(pod.status.phase == "Running" for pod in unfinished)

    async def start(self, workload: Workload, infos: Sequence[PodSetInfo]) -> None:
        # On a MultiKueue manager the pods stay gated, while their copies run on a worker.
        if workload.dispatch_check is None and (self._all_there or self.active):
            await self._ungating.run(self._gated, workload, infos[0].merge(self._gated[0]).spec.placement)

    async def stop(self, workload: Workload | None) -> None:
        """A gate cannot be put back, so the pods that have lost theirs are deleted."""
        for pod in self._ungated:
            # Upstream first says why, in a condition of the pod.
            await self._ungating.process.clock.sleep_until(self._client.spend_token())
            with suppress(NotFound):
                await self._client.delete(pod)


class PodReconciler(JobReconciler):
    job_kinds = ("Pod", "PodGroup")

    def __init__(self, process: Process, client: Client, groups: PodGroupIndex, configuration: Configuration) -> None:
        self._groups, pods = groups, process.informer(Pod)
        self._rule, self._ungating = process.picks.build(QueueingRule), process.picks.build(Ungating, process, client)
        super().__init__(process, client, pods, configuration.pod_workers)
        pods.on_change(self._on_pod)

    def load(self, key: str) -> GenericJob | None:
        pods = self._groups.get(key)
        return PodJob(self.client, pods, self._rule, self._ungating) if pods else None

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) is not None and is_queued(pod):
            self.queue.add(group_key(pod))
