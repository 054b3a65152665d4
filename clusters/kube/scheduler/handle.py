"""What a plugin may use of its scheduler."""

from collections.abc import Callable, Hashable, Iterable
from typing import Protocol, TypeVar

from towtank.clusters.kube.api.informer import Informer
from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.objects import Namespace, Pod, submitted_name
from towtank.clusters.kube.objects.pod import PodTerm
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.cache import Snapshot
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.queue import Nominations, SchedulingQueue
from towtank.clusters.kube.scheduler.status import CycleState, Event, Refusal, Status

T = TypeVar("T")


class Filters(Protocol):
    """The part of the framework that a plugin may call, as preemption does for its trials."""

    nominations: Nominations

    async def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Refusal | None: ...

    def plain_filters(self, state: CycleState) -> list[tuple[str, Callable[..., Status | None]]] | None: ...

    def shape(self, state: CycleState, pod: Pod) -> Hashable | None: ...


class TermMatcher:
    """Decides which pods a term of a pod affinity or anti-affinity is about."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._namespaces: Informer[Namespace] | None = None

    async def prepare(self, owners: Iterable[Pod]) -> None:
        """Start to watch namespaces if a term selects them by label. Few do, and a fleet has many schedulers."""
        if self._namespaces is None and any(
            term.namespace_selector is not None and term.namespace_selector.requirements
            for owner in owners
            for term in owner.spec.placement.affinity + owner.spec.placement.anti_affinity
        ):
            self._namespaces = self._process.informer(Namespace)
            await self._namespaces.synced()

    def matches(self, term: PodTerm, owner: Pod, other: Pod) -> bool:
        return term.selector is not None and self.covers(term, owner, other) and term.selector.matches(other.labels)

    def covers(self, term: PodTerm, owner: Pod, other: Pod) -> bool:
        """Whether the term looks into the other pod's namespace."""
        if other.namespace in term.namespaces:
            return True
        if term.namespace_selector is None:
            return not term.namespaces and other.namespace == owner.namespace
        namespace = self._namespaces and self._namespaces.get("", other.namespace)
        return term.namespace_selector.matches(namespace.labels if namespace else {})


class Handle:
    # The scheduler sets these two once its plugins exist, before any of their methods runs.
    framework: Filters
    queue: SchedulingQueue

    def __init__(self, process: Process, role: str, scheduler_name: str) -> None:
        self.process, self.role, self.scheduler_name = process, role, scheduler_name
        self.settings = process.settings
        self.scoring_strategy = self.settings.scoring_strategy
        self.scoring_resources = self.settings.scoring_resources
        # The scheduler's own client, whose rate limit binds and status updates share.
        self.client = process.client(self.settings.scheduler_qps, self.settings.scheduler_burst)
        # Pods that hold a node or wait for this scheduler.
        self.pods = process.informer(Pod, Selector(scheduler=scheduler_name))
        # The cache as it was when the current scheduling cycle began.
        self.snapshot = Snapshot()
        self.terms = TermMatcher(process)

    @property
    def nodes(self) -> list[NodeInfo]:
        return self.snapshot.nodes

    def build(self, built_in: type[T]) -> T:
        """An instance of a plugin or a step, or of the class that a switch or a user has put in its place."""
        return self.process.picks.build(built_in, self)

    def about(self, pod: Pod) -> tuple[float, str, str, str, str]:
        """The first fields of a `SchedulerRecord` that is logged now."""
        process = self.process
        return process.clock.now, process.cluster, self.role, submitted_name(pod), pod.name

    def activate(self, namespace: str, name: str, why: str) -> None:
        """Move a waiting pod to the active queue."""
        self.queue.activate(f"{namespace}/{name}", why)

    def notify(self, event: Event, why: str) -> None:
        """Tell the queue of a change that the plugin has watched for itself."""
        self.queue.on_event(event, why)
