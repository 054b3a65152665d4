"""The topology ungater: it gives each gated pod the node selector of one of its pod set's domains, and lets it go."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import NotFound
from towtank.clusters.kube.api.workqueue import Reconciler, all_of
from towtank.clusters.kube.objects import Labels, Patch, Pod
from towtank.clusters.kube.objects.job import COMPLETION_INDEX
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.keys import PREFIX
from towtank.clusters.systems.kueue.objects.topology import TopologyAssignment
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.settings import BATCH_PERIOD, KueueSettings
from towtank.clusters.systems.kueue.topology.annotations import POD_SET, TOPOLOGY_GATE, WORKLOAD, uses_topology
from towtank.clusters.systems.kueue.topology.tree import Values

# A pod of a group has its index in this label, or in the one that the annotation names.
POD_INDEX, POD_INDEX_LABEL = PREFIX + "pod-group-pod-index", PREFIX + "pod-group-pod-index-label"
# This annotation says at which index a pod set's pods begin.
POD_INDEX_OFFSET = PREFIX + "pod-index-offset"

_UNGATE = Patch(drop_gates=(TOPOLOGY_GATE,))
_PARALLEL_UNGATINGS = 8


def workload_key(pod: Pod) -> str:
    """The Workload that has domains for this pod, or ""."""
    name = pod.annotations.get(WORKLOAD)
    return f"{pod.namespace}/{name}" if name and uses_topology(pod) else ""


def pods_to_ungate(workload: Workload, pods: Sequence[Pod]) -> Iterator[tuple[Pod, Labels]]:
    """Each gated pod that has a place, with the labels of that place. `pods` are all those of the Workload."""
    reservation, unhealthy = workload.status.reservation, workload.status.unhealthy_nodes
    if reservation is None or not workload.admitted:
        return
    for assignment in reservation.assignments:
        if (topology := assignment.topology) is None:
            continue
        members = [pod for pod in pods if pod.labels.get(POD_SET) == assignment.name and not pod.status.finished]
        places = [domain.values for domain in topology.domains for _ in range(domain.count)]
        leaders = _leaders_of(workload, assignment.name)
        ranks = [_rank(pod, leaders) for pod in members]
        for pod, place in _by_rank(members, ranks, places, topology) or _in_turn(members, places, topology):
            # A pod whose node has failed keeps its gate until the node has been replaced.
            if _is_gated(pod) and not (topology.levels[-1] == HOSTNAME and place[-1] in unhealthy):
                yield pod, dict(zip(topology.levels, place, strict=True))


def _is_gated(pod: Pod) -> bool:
    return TOPOLOGY_GATE in pod.spec.gates


def _place_of(pod: Pod, topology: TopologyAssignment) -> Values:
    return tuple(pod.spec.placement.node_selector.get(level, "") for level in topology.levels)


def _leaders_of(workload: Workload, name: str) -> int:
    """How many pods come before this pod set in its group."""
    groups = {each.name: each.topology.group for each in workload.pod_sets if each.topology and each.topology.group}
    pair = [each for each in workload.pod_sets if name in groups and groups.get(each.name) == groups[name]]
    leader = min(pair, key=lambda each: each.count, default=None)
    return leader.count if leader is not None and leader.name != name else 0


def _rank(pod: Pod, leaders: int) -> int:
    """A Job's pods are numbered within their pod set, and a group's pods through the group. It is -1 without one."""
    with suppress(ValueError):
        if COMPLETION_INDEX in pod.labels:
            return int(pod.labels[COMPLETION_INDEX])
        index = pod.labels.get(pod.annotations.get(POD_INDEX_LABEL, POD_INDEX), "")
        return int(index) - int(pod.annotations.get(POD_INDEX_OFFSET, "0")) - leaders
    return -1


def _by_rank(
    pods: Sequence[Pod], ranks: Sequence[int], places: Sequence[Values], topology: TopologyAssignment
) -> list[tuple[Pod, Values]]:
    """Neighbours in rank get neighbouring places. That needs a rank for every pod, and none already out of place."""
    if len(set(ranks)) < len(ranks) or not all(0 <= rank < len(places) for rank in ranks):
        return []
    pairs = [(pod, places[rank]) for pod, rank in zip(pods, ranks, strict=True)]
    return pairs if all(_is_gated(pod) or _place_of(pod, topology) == place for pod, place in pairs) else []


def _in_turn(pods: Sequence[Pod], places: Sequence[Values], topology: TopologyAssignment) -> list[tuple[Pod, Values]]:
    vacant = Counter(places) - Counter(_place_of(pod, topology) for pod in pods if not _is_gated(pod))
    return list(zip(filter(_is_gated, pods), vacant.elements(), strict=False))


class TopologyUngater:
    def __init__(self, process: Process, client: Client) -> None:
        self._process, self._client = process, client
        self._workloads, pods = process.informer(Workload), process.informer(Pod)
        # By Workload and name, these are the pods, with this controller's own writes that the informer has yet to show.
        self._pods: dict[str, dict[str, Pod]] = defaultdict(dict)
        workers = KueueSettings.of(process.settings).workload_workers
        self._queue = Reconciler(process, self._reconcile, [self._workloads, pods], workers=workers)
        pods.on_change(self._on_pod)
        self._workloads.on_change(self._on_workload)

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        if new is not None and new.admitted and new.key in self._pods:
            self._queue.add(new.key)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and (key := workload_key(old)) and (new is None or workload_key(new) != key):
            del self._pods[key][old.name]
            if not self._pods[key]:
                del self._pods[key]
            self._queue.add_after(key, BATCH_PERIOD)
        if new is not None and (key := workload_key(new)):
            self._remember(key, new)
            self._queue.add_after(key, BATCH_PERIOD)

    def _remember(self, key: str, pod: Pod) -> None:
        if (known := self._pods[key].get(pod.name)) is None or (known.uid == pod.uid and known.version < pod.version):
            self._pods[key][pod.name] = pod

    async def _reconcile(self, key: str) -> None:
        pods = list(self._pods.get(key, {}).values())
        if (workload := self._workloads.objects.get(key)) is None or not any(map(_is_gated, pods)):
            return
        waiting = list(pods_to_ungate(workload, pods))
        for first in range(0, len(waiting), _PARALLEL_UNGATINGS):
            batch = waiting[first : first + _PARALLEL_UNGATINGS]
            await all_of(self._process, [self._ungate(key, pod, labels) for pod, labels in batch])

    async def _ungate(self, key: str, pod: Pod, labels: Labels) -> None:
        placement = replace(pod.spec.placement, node_selector={**pod.spec.placement.node_selector, **labels})
        ungated = _UNGATE.apply(replace(pod, spec=replace(pod.spec, placement=placement)))
        with suppress(NotFound):
            written = await self._client.update(ungated)
            if pod.name in self._pods.get(key, ()):
                self._remember(key, written)
