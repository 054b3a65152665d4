"""What the manager does on one worker: its calls, and the adapters that make those calls for each sort of job.

The calls have no cache and no deadline, and each kind has its own rate limit.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.connection import CONNECTION_LOST
from towtank.clusters.kube.api.errors import Forbidden, NotFound, Unanswered
from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import INSTANCE, STANDS_FOR, Job, JobStatus, Object, Patch, Pod, submitted_name
from towtank.clusters.kube.objects.job import pod_names
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.keys import MULTIKUEUE, ORIGIN, PREBUILT_WORKLOAD
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.pods import PodGroupIndex
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings

T = TypeVar("T", bound=Object)
R = TypeVar("R")

KINDS: tuple[type[Object], ...] = (Workload, Job, Pod)
# client-go repeats a read whose connection was lost, after this long.
_READ_RETRY = 1.0


class Clients:
    """Every attempt to connect makes new ones."""

    def __init__(self, process: Process, link: Link) -> None:
        settings = MultiKueueSettings.of(process.settings)
        limit = (settings.remote_qps, settings.remote_burst)
        self.clock, self.worker, self.ours = process.clock, link.target, Selector(ORIGIN, process.cluster)
        self.objects = {kind: process.client(*limit, link=link) for kind in KINDS}
        # A read of metadata alone goes through another client, with another bucket.
        self.metadata = {kind: process.client(*limit, link=link) for kind in (Job, Pod)}


@dataclass(slots=True)
class Stopwatch:
    """Adds up where the time of a series of calls went."""

    throttled: float = 0.0
    # Each worker's answers took this long, without the time that was throttled.
    waited: dict[str, float] = field(default_factory=lambda: defaultdict(float))


class Remote:
    def __init__(self, clients: Clients, stopwatch: Stopwatch) -> None:
        self.origin, self._clients, self._stopwatch = clients.ours.value, clients, stopwatch

    async def get(self, kind: type[T], namespace: str, name: str) -> T | None:
        return await self._read(self._clients.objects[kind], lambda client: client.get(kind, namespace, name))

    async def get_metadata(self, kind: type[Job | Pod], namespace: str, name: str) -> Object | None:
        return await self._read(self._clients.metadata[kind], lambda client: client.get(kind, namespace, name))

    async def copies(self) -> tuple[Workload, ...]:
        ours = self._clients.ours
        return await self._read(self._clients.objects[Workload], lambda client: client.list(Workload, "", ours))

    async def create(self, thing: Object) -> None:
        await self._call(self._clients.objects[type(thing)], lambda client: client.create(thing))

    async def update(self, thing: Object) -> None:
        await self._call(self._clients.objects[type(thing)], lambda client: client.update(thing))

    async def update_status(self, thing: Object) -> None:
        await self._call(self._clients.objects[type(thing)], lambda client: client.update_status(thing))

    async def delete(self, thing: Object) -> None:
        with suppress(NotFound):
            await self._call(self._clients.objects[type(thing)], lambda client: client.delete(thing))

    async def _read(self, client: Client, send: Callable[[Client], Awaitable[R]]) -> R:
        while True:
            try:
                return await self._call(client, send)
            except Unanswered as error:
                if str(error) != CONNECTION_LOST:
                    raise
            await self._clients.clock.sleep(_READ_RETRY)
            self._stopwatch.waited[self._clients.worker] += _READ_RETRY

    async def _call(self, client: Client, send: Callable[[Client], Awaitable[R]]) -> R:
        clock, before = self._clients.clock, client.throttled
        began, reply = clock.now, send(client)
        throttled = client.throttled - before
        try:
            return await reply
        finally:
            self._stopwatch.throttled += throttled
            self._stopwatch.waited[self._clients.worker] += clock.now - began - throttled


def copy_of(thing: T, origin: str, **labels: str) -> T:
    labels = {**thing.labels, ORIGIN: origin, **labels}
    return replace(thing, uid="", version=0, created=0.0, finalizers=(), owner="", labels=labels)


class Adapter(ABC):
    """Creates one sort of job on a worker, copies its status back, and deletes it there."""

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

    def is_managed(self, workload: Workload) -> bool:
        """Whether the manager's own controllers leave the job alone."""
        return True

    def main_name(self, workload: Workload) -> str:
        return workload.job

    async def delete_found(self, workload: Workload, found: Object, remote: Remote) -> None:
        await remote.delete(found)

    @abstractmethod
    async def create_or_copy_status(self, workload: Workload, remote: Remote) -> bool: ...


class StatusCopy:
    """Decides what the manager's Job shows of the worker's."""

    def of(self, theirs: JobStatus, local: Job) -> JobStatus:
        """If the worker has started the job again unseen, the API server refuses the new start time for ever."""
        return theirs


class KeepStartTime(StatusCopy):
    def of(self, theirs: JobStatus, local: Job) -> JobStatus:
        is_fixed = local.status.started is not None and not local.suspend
        return replace(theirs, started=local.status.started) if is_fixed else theirs


class JobAdapter(Adapter):
    kind = Job

    def __init__(self, process: Process, client: Client) -> None:
        self._jobs, self._client = process.informer(Job), client
        self._status_copy = process.picks.build(StatusCopy)

    def is_managed(self, workload: Workload) -> bool:
        job = self._jobs.get(workload.namespace, workload.job)
        return job is None or job.managed_by == MULTIKUEUE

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
        put_off = local.suspend and not theirs.suspend and not theirs.status.finished
        status = replace(local.status, suspended=True) if put_off else self._status_copy.of(theirs.status, local)
        if status != local.status:
            await self._client.update_status(replace(local, status=status))
        return put_off


class JobAdapterWithoutTtl(JobAdapter):
    def copy(self, job: Job) -> Job:
        return replace(super().copy(job), ttl=None)


class PodAdapter(Adapter):
    """Every pod of a group costs its own calls, one after the other, on every pass."""

    kind = Pod

    def __init__(self, client: Client, groups: PodGroupIndex) -> None:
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
