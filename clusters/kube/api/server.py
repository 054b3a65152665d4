"""The API server's rules: versions, conflicts, status, finalizers, binding and admission.

It answers at once. Time, connections and faults are the business of `endpoint`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from towtank.clusters.kube.api.admission import Step, ask_webhooks
from towtank.clusters.kube.api.errors import AlreadyExists, Conflict, Forbidden, NotFound
from towtank.clusters.kube.api.messages import Request
from towtank.clusters.kube.api.store import Store, Table
from towtank.clusters.kube.objects import Condition, Job, JobStatus, Namespace, Object, Pod, PodStatus, plural
from towtank.clusters.kube.objects.job import BATCH_JOB
from towtank.clusters.kube.objects.pod import SCHEDULING_GATED
from towtank.clusters.sim.loop import ModelLoop

_SCHEDULED = Condition(True)
_PENDING = PodStatus("Pending")
_GATED = PodStatus(
    "Pending", Condition(False, SCHEDULING_GATED, "Scheduling is blocked due to non-empty scheduling gates")
)

Objects = tuple[Any, ...]
T = TypeVar("T", bound=Object)


class ApiServer:
    def __init__(
        self, cluster: str, clock: ModelLoop, kinds: Iterable[type[Object]], admission: Sequence[Step]
    ) -> None:
        self.cluster = cluster
        self.store = Store(kinds)
        self._clock = clock
        self._admission = admission
        # The mutating webhooks for new Jobs.
        self.job_webhooks: list[Callable[[Store, Job], Job]] = []
        self._created = 0
        self.verbs: dict[str, Callable[[Table, Request], Objects]] = {
            "get": self._get,
            "list": lambda table, request: table.find(request.namespace, request.selector),
            "watch": lambda table, request: table.scan(request.namespace, request.selector),
            "create": self._create,
            "update": self._update,
            "update_status": self._update_status,
            "patch": self._patch,
            "bind": self._bind,
            "delete": self._delete,
            "delete_collection": self._delete_collection,
        }

    def seed(self, objects: Iterable[Object]) -> None:
        """Store what existed before the run. It has passed admission long ago."""
        for thing in objects:
            self._insert(self.store.tables[type(thing).__name__], "", thing)

    def restore(self, thing: T) -> T:
        """As `seed`, for an object that keeps its time of creation. Returns it as it is stored."""
        stored: T = self._insert(self.store.tables[type(thing).__name__], "", thing, thing.created)[0]
        return stored

    def _insert(self, table: Table, by: str, thing: Object, created: float | None = None) -> Objects:
        self._created += 1
        created = self._clock.now if created is None else created
        stored = replace(thing, uid=f"{self.cluster}-{self._created}", version=1, created=created)
        table.commit(by, "create", stored.key, None, stored)
        return (stored,)

    def _get(self, table: Table, request: Request) -> Objects:
        found = table.objects.get(f"{request.namespace}/{request.name}")
        return () if found is None else (found,)

    def _create(self, table: Table, request: Request) -> Objects:
        thing = request.object
        assert thing is not None
        if thing.namespaced and self.store.get(Namespace, "", thing.namespace) is None:
            raise Forbidden(f'namespaces "{thing.namespace}" not found')
        if isinstance(thing, Pod):
            for step in self._admission:
                thing = step(self.store, thing)
            thing = replace(thing, status=_GATED if thing.spec.gates else _PENDING)
        elif thing.first_status is not None:
            thing = replace(thing, status=thing.first_status)
        if isinstance(thing, Job):
            for webhook in self.job_webhooks:
                thing = webhook(self.store, thing)
        if thing.key in table.objects:
            raise AlreadyExists(f'{plural(request.kind)} "{thing.name}" already exists')
        return self._insert(table, request.client, thing)

    def _update(self, table: Table, request: Request) -> Objects:
        current = self._current(table, request)
        wanted = request.object if request.patch is None else request.patch.apply(current)
        assert wanted is not None
        wanted = replace(wanted, created=current.created, deleting=current.deleting)
        if isinstance(current, Pod):
            wanted = replace(wanted, status=current.status, node=current.node)
            ask_webhooks(self.store, current, "update")
        elif current.first_status is not None:
            wanted = replace(wanted, status=current.status)
        return self.write(table, request, current, wanted)

    def _update_status(self, table: Table, request: Request) -> Objects:
        current = self._current(table, request)
        wanted: Any = request.object
        # Other kinds of job are custom resources, whose status the server does not judge.
        if isinstance(current, Job) and current.framework == BATCH_JOB:
            _keep_start_time(current, wanted.status)
        return self.write(table, request, current, replace(current, status=wanted.status))

    def _patch(self, table: Table, request: Request) -> Objects:
        current, patch = self._current(table, request), request.patch
        assert patch is not None
        if isinstance(current, Pod) and not patch.touches_status:
            ask_webhooks(self.store, current, "update")
        return self.write(table, request, current, patch.apply(current))

    def _bind(self, table: Table, request: Request) -> Objects:
        pod = self._current(table, request)
        if pod.deleting:
            raise Conflict(f"pod {pod.name} is being deleted, cannot be assigned to a host")
        if pod.node:
            raise Conflict(f'pod {pod.name} is already assigned to node "{pod.node}"')
        if pod.spec.gates:
            raise Conflict(f"pod {pod.name} has non-empty .spec.schedulingGates")
        bound = replace(pod, node=request.node, status=replace(pod.status, scheduled=_SCHEDULED))
        return self.write(table, request, pod, bound)

    def _delete(self, table: Table, request: Request) -> Objects:
        current = self._current(table, request)
        return self.write(table, request, current, replace(current, deleting=True))

    def _delete_collection(self, table: Table, request: Request) -> Objects:
        for thing in table.find(request.namespace, request.selector):
            self.write(table, request, thing, replace(thing, deleting=True))
        return ()

    def _current(self, table: Table, request: Request) -> Any:
        """The stored object, if it is still the one that the sender had in mind."""
        current = table.objects.get(f"{request.namespace}/{request.name}")
        if current is None:
            raise NotFound(f'{plural(request.kind)} "{request.name}" not found')
        if (request.uid and request.uid != current.uid) or (request.version and request.version != current.version):
            raise Conflict(f'{plural(request.kind)} "{request.name}": the object has been modified')
        return current

    def write(self, table: Table, request: Request, current: Object, wanted: Object) -> Objects:
        """Store a change that has passed its verb's own rules."""
        if wanted.deleting and not wanted.finalizers:
            if isinstance(current, Pod) and not current.deleting:
                # A pod is always marked first, so its watchers see an update and then a removal.
                marked = replace(wanted, version=current.version + 1)
                table.commit(request.client, request.verb, current.key, current, marked)
                current = marked
            table.commit(request.client, request.verb, current.key, current, None)
            return (wanted,)
        if wanted == current:
            return (current,)
        stored = replace(wanted, version=current.version + 1)
        table.commit(request.client, request.verb, current.key, current, stored)
        return (stored,)


def _keep_start_time(job: Job, wanted: JobStatus) -> None:
    """Timestamps have whole seconds. Despite the words of the message, a change is refused too."""
    started = job.status.started
    if started is not None and not job.suspend and (wanted.started is None or int(wanted.started) != int(started)):
        why = "status.startTime: Required value: startTime cannot be removed for unsuspended job"
        raise Forbidden(f'Job.batch "{job.name}" is invalid: {why}')
