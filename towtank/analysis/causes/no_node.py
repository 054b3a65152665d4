"""Why a pod got no node in one cluster: the API server refused to create it, or the scheduler found none."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from towtank.analysis.causes.kinds import MOST_HOLDERS, Causes, Distance, Fact, Holder, Obstacle
from towtank.analysis.replay import fit
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo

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


def main_rejection(rejections: Sequence[log.Rejection]) -> str:
    """The two reasons that most nodes gave."""
    stated = sorted((-rejection.count, rejection.reason) for rejection in rejections if rejection.reason)
    return "; ".join(sorted(reason for _, reason in stated[:2]))


class NoNode:
    """The plugins that rejected the pod tell which rule it met, and the replay's nodes tell the rest."""

    def __init__(self, replay: Replay, causes: Causes) -> None:
        self._replay, self._causes = replay, causes

    def explain(self, pod: Pod, record: log.CycleEnded) -> Obstacle:
        cluster, rejections = record.cluster, record.rejections
        if any(each.plugin == "VolumeRestrictions" for each in rejections):
            return self._missing_claims(pod, record)
        # These plugins run after the test for room, or are about other pods, so more room would not satisfy them.
        if others := [each for each in rejections if each.plugin not in fit.PLUGINS]:
            return self.constraints(pod, cluster, others, Distance.RULE)
        nodes = [info for info in self._replay.nodes.of(cluster).values() if not info.node.virtual]
        usable = [info for info in nodes if fit.may_use(pod, info.node)]
        if suitable := [info for info in usable if not fit.absent_resources(pod, info.node)]:
            return self.lack_of_room(pod, record, suitable)
        if excluded := [info for info in nodes if not fit.absent_resources(pod, info.node)]:
            plugins = {fit.excluded_by(pod, info.node) for info in excluded}
            ruled_out = [each for each in rejections if each.plugin in plugins] or rejections
            # A node that only a taint or a cordon rules out is nearer to the pod than one that it does not select.
            distance = Distance.UNSUITABLE if plugins == {"NodeAffinity"} else Distance.TOO_SMALL
            return self.constraints(pod, cluster, ruled_out, distance)
        return self.lack_of_room(pod, record, usable or nodes)._replace(distance=Distance.UNSUITABLE)

    def constraints(self, pod: Pod, cluster: str, rejections: Sequence[log.Rejection], distance: Distance) -> Obstacle:
        plugin = max(rejections, key=lambda each: each.count).plugin if rejections else ""
        advice = _ADVICE.get(plugin, "")
        if plugin == "PodTopologySpread" and self._spread_counts_tainted_nodes(pod, cluster):
            advice = _HONOR_TAINTS
        detail = main_rejection(rejections) or (plugin and f"rejected by {plugin}")
        cause = self._causes.get("constraints", detail, advice=advice)
        return Obstacle(cause, distance, ({"cluster": cluster, "plugin": plugin},))

    def lack_of_room(self, pod: Pod, record: log.CycleEnded, nodes: Sequence[NodeInfo]) -> Obstacle:
        cluster = record.cluster
        large_enough = [info for info in nodes if not fit.short_resources(pod, NodeInfo(info.node))]
        looked_at = large_enough or [NodeInfo(info.node) for info in nodes]
        short = Counter(resource for info in looked_at for resource in fit.short_resources(pod, info))
        # If one resource is short on every node, the others do not matter.
        resources = sorted([name for name, count in short.items() if count == len(looked_at)] or short)
        detail = ", ".join("Too many pods" if name == "pods" else f"Insufficient {name}" for name in resources)
        if not detail:
            # The room came free while the scheduler was deciding, as it does when the pod preempts others.
            detail = main_rejection([each for each in record.rejections if each.plugin == "NodeResourcesFit"])
        facts = tuple({"cluster": cluster, "resource": name} for name in resources or (() if nodes else ("pods",)))
        if not nodes:
            return Obstacle(self._causes.get("no-fit", "the cluster has no nodes"), Distance.UNSUITABLE, facts)
        if not large_enough:
            cause = self._causes.get("no-fit", f"{detail} even on an empty node", advice=_TOO_LARGE)
            return Obstacle(cause, Distance.TOO_SMALL, facts)
        holders = self.holders(cluster, large_enough, resources)
        return Obstacle(self._causes.get("no-fit", detail), Distance.FULL, facts, holders)

    def holders(self, cluster: str, nodes: Iterable[NodeInfo], resources: Sequence[str]) -> tuple[Holder, ...]:
        """The first few pods that take one of the resources on these nodes."""
        found = (
            Holder(pod.name, cluster, "reserved, not bound" * self._replay.nodes.is_assumed(cluster, pod.uid))
            for info in nodes
            for pod in info.pods.values()
            if any(name == "pods" or pod.spec.requests.get(name) for name in resources)
        )
        return tuple(islice(found, MOST_HOLDERS))

    def reservations_in_the_way(self, pod: Pod, cluster: str) -> tuple[Holder, ...]:
        """The pods that are only assumed on a node where this one would fit without them."""
        nodes = self._replay.nodes
        found = (
            Holder(other.name, cluster, "reserved, not bound")
            for info in nodes.with_assumed_pods(cluster)
            if not info.node.virtual and fit.fits(pod, nodes.bound_only(cluster, info))
            for other in info.pods.values()
            if nodes.is_assumed(cluster, other.uid)
        )
        return tuple(islice(found, MOST_HOLDERS))

    def distance_before_scheduling(self, pod: Pod, cluster: str) -> Distance:
        """For an obstacle that keeps the pod from the scheduler. Removing it helps only if a node has room."""
        nodes = self._replay.nodes.of(cluster).values()
        has_room = any(not info.node.virtual and fit.fits(pod, info) for info in nodes)
        return Distance.ONLY_THIS if has_room else Distance.THIS_AND_ROOM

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
