"""What the plugins of the proxy scheduler may use, besides what any scheduler gives them: above all, the targets."""

import math
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Labels, Node, Patch, Pod
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.settings import CPU_AND_MEMORY
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.clusters.systems.admiralty.wait import Point, Polling, Wait
from towtank.clusters.systems.admiralty.webhook import make_chaperon


def children_of(pod: Pod) -> Selector:
    return Selector(keys.PARENT_UID, pod.uid)


class Target:
    """The proxy plugin's access to one target: a client of its own, and the calls that it makes on chaperons."""

    def __init__(self, handle: Handle, link: Link) -> None:
        self.link, self.virtual_node = link, keys.virtual_node_name(link)
        # The target cluster's name, and the seconds that a packet takes to get there.
        self.name, self.latency = link.target, link.latency
        self._handle = handle
        self._settings = settings = AdmiraltySettings.of(handle.settings)
        if link.is_self:
            self.client = handle.process.client(settings.self_target_qps, settings.self_target_burst, link=link)
        else:
            self.client = handle.process.client(settings.proxy_qps, settings.proxy_burst, link=link)
        self._names = handle.process.chance.about("names", link.target)

    @property
    def labels(self) -> Labels:
        """Those of its virtual node, which has every label on which the target's nodes do not disagree."""
        node = self._handle.process.informer(Node).get("", self.virtual_node)
        return node.labels if node else {}

    def wait(self, point: Point, pod: Pod, timeout: float = math.inf) -> Wait:
        """A wait on the pod's chaperon in this target."""
        return Wait(self._handle, pod, point, self.client, self._find, Polling(self._settings.poll_interval), timeout)

    def create(self, wait: Wait, chaperon: PodChaperon, ordinal: int) -> Awaitable[PodChaperon]:
        pod = wait.pod
        # The creation time tells apart two pods that had the same name.
        name = f"{pod.name}-{self._names.suffix(f'{pod.key} {pod.created}', ordinal)}"
        return wait.call(lambda _: self.client.create(replace(chaperon, name=name), deadline=wait.deadline))

    def patch(self, wait: Wait, chaperon: PodChaperon, patch: Patch) -> Awaitable[PodChaperon]:
        return wait.call(
            lambda _: self.client.patch(PodChaperon, chaperon.namespace, chaperon.name, patch, deadline=wait.deadline)
        )

    def delete_all(self, pod: Pod) -> Awaitable[None]:
        return self.client.delete_collection(PodChaperon, pod.namespace, children_of(pod), subject=pod.name)

    def _find(self, wait: Wait) -> Awaitable[PodChaperon | None]:
        pod = wait.pod
        return _only(
            self.client.list(
                PodChaperon,
                pod.namespace,
                children_of(pod),
                deadline=wait.deadline,
                subject=pod.name,
                ordinal=wait.calls,
            )
        )


class Targets:
    """Connects the proxy plugin to its targets. As released, it has no informer for them, and polls."""

    def __init__(self, handle: Handle) -> None:
        self.handle = handle

    def connect(self, link: Link) -> Target:
        return Target(self.handle, link)


async def _only(listing: Awaitable[tuple[PodChaperon, ...]]) -> PodChaperon | None:
    chaperons = await listing
    if len(chaperons) > 1:
        raise ApiError("more than one candidate in target cluster")
    return chaperons[0] if chaperons else None


@dataclass(slots=True)
class Memory:
    """What the proxy plugin keeps about a pod from one attempt to the next."""

    chaperon: PodChaperon
    # The virtual nodes on which an attempt failed after Reserve. The next attempt passes them over.
    unreserved: set[str] = field(default_factory=set)
    # By virtual node, how many chaperons it has tried to create there.
    created: dict[str, int] = field(default_factory=dict)


class ProxyHandle(Handle):
    settings: AdmiraltySettings

    def __init__(self, process: Process, links: Sequence[Link]) -> None:
        super().__init__(process, "proxy", keys.PROXY_SCHEDULER)
        self.scoring_strategy, self.scoring_resources = self.settings.proxy_scoring_strategy, CPU_AND_MEMORY
        # Each target is listed under the name of its virtual node.
        self.targets = {target.virtual_node: target for target in map(self.build(Targets).connect, links)}
        self._memories: dict[str, Memory] = {}
        self.pods.on_change(self._forget_deleted)

    def memory(self, pod: Pod) -> Memory:
        if (memory := self._memories.get(pod.uid)) is None:
            memory = self._memories[pod.uid] = Memory(make_chaperon(pod, self.process.cluster))
        return memory

    def forget(self, pod: Pod) -> None:
        self._memories.pop(pod.uid, None)

    def create_chaperon(self, target: Target, wait: Wait) -> Awaitable[PodChaperon]:
        memory, node = self.memory(wait.pod), target.virtual_node
        memory.created[node] = ordinal = memory.created.get(node, 0) + 1
        return target.create(wait, memory.chaperon, ordinal)

    def _forget_deleted(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and new is None:
            self.forget(old)
