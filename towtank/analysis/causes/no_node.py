"""Why a pod got no node in one cluster: the API server refused to create it, or the scheduler found none."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from towtank.analysis.causes.kinds import (
    ADMITTED_NO_NODE,
    FRAGMENTED,
    MOST_HOLDERS,
    NODE_LOST,
    NOMINATED,
    OUT_OF_SERVICE,
    Causes,
    Distance,
    Fact,
    Holder,
    Obstacle,
)
from towtank.analysis.causes.node_groups import NodeGroups
from towtank.analysis.causes.outages import Outage, Outages
from towtank.analysis.causes.room import LikeNodes, Pool, Room, Survey, needs_of
from towtank.analysis.causes.setbacks import Nominations, is_ahead
from towtank.analysis.replay import fit
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, Pod, Resources
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.scenario.tuning import format_weights, packing_weights

# kube-apiserver's words, the kind of object that they name, and the advice.
_PATTERNS = [
    (re.compile(pattern), kind, advice)
    for pattern, kind, advice in (
        (r'namespaces "(.+?)" not found', "Namespace", "create the namespace {name}"),
        (r'serviceaccount "(.+?)" not found', "ServiceAccount", "create the service account {namespace}/{name}"),
        (r"no PriorityClass with name (\S+)", "PriorityClass", "create the priority class {name}"),
        (r"exceeded quota: ([^,]+)", "ResourceQuota", "raise the ResourceQuota {namespace}/{name}"),
        (r"failed quota: ([^:]+)", "ResourceQuota", "state the resources that the quota {namespace}/{name} limits"),
        (r'admission webhook "(.+?)" denied', "ValidatingWebhook", "exempt the pod from the webhook {name}"),
    )
]
_NAMESPACED = ("ServiceAccount", "ResourceQuota")
# A ResourceQuota lists the limits that the pod would exceed, as in "requested: pods=1,requests.cpu=2, used: ...".
_REQUESTED = re.compile(r", requested: (\S+), used: ")


class ServerRefusal(NamedTuple):
    # The server's words, without the object's name and the figures that differ from pod to pod.
    words: str
    facts: tuple[Fact, ...] = ()
    advice: str = ""


def read_refusal(message: str, cluster: str, namespace: str) -> ServerRefusal:
    """Reads an API server's refusal to create an object: what is missing or in the way, and what to do about it."""
    words = message.rpartition("is forbidden: ")[2].partition(", requested: ")[0]
    for pattern, kind, advice in _PATTERNS:
        if found := pattern.search(words):
            fact = {
                "cluster": cluster,
                "kind": kind,
                "namespace": namespace if kind in _NAMESPACED else "",
                "name": found[1],
            }
            if requested := _REQUESTED.search(message):
                fact["limits"] = ",".join(each.partition("=")[0] for each in requested[1].split(","))
            return ServerRefusal(words, (fact,), advice.format(namespace=namespace, name=found[1]) + " in {targets}")
    return ServerRefusal(words, ({"cluster": cluster},))


_ADVICE = {
    "NodeUnschedulable": "uncordon the nodes in {targets}",
    "TaintToleration": "give the pod a toleration for that taint",
    "NodeAffinity": "correct the pod's node selector or affinity, or add nodes that match it",
    "NodePorts": "drop the pod's hostPort, or add nodes",
    "InterPodAffinity": "make the affinity rule a preferred one, or add nodes that satisfy it",
    "PodTopologySpread": "raise maxSkew, or use whenUnsatisfiable: ScheduleAnyway",
}
_HONOR_TAINTS = "set nodeTaintsPolicy: Honor, since the spread counts nodes whose taints the pod does not tolerate"
_TOO_LARGE = "add larger nodes to {targets}, or lower the pod's requests"
_GANG_TOO_LARGE = "add nodes to {targets}, or make the gang smaller"


class _Cure(NamedTuple):
    """For fragmented nodes. `name` is the fact `cure`, which says what the model can try."""

    name: str
    detail: str
    advice: str


