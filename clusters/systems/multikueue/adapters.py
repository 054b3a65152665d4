"""For each sort of job: how it is created on a worker, how its status comes back, and how it is deleted there."""

from abc import ABC, abstractmethod
from typing import ClassVar, TypeVar

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import Forbidden, NotFound
from towtank.clusters.kube.objects import INSTANCE, STANDS_FOR, Job, JobStatus, Object, Patch, Pod, submitted_name
from towtank.clusters.kube.objects.job import pod_names
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.keys import ORIGIN, PREBUILT_WORKLOAD
from towtank.clusters.systems.kueue.objects import Workload
from towtank.clusters.systems.kueue.pods import PodGroups
from towtank.clusters.systems.multikueue.remote import Remote

T = TypeVar("T", bound=Object)


def copy_of(thing: T, origin: str, **labels: str) -> T:
    labels = {**thing.labels, ORIGIN: origin, **labels}
    return replace(thing, uid="", version=0, created=0.0, finalizers=(), owner="", labels=labels)


class Adapter(ABC):
    kind: ClassVar[type[Job | Pod]]

    async def sync(self, workload: Workload, remote: Remote) -> bool:
        """Create the job on the worker, or copy its status from there. Returns whether that had to be put off."""
        found = await remote.get_metadata(self.kind, workload.namespace, self.main_name(workload))
        if found is not None and found.labels.get(ORIGIN) != remote.origin:
            raise Forbidden(f"the worker's {found.key} is not owned by MultiKueue")
        return await self.create_or_copy_status(workload, remote)

    async def delete(self, workload: Workload, remote: Remote) -> None:
        found = await remote.get_metadata(self.kind, workload.namespace, self.main_name(workload))
        if found is not None and found.labels.get(ORIGIN) == remote.origin:
            await self.delete_found(workload, found, remote)

    def main_name(self, workload: Workload) -> str:
        return workload.job

    async def delete_found(self, workload: Workload, found: Object, remote: Remote) -> None:
        await remote.delete(found)

    @abstractmethod
    async def create_or_copy_status(self, workload: Workload, remote: Remote) -> bool: ...


class JobAdapter(Adapter):
    kind = Job

    def __init__(self, process: Process, client: Client) -> None:
        self._jobs, self._client = process.informer(Job), client

    def copy(self, job: Job) -> Job:
        """The worker's Job controller is to run it. It keeps its TTL, so it may be gone before its status is read."""
        return replace(job, managed_by="", status=JobStatus())

    async def create_or_copy_status(self, workload: Workload, remote: Remote) -> bool:
        if (local := self._jobs.get(workload.namespace, workload.job)) is None:
            raise NotFound(f'jobs "{workload.job}" not found')
        if (theirs := await remote.get(Job, local.namespace, local.name)) is None:
            await remote.create(copy_of(self.copy(local), remote.origin, **{PREBUILT_WORKLOAD: workload.name}))
            return False
        # The API server would refuse active pods in the status of a suspended Job.
        put_off = local.suspend and not theirs.suspend and theirs.status.completed is None
        status = replace(local.status, suspended=True) if put_off else theirs.status
        if status != local.status:
            await self._client.update_status(replace(local, status=status))
        return put_off


class JobAdapterWithoutTtl(JobAdapter):
    def copy(self, job: Job) -> Job:
        return replace(super().copy(job), ttl=None)


class PodAdapter(Adapter):
    """Every pod of a group costs its own calls, one after the other, on every pass."""

    kind = Pod

    def __init__(self, client: Client, groups: PodGroups) -> None:
        self._client, self._groups = client, groups

    def main_name(self, workload: Workload) -> str:
        return self._names(workload)[0]

    async def create_or_copy_status(self, workload: Workload, remote: Remote) -> bool:
        for local in self._locals(workload):
            if (theirs := await remote.get(Pod, local.namespace, local.name)) is not None:
                status = theirs.status
                # Until the copy has a node, the manager's pod goes on saying that it is gated.
                scheduled = status.scheduled if theirs.node else None
                patch = Patch(phase=status.phase, started=status.started, scheduled=scheduled)
                await self._client.patch(Pod, local.namespace, local.name, patch)
            else:
                marked = replace(
                    local, annotations={**local.annotations, STANDS_FOR: submitted_name(local), INSTANCE: ""}
                )
                await remote.create(copy_of(marked, remote.origin, **{PREBUILT_WORKLOAD: workload.name}))
        return False

    async def delete_found(self, workload: Workload, found: Object, remote: Remote) -> None:
        await remote.get(Pod, found.namespace, found.name)
        # The first pod goes last, since a later pass knows by that one that something is left.
        for name in reversed(self._names(workload)):
            await remote.delete(Pod(name=name, namespace=workload.namespace))

    def _locals(self, workload: Workload) -> list[Pod]:
        return self._groups.get(f"{workload.namespace}/{workload.job}")

    def _names(self, workload: Workload) -> list[str]:
        return [pod.name for pod in self._locals(workload)] or pod_names(workload.job, workload.count)


Adapters = dict[str, Adapter]
