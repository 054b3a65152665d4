"""Kueue's integration for plain pods and groups of them, which it holds back with a scheduling gate.

A Deployment's pods are plain pods to it. A StatefulSet's are one group, which is admitted before most of them exist.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import Forbidden, NotFound
from towtank.clusters.kube.api.workqueue import all_of
from towtank.clusters.kube.objects import Patch, Pod, PodSpec, submitted_name
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.jobs import GenericJob, JobReconciler, whole_number
from towtank.clusters.systems.kueue.keys import ADMISSION_GATE, POD_GROUP_NAME
from towtank.clusters.systems.kueue.objects.configuration import Configuration, RequeuingStrategy
from towtank.clusters.systems.kueue.objects.workload import UNGATE_REFUSED, Eviction, PodSet, Workload
from towtank.clusters.systems.kueue.pod_sets import PodSetInfo, pod_set_of
from towtank.clusters.systems.kueue.webhooks import role_of

_UNGATE = Patch(drop_gates=(ADMISSION_GATE,))
_PARALLEL_UNGATINGS = 8
_MOST_POD_SETS = 18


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

    async def run(self, pods: Sequence[tuple[Pod, PodSetInfo]], workload: Workload) -> None:
        """If a webhook refuses this, it is tried again for ever, and the Workload keeps its quota."""
        changes = [(pod, info.merge(pod)) for pod, info in pods]
        for first in range(0, len(changes), _PARALLEL_UNGATINGS):
            await all_of(self.process, [self._ungate(*each) for each in changes[first : first + _PARALLEL_UNGATINGS]])

    async def _ungate(self, pod: Pod, admitted: Pod) -> None:
        # With another gate on the pod, this counts as done all the same.
        if admitted == pod:
            await self.client.patch(Pod, pod.namespace, pod.name, _UNGATE)
        else:
            await self.client.update(_UNGATE.apply(admitted))


class RollBackFailedUngate(Ungating):
    async def run(self, pods: Sequence[tuple[Pod, PodSetInfo]], workload: Workload) -> None:
        try:
            await super().run(pods, workload)
        except Forbidden as refusal:
            eviction = Eviction(UNGATE_REFUSED, str(refusal), self.process.clock.now, loses_place=True)
            await self.client.update_status(workload.evicted_with_backoff(eviction, RequeuingStrategy()))


class PodGroupIndex:
    """An index of the managed pods that are not being deleted. A lone pod is a group with its own name."""

    def __init__(self, process: Process) -> None:
        self._groups: dict[str, dict[str, Pod]] = {}
        # A StatefulSet owns its Workload, which outlives the pods. While it has none, its last pod stands for it here.
        self._emptied: dict[str, Pod] = {}
        process.informer(Pod).on_change(self._on_pod)

    def get(self, key: str) -> list[Pod]:
        return [pod for _, pod in sorted(self._groups.get(key, {}).items())]

    def last_pod_of(self, key: str) -> Pod | None:
        return self._emptied.get(key)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and (group := self._groups.get(key := group_key(old))) is not None:
            group.pop(old.name, None)
            if not group:
                del self._groups[key]
                if _will_be_replaced(old):
                    self._emptied[key] = old
        if new is not None and keys.MANAGED in new.labels and not new.deleting:
            self._groups.setdefault(group_key(new), {})[new.name] = new
            self._emptied.pop(group_key(new), None)


def group_key(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.labels.get(POD_GROUP_NAME, pod.name)}"


def _will_be_replaced(pod: Pod) -> bool:
    is_of_stateful_set = pod.annotations.get(keys.SUSPENDING_PARENT) == "statefulset" and POD_GROUP_NAME in pod.labels
    return is_of_stateful_set and not pod.status.finished and keys.ORIGIN not in pod.labels


class PodGroup:
    """Sorts the pods that bear one group's name into those that its Workload covers, and those that are too many."""

    def __init__(self, first: Pod, pods: Sequence[Pod], workload: Workload | None) -> None:
        self.first, self.name = first, first.labels.get(POD_GROUP_NAME, "")
        self.size = max(1, whole_number(first.annotations.get(keys.POD_GROUP_SIZE, "")) or 1) if self.name else 1
        self.is_fast = first.annotations.get(keys.POD_GROUP_FAST_ADMISSION) == "true"
        self.is_serving = bool(self.name) and first.annotations.get(keys.POD_GROUP_SERVING) == "true"
        self.members: list[Pod] = []
        self.excess: list[Pod] = []
        # Until there is a Workload, only the total is known. Later, a pod of a role that it lacks is left gated.
        room = {each.name: each.count for each in workload.pod_sets} if workload else {"": self.size}
        for pod in sorted(pods, key=lambda pod: (ADMISSION_GATE in pod.spec.gates, pod.created // 1)):
            if (role := role_of(pod) if workload else "") in room:
                (self.members if room[role] > 0 else self.excess).append(pod)
                room[role] -= 1

    @property
    def is_whole(self) -> bool:
        return len(self.members) >= self.size

    def pod_sets(self) -> tuple[PodSet, ...]:
        if self.is_fast:
            return (pod_set_of(role_of(self.first), self.size, self.first),)
        counts, samples = Counter(map(role_of, self.members)), {role_of(pod): pod for pod in reversed(self.members)}
        return tuple(pod_set_of(role, counts[role], samples[role]) for role in sorted(counts))

    def is_consistent(self) -> bool:
        """Pods that disagree about their queue or their number never get a Workload."""
        stated = {(pod.labels.get(keys.QUEUE_NAME), pod.annotations.get(keys.POD_GROUP_SIZE)) for pod in self.members}
        return len(stated) == 1


class PodJob(GenericJob):
    def __init__(self, group: PodGroup, workload: Workload | None, rule: QueueingRule, ungating: Ungating) -> None:
        self._group, self._ungating, self._client = group, ungating, ungating.client
        first, pods = group.first, group.members
        self.main = first
        if group.name:
            self.kind, self.name, self.submitted_name = "PodGroup", group.name, group.name
        else:
            self.kind, self.name, self.submitted_name = "Pod", first.name, submitted_name(first)
        self.complete = workload is not None or (
            (group.is_whole or group.is_fast)
            and group.is_consistent()
            and len(group.pod_sets()) <= _MOST_POD_SETS
            and rule.allows(pods)
        )

        succeeded = [pod for pod in pods if pod.status.finished]
        unfinished = [pod for pod in pods if not pod.status.finished]
        self._gated = [pod for pod in unfinished if ADMISSION_GATE in pod.spec.gates]
        self._ungated = [pod for pod in unfinished if ADMISSION_GATE not in pod.spec.gates]
        self.suspended, self.active = bool(self._gated or group.excess), bool(self._ungated)
        # A pod that has succeeded is not ready, so the rest of its group has only the recovery timeout left.
        self.ready = group.is_whole and all(pod.status.phase == "Running" for pod in pods)
        self.reclaimable = {} if group.is_serving else dict(Counter(map(role_of, succeeded)))
        # A group that has lost a pod keeps that pod's quota for a replacement, until it is evicted.
        awaits_pods = group.is_serving or (workload is not None and workload.status.eviction is None)
        self.finished = len(succeeded) >= group.size or (bool(succeeded) and not unfinished and not awaits_pods)

    def describe(self) -> tuple[PodSpec, tuple[PodSet, ...]]:
        return self._group.first.spec, self._group.pod_sets()

    async def start(self, workload: Workload, infos: Sequence[PodSetInfo]) -> None:
        await self._delete_excess()
        # On a MultiKueue manager the pods stay gated, while their copies run on a worker.
        if workload.dispatch_check is None and (self._group.is_whole or self._group.is_fast or self.active):
            by_role = {info.name: info for info in infos}
            await self._ungating.run([(pod, by_role[role_of(pod)]) for pod in self._gated], workload)

    async def stop(self, workload: Workload | None) -> None:
        """A gate cannot be put back, so the pods that have lost theirs are deleted."""
        await self._delete_excess()
        for pod in self._ungated:
            # Upstream first says why, in a condition of the pod.
            await self._ungating.process.clock.sleep_until(self._client.spend_token())
            with suppress(NotFound):
                await self._client.delete(pod)

    async def _delete_excess(self) -> None:
        for pod in self._group.excess:
            with suppress(NotFound):
                await self._client.delete(pod)


class PodReconciler(JobReconciler):
    job_kinds = ("Pod", "PodGroup")

    def __init__(self, process: Process, client: Client, groups: PodGroupIndex, configuration: Configuration) -> None:
        self._groups, pods = groups, process.informer(Pod)
        self._rule, self._ungating = process.picks.build(QueueingRule), process.picks.build(Ungating, process, client)
        super().__init__(process, client, [pods], configuration.pod_workers)
        pods.on_change(self._on_pod)

    def load(self, key: str) -> GenericJob | None:
        pods, workload = self._groups.get(key), self._workloads.objects.get(key)
        if (first := pods[0] if pods else self._groups.last_pod_of(key)) is None:
            return None
        return PodJob(PodGroup(first, pods, workload), workload, self._rule, self._ungating)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) is not None and keys.MANAGED in pod.labels:
            self.queue.add(group_key(pod))
        if old is not None and new is not None and old.labels is not new.labels and keys.MANAGED in old.labels:
            self.queue.leave_for_resync(group_key(old))