_PACK = _Cure("pack", "", "have the scheduler in {targets} pack its nodes: --set scoring-strategy=MostAllocated")
_MOVE = _Cure(
    "nodes",
    ", around pods that ran from the start or were packed already",
    "evict the holders so that they are packed closer together, as a descheduler does, or add nodes to {targets}",
)


def _pack_by(resources: Sequence[str]) -> _Cure:
    weights = format_weights(packing_weights(resources))
    detail = ", held by pods that ask for hardly any CPU or memory"
    return _Cure("pack", detail, f"{_PACK.advice} --set scoring-resources={weights}")


def _sways_score(pod: Pod, node: Node) -> bool:
    """A score is a whole percentage, and the mean of two."""
    return any(
        50 * pod.spec.scored_requests.get(name, 0) >= node.allocatable.get(name, math.inf) for name in ("cpu", "memory")
    )


def main_rejection(rejections: Sequence[log.Rejection]) -> str:
    """The two reasons that most nodes gave."""
    stated = sorted((-rejection.count, rejection.reason) for rejection in rejections if rejection.reason)
    return "; ".join(sorted(reason for _, reason in stated[:2]))


class Waiter(NamedTuple):
    """The job or the lone pod for which room is sought."""

    name: str = ""
    # So many of its pods have no node. If they are a `gang`, room for fewer is of no use.
    pods: int = 1
    gang: bool = False
    # Its wait for full nodes has this kind of cause, which says how it came to wait.
    kind: str = "no-fit"
    # By resource, its queue chose this among several flavours for it.
    flavors: tuple[tuple[str, str], ...] = ()


_ANY_POD = Waiter()


