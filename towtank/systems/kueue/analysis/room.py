"""Whether the nodes of a flavour have room for a Workload's pods. If they have none, more quota would not start it."""

from collections import Counter
from collections.abc import Hashable, Sequence

from msgspec.structs import replace

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import Cause, Distance, Obstacle
from towtank.analysis.causes.outages import Outage
from towtank.analysis.causes.room import Pool, Survey
from towtank.analysis.replay.life import LifeObserver
from towtank.clusters.kube.objects import Pod, PodSpec
from towtank.clusters.kube.objects.resources import total
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.clusters.systems.kueue.objects.topology import TopologyRequest
from towtank.clusters.systems.kueue.objects.workload import PodSet
from towtank.clusters.systems.kueue.pending import Info
from towtank.systems.kueue.analysis.ledger import QuotaLedger

# These say why a topology has no place for a pod set. The nodes have room for its pods, but not within one domain;
# enough is idle, but no node has it; too little is idle; no domain is large enough; the nodes are too few or too small.
FRAGMENTED, SCATTERED, FULL, TOO_WIDE, TOO_FEW = "fragmented", "scattered", "full", "too-large", "too-few"
# Whatever Kueue said last, it has a place now.
FITS = "fits"


class FlavorRoom(LifeObserver):
    def __init__(self, attribution: Attribution, ledger: QuotaLedger) -> None:
        self._no_node, self._ledger, self._replay = attribution.obstacles.no_node, ledger, attribution.replay
        # The heads of many queues are looked at together, so the answers are kept until a node or its pods change.
        self._has_room: dict[Hashable, bool] = {}
        self._outages: dict[Hashable, Outage | None] = {}
        self._replay.events.add(self)

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        self._has_room.clear()
        self._outages.clear()

    def node_filled(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        self.node_changed(cluster, node, at)

    def has_nodes(self, cluster: str) -> bool:
        return any(not info.node.virtual for info in self._replay.nodes.of(cluster).values())

    def has_room(self, cluster: str, info: Info, flavor: Flavor, resource: str) -> bool:
        """This goes by the pods that ask for the resource. Nodes that an autoscaler could add count too."""
        if (key := self._question(cluster, info, flavor, resource)) not in self._has_room:
            self._has_room[key] = self._has_room_now(cluster, _asking_for(resource, info), flavor, resource)
        return self._has_room[key] or (
            self._no_node.groups.exist_in(cluster)
            and all(self._no_node.can_grow(_pod_of(each, flavor), cluster) for each in _asking_for(resource, info))
        )

    def _question(self, cluster: str, info: Info, flavor: Flavor, resource: str) -> Hashable:
        """It has all that an answer depends on, but for the nodes. Each new pod may show that a taint marks a pool."""
        promised, pods = self._ledger.clusters[cluster].promised[flavor.name, resource], len(self._replay.templates)
        return cluster, info.shape, resource, promised, pods, flavor.tolerations, *flavor.node_labels.items()

    def _has_room_now(self, cluster: str, pod_sets: Sequence[PodSet], flavor: Flavor, resource: str) -> bool:
        asked = 0
        for each in pod_sets:
            if not self._no_node.has_room(_pod_of(each, flavor), cluster, each.count):
                return False
            asked += each.requests.get(resource, 0) * each.count
        if not asked:
            return True
        first = _pod_of(pod_sets[0], flavor)
        outage = self._no_node.outages.out_of_service(first, cluster, self._no_node.room.survey(first, cluster))
        unusable = outage.pool.idle[resource] if outage else 0
        # The pods of jobs that have only just been admitted are on no node yet.
        promised = self._ledger.clusters[cluster].promised[flavor.name, resource]
        return promised + asked <= self._allocatable(cluster, flavor, resource) - unusable

    def outage(self, cluster: str, info: Info, flavor: Flavor, resource: str) -> Outage | None:
        """For a Workload that has no room: the nodes that are out of service, if with them it would have."""
        if (key := self._question(cluster, info, flavor, resource)) not in self._outages:
            self._outages[key] = self._outage(cluster, info, flavor, resource)
        return self._outages[key]

    def _outage(self, cluster: str, info: Info, flavor: Flavor, resource: str) -> Outage | None:
        found = None
        for pod_set in _asking_for(resource, info):
            survey = self._no_node.room.survey(pod := _pod_of(pod_set, flavor), cluster)
            outage = self._no_node.outages.out_of_service(pod, cluster, survey)
            if outage and outage.completes(survey, pod_set.count):
                found = outage
            elif not survey.pool.has_room(survey.needs, pod_set.count):
                return None
        if found is None:
            return None
        # Jobs that are admitted already would take the room first.
        asked = sum(each.requests.get(resource, 0) * each.count for each in info.workload.pod_sets)
        promised = self._ledger.clusters[cluster].promised[flavor.name, resource]
        return found if promised + asked <= self._allocatable(cluster, flavor, resource) else None

    def outage_in_topology(self, cluster: str, pod_set: PodSet, flavor: Flavor, rule: str) -> Outage | None:
        """The nodes that are out of service, if with them `rule`, which `of_topology` gave, would not hold."""
        survey, level = self._survey(cluster, pod_set, flavor), pod_set.topology and pod_set.topology.required
        outage = self._no_node.outages.out_of_service(_pod_of(pod_set, flavor), cluster, survey)
        if outage is None or (rule == FRAGMENTED and not level):
            return None
        rooms = [
            _by_domain(pool, survey, level or "", empty=rule in (TOO_FEW, TOO_WIDE))
            for pool in (outage.pool, survey.pool)
        ]
        helps = any(rooms[1][domain] < pod_set.count <= rooms[1][domain] + more for domain, more in rooms[0].items())
        return outage if helps else None

    def of_topology(self, cluster: str, pod_set: PodSet, flavor: Flavor) -> str:
        survey, count = self._survey(cluster, pod_set, flavor), pod_set.count
        pool, needs, level = survey.pool, survey.needs, pod_set.topology and pod_set.topology.required
        if pool.when_empty(needs) < count:
            return TOO_FEW
        if level and (key := ("largest domain", level)) not in survey.memo:
            survey.memo[key] = max(_by_domain(pool, survey, level, empty=True).values(), default=0)
        if level and survey.memo[key] < count:
            return TOO_WIDE
        if not pool.has_room(needs, count):
            return SCATTERED if all(pool.idle[name] >= amount * count for name, amount in needs.items()) else FULL
        if (room := _room_in_one_domain(survey, pod_set)) < count:
            return FRAGMENTED
        # Kueue counts the room of an admitted job as taken, even while its pods are on no node.
        unused = (self._held_unused(cluster, flavor, name) / amount for name, amount in needs.items() if name != "pods")
        return FITS if room - max(unused, default=0) >= count else FULL

    def has_idle_for(self, cluster: str, info: Info, flavor: Flavor) -> bool:
        """Whether each of its pod sets has a place by itself, and enough is idle for all of them together."""
        pod_sets, idle = info.workload.pod_sets, self._survey(cluster, PodSet(), flavor).pool.idle
        asked = total({name: amount * each.count for name, amount in each.requests.items()} for each in pod_sets)
        is_enough = all(idle[name] >= amount for name, amount in asked.items())
        return is_enough and all(self.of_topology(cluster, each, flavor) == FITS for each in pod_sets)

    def provider(self, cluster: str, info: Info, flavors: Sequence[Flavor]) -> Obstacle | None:
        """The node group from which its pods would get new nodes, or those that have no more to give."""
        groups = self._no_node.groups
        for pod in (_pod_of(each, flavor) for each in info.workload.pod_sets for flavor in flavors):
            if group := groups.growing(pod, cluster):
                return groups.scale_up(cluster, group)
            if capped := groups.capping(pod, cluster):
                facts = tuple({"resource": name} for name in pod.spec.requests)
                return groups.at_limit(cluster, capped, Obstacle(Cause(""), Distance.FULL, facts))
        return None

    def _held_unused(self, cluster: str, flavor: Flavor, resource: str) -> int:
        pool = self._survey(cluster, PodSet(), flavor).pool
        whole = sum(len(size.nodes) * size.empty.node.allocatable.get(resource, 0) for size in pool.sizes)
        return max(0, self._ledger.clusters[cluster].promised[flavor.name, resource] - whole + pool.idle[resource])

    def _allocatable(self, cluster: str, flavor: Flavor, resource: str) -> int:
        sizes = (size for rule, size in self._survey(cluster, PodSet(), flavor).sizes if rule != "NodeAffinity")
        return sum(len(size.nodes) * size.empty.node.allocatable.get(resource, 0) for size in sizes)

    def _survey(self, cluster: str, pod_set: PodSet, flavor: Flavor) -> Survey:
        return self._no_node.room.survey(_pod_of(pod_set, flavor), cluster)


def level_of(pod_set: PodSet) -> str:
    """The level within whose domains its pods must stay, or "" if they may go anywhere."""
    request = pod_set.topology
    return (request.required or (request.slices[0].level if request.slices else "")) if request else ""


def _asking_for(resource: str, info: Info) -> Sequence[PodSet]:
    return [each for each in info.workload.pod_sets if each.requests.get(resource)] or info.workload.pod_sets


def _by_domain(pool: Pool, survey: Survey, level: str, *, empty: bool) -> Counter[str | None]:
    """How many such pods each domain has room for, or would have if it were `empty`."""
    rooms: Counter[str | None] = Counter()
    for info, pods in pool.fitting_when_empty(survey.needs) if empty else pool.fitting(survey.needs):
        rooms[info.node.labels.get(level)] += pods
    return rooms


def _room_in_one_domain(survey: Survey, pod_set: PodSet) -> int:
    """How many of its pods the roomiest domain of the required level could take, in whole slices."""
    request = pod_set.topology or TopologyRequest()
    levels = (request.required, *(each.level for each in request.slices))
    room: Counter[tuple[str | None, ...]] = Counter()
    for info, pods in survey.pool.fitting(survey.needs):
        room[tuple(map(info.node.labels.get, levels))] += pods
    for each in reversed(request.slices):
        inner, room = room, Counter()
        for domain, pods in inner.items():
            room[domain[:-1]] += pods - pods % each.size
    return max(room.values(), default=0)


def _pod_of(pod_set: PodSet, flavor: Flavor) -> Pod:
    """Kueue gives an admitted pod the labels and the tolerations of its flavour."""
    placement = own = pod_set.placement
    if flavor.node_labels or flavor.tolerations:
        selector, tolerations = {**own.node_selector, **flavor.node_labels}, own.tolerations + flavor.tolerations
        placement = replace(own, node_selector=selector, tolerations=tolerations)
    return Pod(name="", spec=PodSpec(requests=pod_set.requests, placement=placement))
