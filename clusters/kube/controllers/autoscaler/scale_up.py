"""Chooses the nodes to order for pods that fit on no node that the cluster has or awaits.

For each group that may grow, the estimator packs the pods that suit it onto new nodes, the largest pods first. The
expander then picks one of these options: the one that leaves the least CPU and memory unused.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from towtank.clusters.kube import log
from towtank.clusters.kube.controllers.autoscaler.cloud import Cloud, NodeGroup, group_node
from towtank.clusters.kube.controllers.autoscaler.simulation import Batch, Simulation, could_hold
from towtank.clusters.kube.objects import Labels, Node, Pod, submitted_name
from towtank.clusters.kube.objects.provisioning import CONSUMES
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.node_info import NodeInfo

_MOST_NODES_AT_ONCE = 1000
_MEASURED = ("cpu", "memory")


class Option(NamedTuple):
    group: NodeGroup
    # Each new node has the pods that it is for.
    nodes: list[tuple[Node, list[Pod]]]

    @property
    def pods(self) -> list[Pod]:
        return [pod for _, pods in self.nodes for pod in pods]

    @property
    def waste(self) -> float:
        """The unused share of the new nodes' CPU, plus that of their memory. GPUs and prices do not count."""
        allocatable, pods, waste = self.group.template.allocatable, self.pods, 0.0
        for name in _MEASURED:
            offered = allocatable.get(name, 0) * len(self.nodes)
            waste += 1 - sum(pod.spec.requests.get(name, 0) for pod in pods) / offered if offered else 1
        return waste


def _size(pod: Pod, node: Node) -> float:
    return sum(pod.spec.requests.get(name, 0) / whole for name in _MEASURED if (whole := node.allocatable.get(name)))


def _causes_growth(pod: Pod, group: NodeGroup) -> bool:
    """A pod that consumes a ProvisioningRequest has been provided for. Karpenter knows nothing of such requests."""
    return group.cares_for(pod) and (group.is_node_pool or CONSUMES not in pod.annotations)


class ScaleUp:
    def __init__(self, process: Process, groups: Sequence[NodeGroup], cloud: Cloud, simulation: Simulation) -> None:
        self._process, self._groups, self._cloud, self._simulation = process, groups, cloud, simulation
        self.last_added = -math.inf

    async def for_pods(self, waiting: list[Batch]) -> None:
        """Order nodes while that helps any pod. Upstream orders from one group, and then scans again at once."""
        while waiting:
            options = [
                await self._estimate(group, group.template, self._served_by(group, waiting))
                for group in self._growing()
            ]
            if (best := self._expand(options)) is None:
                return
            self.order(best)
            helped = {pod.uid for pod in best.pods}
            left = ([pod for pod in batch if pod.uid not in helped] for batch in waiting)
            waiting = await self._simulation.place(filter(None, left))

    async def for_all(self, batches: list[Batch], labels: Labels, annotations: Labels) -> Option | None:
        """The best option that holds every one of a request's pods. Its nodes get these labels and annotations."""
        options = []
        for group in self._growing():
            if not group.is_node_pool:
                template = replace(group.template, labels={**group.template.labels, **labels}, annotations=annotations)
                options.append(await self._estimate(group, template, batches))
        return self._expand(option for option in options if len(option.pods) == sum(map(len, batches)))

    def order(self, option: Option, request: str = "") -> None:
        process, group = self._process, option.group
        if not group.is_node_pool:
            self.last_added = process.clock.now
        for node, pods in option.nodes:
            self._cloud.order(group, node)
            info = self._simulation.set_node(node)
            for pod in pods:
                self._simulation.put(pod, info)
            names = () if request else tuple(map(submitted_name, pods))
            about = process.clock.now, process.cluster, node.name, node.allocatable
            process.log(log.ScaledUp(*about, names, ordered=node, group=group.name, request=request))

    def _growing(self) -> list[NodeGroup]:
        return [group for group in self._groups if self._cloud.size_of(group) < group.maximum]

    def _served_by(self, group: NodeGroup, waiting: Iterable[Batch]) -> list[Batch]:
        empty = NodeInfo(group_node(group.template, self._cloud.next_index(group)))
        suited = (batch for batch in waiting if could_hold(empty, batch[0]))
        return [pods for batch in suited if (pods := [pod for pod in batch if _causes_growth(pod, group)])]

    async def _estimate(self, group: NodeGroup, template: Node, batches: list[Batch]) -> Option:
        simulation, first = self._simulation, self._cloud.next_index(group)
        before, most = simulation.mark(), min(group.maximum - self._cloud.size_of(group), _MOST_NODES_AT_ONCE)
        largest_first = sorted(batches, key=lambda batch: -_size(batch[0], template))
        await simulation.pack(largest_first, lambda number: group_node(template, first + number), most)
        used = dict.fromkeys(info for _, info in simulation.placed[before.placed :])
        option = Option(group, [(info.node, list(info.pods.values())) for info in used])
        simulation.revert(before)
        return option

    def _expand(self, options: Iterable[Option]) -> Option | None:
        def rank(option: Option) -> tuple[int, bool, float, float]:
            group = option.group
            if group.is_node_pool:
                # Karpenter takes the first NodePool that suits a pod.
                return -group.priority, False, 0.0, 0.0
            # Upstream breaks a tie at random.
            return -group.priority, True, option.waste, self._process.chance.about("tie").draw(option.nodes[0][0].name)

        return min((option for option in options if option.nodes), key=rank, default=None)