class NoNode:
    """The plugins that rejected the pod tell which rule it met, and the replay's nodes tell the rest."""

    def __init__(self, replay: Replay, causes: Causes) -> None:
        self._replay, self._causes = replay, causes
        self.room, self.groups, self.nominations = Room(replay), NodeGroups(causes), Nominations(replay)
        self.outages = Outages(replay, self.room)
        # By cluster and job, this much of a pool's idle room would be the job's if it were not scattered, or
        # if the pool were in service.
        self._claims: dict[tuple[str, str], tuple[Pool, Resources]] = {}

    def has_room(self, pod: Pod, cluster: str, count: int = 1) -> bool:
        _, pool, needs, _ = self.room.survey(pod, cluster)
        return pool.has_room(needs, count)

    def can_grow(self, pod: Pod, cluster: str) -> bool:
        return bool(self.groups.growing(pod, cluster))

    def distance_before_scheduling(self, pod: Pod, cluster: str) -> Distance:
        """For an obstacle that keeps the pod from the scheduler. Removing it helps only if a node has room."""
        return Distance.ONLY_THIS if self.has_room(pod, cluster) else Distance.THIS_AND_ROOM

    def explain(self, pod: Pod, record: log.CycleEnded, waiter: Waiter = _ANY_POD) -> Obstacle:
        cluster, rejections = record.cluster, record.rejections
        self.drop_claim(cluster, waiter.name)
        # These plugins run after the test for room, or are about other pods, so more room would not satisfy them.
        if others := [each for each in rejections if each.plugin not in fit.PLUGINS]:
            if any(each.plugin == "VolumeRestrictions" for each in others):
                return self._missing_claims(pod, record)
            return self.constraints(pod, cluster, others, Distance.RULE)
        survey = self.room.survey(pod, cluster)
        if not survey.pool.sizes:
            obstacle = self._no_node_suits(pod, record, survey, waiter)
        elif self.nominations and not waiter.gang and (nominees := self._nominees(pod, cluster, survey)):
            return Obstacle(NOMINATED, Distance.RESERVED, ({"cluster": cluster},), nominees)
        else:
            obstacle = self._short_of_room(cluster, survey, waiter)
        if outage := self._owed_to_outage(pod, cluster, survey, waiter, obstacle):
            return outage
        if not (groups := self.groups.capping(pod, cluster)):
            return obstacle
        # A larger group would not help against a cordon or a taint, and packing is cheaper than a larger group.
        is_ruled_out = obstacle.cause.kind == "constraints" and obstacle.distance != Distance.UNSUITABLE
        if is_ruled_out or any(fact.get("cure") == "pack" for fact in obstacle.facts):
            return obstacle
        return self.groups.at_limit(cluster, groups, obstacle)

    def has_claim(self, cluster: str, job: str) -> bool:
        """If so, its obstacle does not hold for another job of the same shape."""
        return (cluster, job) in self._claims

    def drop_claim(self, cluster: str, job: str) -> None:
        if self._claims and (claim := self._claims.pop((cluster, job), None)) is not None:
            claim[0].claim(claim[1], -1)

    def constraints(self, pod: Pod, cluster: str, rejections: Sequence[log.Rejection], distance: Distance) -> Obstacle:
        plugin = max(rejections, key=lambda each: each.count).plugin if rejections else ""
        advice = _ADVICE.get(plugin, "")
        if plugin == "PodTopologySpread":
            if plugin not in (memo := self.room.survey(pod, cluster).memo):
                memo[plugin] = _HONOR_TAINTS if self._spread_counts_tainted_nodes(pod, cluster) else advice
            advice = memo[plugin]
        detail = main_rejection(rejections) or (plugin and f"rejected by {plugin}")
        cause = self._causes.get("constraints", detail, advice=advice)
        return Obstacle(cause, distance, ({"cluster": cluster, "plugin": plugin},))

    def lack_of_room(self, pod: Pod, cluster: str, info: NodeInfo) -> Obstacle:
        """This is for one node, such as a virtual one."""
        size = LikeNodes([info])
        if fit.short_resources(pod, size.empty):
            return self._too_small(pod, cluster, [size], Distance.TOO_SMALL)
        return self._full(cluster, Pool([size]), needs_of(pod), 1, _ANY_POD)

    def reservations_in_the_way(self, pod: Pod, cluster: str) -> tuple[Holder, ...]:
        """The pods that are only assumed on a node where this one would fit without them."""
        nodes = self._replay.nodes
        found = (
            self.room.holder(other.name, cluster, "reserved, not bound")._replace(name=other.name)
            for info in nodes.with_assumed_pods(cluster)
            if not info.node.virtual and fit.fits(pod, nodes.bound_only(cluster, info))
            for other in info.pods.values()
            if nodes.is_assumed(cluster, other.uid)
        )
        return tuple(islice(found, MOST_HOLDERS))

    def _owed_to_outage(self, pod: Pod, cluster: str, survey: Survey, waiter: Waiter, met: Obstacle) -> Obstacle | None:
        """Whoever holds the other nodes is not to blame, if those that are out of service or gone would do."""
        kind = NODE_LOST if waiter.kind == NODE_LOST else OUT_OF_SERVICE
        outage = self.outages.out_of_service(pod, cluster, survey)
        if not (outage and self._claim(cluster, survey, waiter, met, outage)):
            # A queue's quota was set for the nodes that the cluster used to have.
            was_promised = waiter.kind in (NODE_LOST, ADMITTED_NO_NODE)
            kind, outage = NODE_LOST, self.outages.lost(pod, cluster, survey) if was_promised else None
            if not (outage and self._claim(cluster, survey, waiter, met, outage)):
                return None
        resources = [fact["resource"] for fact in met.facts if "resource" in fact] or ["pods"]
        facts = tuple({"cluster": cluster, "resource": name, **outage.fact} for name in resources)
        advice = outage.advice if "lost" in outage.fact else f"{outage.advice}, or else add nodes"
        cause = self._causes.get(kind, outage.detail, advice=advice)
        return Obstacle(cause, min(met.distance, Distance.TOO_SMALL), facts)

    def _claim(self, cluster: str, survey: Survey, waiter: Waiter, met: Obstacle, outage: Outage) -> bool:
        """One cordoned node explains the wait of the job that it would hold, and not of all those behind it."""
        pool, needs = outage.pool, survey.needs
        if met.distance >= Distance.TOO_SMALL:
            return pool.when_empty(needs) + survey.pool.when_empty(needs) >= (waiter.pods if waiter.gang else 1)
        if not pool.has_room(needs):
            return False
        lacking = waiter.pods - sum(pods for _, pods in islice(survey.pool.fitting(needs), waiter.pods))
        whole = {name: amount * lacking for name, amount in needs.items()}
        is_free = pool.is_unclaimed(whole)
        if lacking <= 0 or not is_free or not pool.has_room(needs, lacking):
            return False
        self.drop_claim(cluster, waiter.name)
        self._claims[cluster, waiter.name] = pool, whole
        pool.claim(whole)
        return True

    def _no_node_suits(self, pod: Pod, record: log.CycleEnded, survey: Survey, waiter: Waiter) -> Obstacle:
        """No node would take the pod, even if it were empty."""
        cluster = record.cluster
        if not survey.sizes:
            cause = self._causes.get(waiter.kind, "the cluster has no nodes")
            return Obstacle(cause, Distance.UNSUITABLE, ({"cluster": cluster, "resource": "pods"},))
        equipped = [(rule, size) for rule, size in survey.sizes if not fit.absent_resources(pod, size.empty.node)]
        if suitable := [size for rule, size in equipped if not rule]:
            # Where only the nodes that are large enough are ruled out, that rule is what the pod waits for.
            equipped = [(rule, size) for rule, size in equipped if not fit.short_resources(pod, size.empty)]
            if not any(rule != "NodeAffinity" for rule, _ in equipped):
                return self._too_small(pod, cluster, suitable, Distance.TOO_SMALL)
        if plugins := {rule for rule, _ in equipped}:
            ruled_out = [each for each in record.rejections if each.plugin in plugins] or record.rejections
            # A node that only a taint or a cordon rules out is nearer to the pod than one that it does not select.
            distance = Distance.UNSUITABLE if plugins == {"NodeAffinity"} else Distance.TOO_SMALL
            return self.constraints(pod, cluster, ruled_out, distance)
        usable = [size for rule, size in survey.sizes if not rule] or [size for _, size in survey.sizes]
        return self._too_small(pod, cluster, usable, Distance.UNSUITABLE)

    def _too_small(self, pod: Pod, cluster: str, sizes: Sequence[LikeNodes], distance: Distance) -> Obstacle:
        short = Counter(resource for size in sizes for resource in fit.short_resources(pod, size.empty))
        # If one resource is short on every node, the others do not matter.
        resources = sorted([name for name, count in short.items() if count == len(sizes)] or short)
        cause = self._causes.get("no-fit", f"{_shortage(resources)} even on an empty node", advice=_TOO_LARGE)
        facts = tuple({"cluster": cluster, "resource": name, "size": "too-small"} for name in resources)
        return Obstacle(cause, distance, facts)

    def _nominees(self, pod: Pod, cluster: str, survey: Survey) -> tuple[Holder, ...]:
        """The preemptors for which the scheduler keeps the nodes on which this pod would fit."""
        fitting = islice(survey.pool.fitting(survey.needs), MOST_HOLDERS)
        return tuple(
            self.room.holder(nominee.name, cluster, f"nominated to {info.name}")
            for info, _ in fitting
            for nominee in self.nominations.to(cluster, info.name)
            if is_ahead(nominee, pod)
        )

    def _short_of_room(self, cluster: str, survey: Survey, waiter: Waiter) -> Obstacle:
        """The nodes are fragmented for a job only if what is idle would hold it, beside the jobs that came first."""
        pool, needs = survey.pool, survey.needs
        whole = {name: amount * waiter.pods for name, amount in needs.items()}
        is_idle = pool.is_unclaimed(whole)
        count = waiter.pods if waiter.gang else 1
        if (obstacle := pool.known.get(key := (is_idle, waiter.kind, waiter.flavors, count, *needs.items()))) is None:
            obstacle = self._full(cluster, pool, needs, count, waiter)
            if is_idle and obstacle.distance == Distance.FULL and not pool.has_room(needs, count):
                obstacle = self._scattered(cluster, survey, obstacle)
            pool.known[key] = obstacle
        if obstacle.cause.kind == FRAGMENTED:
            self._claims[cluster, waiter.name] = pool, whole
            pool.claim(whole)
        return obstacle

    def _full(self, cluster: str, pool: Pool, needs: Resources, count: int, waiter: Waiter) -> Obstacle:
        """Room is needed for `count` pods at once."""
        kind, resources = waiter.kind, pool.lacking(needs, count)
        facts, detail = tuple({"cluster": cluster, "resource": name} for name in resources), _shortage(resources)
        if count > pool.when_empty(needs):
            cause = self._causes.get(kind, f"{detail} for the whole gang, even on empty nodes", advice=_GANG_TOO_LARGE)
            return Obstacle(cause, Distance.TOO_SMALL, facts)
        if count > 1 and pool.has_room(needs):
            detail += " for the whole gang"
        scarcest, advice = pool.scarcest({name: needs[name] for name in resources}), ""
        if flavor := dict(waiter.flavors).get(scarcest):
            detail += f" in the flavour {flavor}"
            advice = f"add nodes of the flavour {flavor} to {{targets}}, or lower its quota to what its nodes have"
        holders = self.room.holders(cluster, pool, scarcest)
        return Obstacle(self._causes.get(kind, detail, advice=advice), Distance.FULL, facts, holders)

    def _scattered(self, cluster: str, survey: Survey, full: Obstacle) -> Obstacle:
        """If the running pods could not stand closer together, the nodes are as good as `full`."""

        def may_move(pod: Pod, node: Node) -> bool:
            return not fit.depends_on_other_pods(pod)

        def was_scheduled(pod: Pod, node: Node) -> bool:
            return (cluster, pod.uid) not in self.room.preplaced and may_move(pod, node)

        could_be_packed = partial(survey.pool.could_be_packed, survey.needs)
        packed, lacking = self.groups.packed.get(cluster, ()), [fact["resource"] for fact in full.facts]
        is_weighed = all(name in (packed or ("cpu", "memory")) for name in lacking)
        if not packed and could_be_packed(lambda pod, node: was_scheduled(pod, node) and _sways_score(pod, node)):
            cure = _PACK
        elif not could_be_packed(may_move):
            return full
        elif not is_weighed and could_be_packed(
            lambda pod, node: was_scheduled(pod, node) and not _sways_score(pod, node)
        ):
            cure = _pack_by(lacking)
        else:
            cure = _MOVE
        resources = ", ".join(lacking)
        admitted = ", though its queue had admitted it" * (full.cause.kind == ADMITTED_NO_NODE)
        cause = self._causes.get(FRAGMENTED, f"{resources}{cure.detail}{admitted}", advice=cure.advice)
        return full._replace(cause=cause, facts=tuple({**fact, "cure": cure.name} for fact in full.facts))

    def _missing_claims(self, pod: Pod, record: log.CycleEnded) -> Obstacle:
        cluster, namespace, claims = record.cluster, pod.namespace, pod.spec.volume_claims
        missing = [name for name in claims if (cluster, namespace, name) not in self._replay.claims] or claims
        names = ", ".join(f"{namespace}/{name}" for name in missing)
        cause = self._causes.get("missing-claim", names, advice=f"create the claim {names} in {{targets}}")
        facts = tuple(
            {"cluster": cluster, "kind": "PersistentVolumeClaim", "namespace": namespace, "name": name}
            for name in missing
        )
        return Obstacle(cause, self.distance_before_scheduling(pod, cluster), facts)

    def _spread_counts_tainted_nodes(self, pod: Pod, cluster: str) -> bool:
        placement = pod.spec.placement
        keys = {each.topology_key for each in placement.spread if each.required and not each.honor_taints}
        nodes = [info.node for info in self._replay.nodes.of(cluster).values()]
        selected = [node for node in nodes if placement.selects(node.name, node.labels)]
        tolerated = [node for node in selected if placement.untolerated(node.taints) is None]
        return any(
            {node.labels.get(key) for node in selected} - {node.labels.get(key) for node in tolerated} - {None}
            for key in keys
        )


def _shortage(resources: Sequence[str]) -> str:
    return ", ".join("Too many pods" if name == "pods" else f"Insufficient {name}" for name in resources)
