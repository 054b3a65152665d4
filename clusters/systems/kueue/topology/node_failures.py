"""Notices that a Workload has lost one of its nodes, and asks the scheduler for another. A second loss evicts it.

Only Workloads whose topology ends in hosts have nodes to lose.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import NotFound
from towtank.clusters.kube.api.workqueue import Reconciler
from towtank.clusters.kube.objects import Node, Pod, Taint
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Flavor, ResourceFlavor, resolved_flavors
from towtank.clusters.systems.kueue.objects.topology import NODE_FAILURES
from towtank.clusters.systems.kueue.objects.workload import Eviction, Workload
from towtank.clusters.systems.kueue.topology.annotations import TOPOLOGY_GATE
from towtank.clusters.systems.kueue.topology.snapshot import claims_of
from towtank.clusters.systems.kueue.topology.tree import is_ready
from towtank.clusters.systems.kueue.topology.ungater import workload_key

_POD_BATCH_PERIOD = 0.1
# Kubernetes puts this taint on every cordoned node.
_CORDONED = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


def hosts_of(workload: Workload | None) -> list[str]:
    if workload is None or not workload.admitted or not _is_running(workload):
        return []
    return list(dict.fromkeys(claim.leaf[-1] for claim in claims_of(workload) if claim.levels[-1] == HOSTNAME))


def shuts_out(node: Node, workload: Workload, flavors: Sequence[Flavor]) -> bool:
    """Whether the node would refuse a new pod of any pod set that it has been assigned."""
    if not is_ready(node):
        return True
    taints = (*node.taints, _CORDONED) if node.unschedulable else node.taints
    for claim in claims_of(workload) if taints else ():
        if claim.leaf[-1] == node.name:
            placement = claim.pod_set.placement
            added = [each for flavor in flavors if flavor.name in claim.flavors for each in flavor.tolerations]
            if replace(placement, tolerations=(*placement.tolerations, *added)).untolerated(taints):
                return True
    return False


def with_failed_node(workload: Workload, node: str, now: float) -> Workload:
    unhealthy = workload.status.unhealthy_nodes
    if not unhealthy:
        return workload.with_status(unhealthy_nodes=(node,))
    if node in unhealthy:
        return workload
    nodes = ", ".join((*unhealthy, node))
    message = f"Workload eviction triggered due to multiple TAS assigned node failures, including: {nodes}"
    return workload.evicted(Eviction(NODE_FAILURES, message, now))


def _is_running(workload: Workload) -> bool:
    return not workload.status.finished and workload.status.eviction is None


def _host_of(pod: Pod | None) -> str:
    """The node that a pod with a topology is on, or has been sent to."""
    if pod is None or not workload_key(pod):
        return ""
    return pod.node or pod.spec.placement.node_selector.get(HOSTNAME, "")


class NodeFailureController:
    def __init__(self, process: Process, client: Client) -> None:
        self._clock, self._client = process.clock, client
        self._nodes, self._pods = process.informer(Node), process.informer(Pod)
        self._workloads = process.informer(Workload)
        self._queues, self._flavors = process.informer(ClusterQueue), process.informer(ResourceFlavor)
        # By node, these are the keys of the Workloads that have been assigned it, and of the pods on it or sent to it.
        self._assigned: dict[str, dict[str, None]] = defaultdict(dict)
        self._sent: dict[str, dict[str, None]] = defaultdict(dict)
        self._queue = Reconciler(process, self._reconcile, [self._nodes, self._workloads, self._pods, self._queues])
        self._workloads.on_change(self._on_workload)
        self._pods.on_change(self._on_pod)
        self._nodes.on_change(self._on_node)

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        if (workload := new or old) is not None:
            _move(self._assigned, workload.key, hosts_of(old), hosts_of(new))

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        before, after = _host_of(old), _host_of(new)
        if (pod := new or old) is not None and (before or after):
            _move(self._sent, pod.key, filter(None, [before]), filter(None, [after]))
            if new is None or not pod.node or pod.deleting or pod.status.finished:
                self._queue.add_after(after or before, _POD_BATCH_PERIOD)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        unchanged = old and new and (old.taints, old.unschedulable) == (new.taints, new.unschedulable)
        if (node := new or old) is not None and not unchanged:
            self._queue.add(node.name)

    async def _reconcile(self, name: str) -> None:
        node, pods = self._nodes.get("", name), defaultdict[str, list[Pod]](list)
        for key in self._sent.get(name, ()):
            pods[workload_key(pod := self._pods.objects[key])].append(pod)
        for key in dict.fromkeys([*self._assigned.get(name, ()), *pods]):
            if (workload := self._workloads.objects.get(key)) is not None and _is_running(workload):
                with suppress(NotFound):
                    await self._check(workload, name, node, pods[key])

    async def _check(self, workload: Workload, name: str, node: Node | None, pods: Sequence[Pod]) -> None:
        """`pods` are those of the Workload that are on the node, or have been sent to it."""
        assigned = workload.key in self._assigned.get(name, ())
        if node is None:
            if assigned:
                await self._write(workload, with_failed_node(workload, name, self._clock.now))
            return
        closed = assigned and shuts_out(node, workload, self._flavors_of(workload))
        # While any of its pods still runs there, the Workload keeps the node.
        if closed and not any(pod.node and not pod.deleting and not pod.status.finished for pod in pods):
            checked = with_failed_node(workload, name, self._clock.now)
        else:
            others = tuple(each for each in workload.status.unhealthy_nodes if each != name)
            checked = workload.with_status(unhealthy_nodes=others)
        await self._write(workload, checked)
        if (closed or not assigned) and checked.status.eviction is None:
            for pod in pods:
                if not pod.node and not pod.deleting and TOPOLOGY_GATE not in pod.spec.gates:
                    # Upstream marks it as failed. The model's pods never fail, and either way its owner replaces it.
                    with suppress(NotFound):
                        await self._client.delete(pod)

    async def _write(self, workload: Workload, changed: Workload) -> None:
        if changed.status != workload.status:
            await self._client.update_status(changed)

    def _flavors_of(self, workload: Workload) -> Sequence[Flavor]:
        reservation = workload.status.reservation
        queue = self._queues.get("", reservation.cluster_queue) if reservation else None
        return resolved_flavors(queue, self._flavors.objects) if queue else ()


def _move(index: dict[str, dict[str, None]], key: str, before: Iterable[str], after: Iterable[str]) -> None:
    for node in before:
        del index[node][key]
        if not index[node]:
            del index[node]
    for node in after:
        index[node][key] = None
