"""The autoscaler's scan: it finds or orders room for the pods that wait, and removes the nodes that nothing needs.

Cluster Autoscaler does not see expendable pods, whose priority is below -10. They get no node, their room counts as
free, and a node that has only such pods is removed from under them. A group that is a NodePool follows Karpenter, which
makes no such exception and does not pause its removals after an addition.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.controllers.autoscaler.cloud import GROUP_LABEL, Cloud, NodeGroup, Orders, is_expendable
from towtank.clusters.kube.controllers.autoscaler.requests import Requests
from towtank.clusters.kube.controllers.autoscaler.scale_up import ScaleUp
from towtank.clusters.kube.controllers.autoscaler.simulation import Simulation
from towtank.clusters.kube.objects import PROXY, Node, Pod
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE
from towtank.clusters.kube.objects.provisioning import CONSUMES
from towtank.clusters.kube.process import Process
from towtank.clusters.sim.scope import Ticker


def _request_of(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.annotations[CONSUMES]}"


class Autoscaler:
    def __init__(
        self, process: Process, groups: Sequence[NodeGroup], orders: Orders, *, serves_requests: bool = False
    ) -> None:
        settings = process.settings
        self._process, self._client = process, process.client()
        self._groups = {group.name: group for group in groups}
        self._sees_expendable = any(group.is_node_pool for group in groups)
        self._ticker = Ticker(process, "scan", settings.autoscaler_scan, self._tick, skip_idle=settings.skip_idle)
        # The pods that it sees are listed by UID, and those that have a node also by that node's name.
        self._waiting: dict[str, Pod] = {}
        self._running: dict[str, dict[str, Pod]] = {}
        self._consumers: Counter[str] = Counter()
        # Unless something has changed since the last simulation, another would have the same result.
        self._is_stale = self._is_scanning = False
        self._changed_nodes: dict[str, None] = {}
        # By UID, this is where the last simulation placed a pod. Packing afresh might need more nodes than it ordered.
        self._hints: dict[str, str] = {}
        # These nodes of groups have no pod that keeps them. Some are still needed, for pods that are to come.
        self._empty: dict[str, NodeGroup] = {}
        self._needed: set[str] = set()
        self._last_awaited: dict[str, float] = {}
        self._unneeded_since: dict[str, float] = {}

        self._cloud = Cloud(process, groups, orders, self._node_changed)
        self._simulation = simulation = Simulation(process, self._wake)
        self._scale_up = ScaleUp(process, groups, self._cloud, simulation)
        self._requests = Requests(process, simulation, self._scale_up, orders, self._wake) if serves_requests else None
        self._nodes = process.informer(Node)
        simulation.pods.on_change(self._on_pod)

    def _wake(self) -> None:
        self._is_stale = True
        self._ticker.arm()

    def _node_changed(self, name: str) -> None:
        self._changed_nodes[name] = None
        self._wake()

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is not None and self._is_waiting(new):
            self._waiting[new.uid] = new
            self._wake()
        elif old is not None and old.uid in self._waiting:
            del self._waiting[old.uid]
            self._wake()
        if old is not None and self._is_running(old):
            self._count_running(old, -1)
        if new is not None and self._is_running(new):
            self._count_running(new, 1)

    def _sees(self, pod: Pod) -> bool:
        return not pod.status.finished and (self._sees_expendable or not is_expendable(pod))

    def _is_running(self, pod: Pod) -> bool:
        return pod.node != "" and self._sees(pod)

    def _is_waiting(self, pod: Pod) -> bool:
        is_unschedulable = not pod.node and pod.status.reason == UNSCHEDULABLE and not pod.deleting
        return is_unschedulable and PROXY not in pod.annotations and self._sees(pod)

    def _count_running(self, pod: Pod, sign: int) -> None:
        pods = self._running.setdefault(pod.node, {})
        if sign > 0:
            pods[pod.uid] = pod
        else:
            del pods[pod.uid]
        if not pods:
            del self._running[pod.node]
        if CONSUMES in pod.annotations:
            self._consumers[_request_of(pod)] += sign
        # Karpenter counts from a node's last pod, even one that came and went between two scans.
        if pod.node in self._empty and self._empty[pod.node].is_node_pool:
            self._unneeded_since.pop(pod.node, None)
        self._node_changed(pod.node)

    def _tick(self) -> bool:
        """Returns whether the next tick is needed too."""
        has_synced = self._nodes.has_synced and self._simulation.pods.has_synced
        if self._is_scanning or not has_synced or (self._requests and not self._requests.informer.has_synced):
            return True
        if self._is_stale or self._process.clock.now >= self._requests_due:
            # A filter may have to wait for a cache that it is the first to need.
            self._is_scanning = True
            self._process.spawn(self._scan())
            return False
        return self._scale_down()

    @property
    def _requests_due(self) -> float:
        return self._requests.due if self._requests else math.inf

    async def _scan(self) -> None:
        simulation = self._simulation
        self._is_stale, changed, self._changed_nodes = False, self._changed_nodes, {}
        self._last_awaited |= dict.fromkeys(self._needed, self._process.clock.now)
        simulation.begin(self._redraw(changed))
        unplaced = []
        for pod in self._waiting.values():
            # A pod that has preempted others gets their node once they are gone.
            if (nominated := simulation.node(pod.status.nominated_node)) is not None:
                simulation.put(pod, nominated)
            else:
                unplaced.append(pod)
        left = await simulation.place(simulation.batches(unplaced), self._hints)
        await self._scale_up.for_pods(left)
        self._hints = {pod.uid: info.name for pod, info in simulation.placed}
        if self._requests is not None:
            # The unary plus drops the requests that no running pod consumes any more.
            self._consumers = +self._consumers
            placed = Counter(_request_of(pod) for pod, _ in simulation.placed if CONSUMES in pod.annotations)
            await self._requests.serve(self._consumers + placed)
        self._needed = {
            info.name
            for pod, info in simulation.placed
            if info.name in self._empty and self._empty[info.name].cares_for(pod)
        }
        self._is_scanning = False
        if self._scale_down():
            self._ticker.arm()

    def _redraw(self, names: dict[str, None]) -> Iterator[tuple[str, Node | None, Sequence[Pod]]]:
        for name in names:
            node, pods = self._cloud.node(name), list(self._running.get(name, {}).values())
            group = self._groups.get(node.labels.get(GROUP_LABEL, "")) if node else None
            if group is None or self._cloud.is_upcoming(name) or any(map(group.cares_for, pods)):
                self._empty.pop(name, None)
                self._last_awaited.pop(name, None)
            else:
                self._empty[name] = group
            yield name, node, pods

    def _scale_down(self) -> bool:
        """Returns whether anything waits for a later scan."""
        now, settings = self._process.clock.now, self._process.settings
        spare = {name: self._cloud.size_of(group) - group.minimum for name, group in self._groups.items()}
        self._unneeded_since = {
            name: self._unneeded_since.get(name, now)
            for name, group in self._empty.items()
            if name not in self._needed and spare[group.name] > 0
        }
        is_counting = False
        for name, since in sorted(self._unneeded_since.items(), key=lambda entry: entry[1]):
            group = self._empty[name]
            due = group.removal_time(
                since, self._scale_up.last_added, settings, self._last_awaited.get(name, -math.inf)
            )
            is_counting |= due < math.inf
            # A change that no scan has looked at may have made the node needed.
            is_known = name not in self._changed_nodes
            if due <= now and is_known and spare[group.name] > 0 and (node := self._nodes.get("", name)):
                spare[group.name] -= 1
                self._process.spawn(self._remove(node))
        return is_counting or self._requests_due < math.inf

    async def _remove(self, node: Node) -> None:
        with suppress(ApiError):
            await self._client.delete(node)
