"""What the plugins of the proxy scheduler may use, besides what any scheduler gives them."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field

from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.proxy.target import Target, Targets
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.clusters.systems.admiralty.wait import Wait
from towtank.clusters.systems.admiralty.webhook import make_chaperon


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
        self.scoring_strategy = self.settings.proxy_scoring_strategy
        # By the name of their virtual node.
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
