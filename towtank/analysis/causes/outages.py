"""Nodes that would hold a pod, were they not out of service or gone.

A taint may keep a sick node out of service, or set a pool apart for other work. Kubernetes's own taints are known to
be the first. Any other counts as such only if nothing suggests a pool.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from towtank.analysis.causes.kinds import Fact
from towtank.analysis.causes.room import Pool, Room, Survey
from towtank.analysis.replay import fit
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import listed
from towtank.clusters.fleet import log
from towtank.clusters.kube.controllers.autoscaler.cloud import GROUP_LABEL
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.objects.selectors import Taint
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugins.node_unschedulable import CORDON

_NAMED = 4
# Kubernetes sets these from a node's conditions, and would put back one that was removed.
_OF_CONDITIONS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
# An autoscaler puts these on a node that it is taking away.
_OF_LEAVING = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupt")
# By convention, a taint whose key has one of these sets a pool apart.
_OF_POOLS = ("dedicated", "reserved", "node-role.", "CriticalAddonsOnly", "spot", "preemptible", "kubernetes.io/")


class _Trouble(NamedTuple):
    """What is wrong with some nodes. {nodes} stands for them in the cure."""

    state: str
    cure: str


_CORDONED = _Trouble("cordoned", "uncordon {nodes}")
_GONE = _Trouble("gone", "replace {nodes}")


class Outage(NamedTuple):
    detail: str
    # {targets} stands for the cluster.
    advice: str
    fact: Fact
    # Each of these nodes would hold the pod if it were empty.
    pool: Pool

    def completes(self, survey: Survey, count: int) -> bool:
        """Whether so many pods would have room now, on these nodes and on those that are in service."""
        rooms = (pods for pool in (self.pool, survey.pool) for _, pods in pool.fitting(survey.needs))
        return self.pool.has_room(survey.needs) and any(room >= count for room in accumulate(rooms))


class Outages:
    def __init__(self, replay: Replay, room: Room) -> None:
        self._replay, self._room = replay, room
        # The taints' keys that the first so many submitted pods tolerate by name.
        self._tolerated: set[str] = set()
        self._pods_read = 0
        self._present: set[tuple[str, str]] = set()
        # By cluster, these nodes were removed, and none of their size has come since.
        self._lost: defaultdict[str, list[NodeInfo]] = defaultdict(list)
        self._writes: Counter[str] = Counter()

    def on_node_written(self, record: log.NodeWritten) -> None:
        node, lost, key = record.node, self._lost[record.cluster], (record.cluster, record.node.name)
        self._writes[record.cluster] += 1
        if record.gone:
            self._present.discard(key)
            # An autoscaler replaces its nodes when they are needed.
            if not node.virtual and GROUP_LABEL not in node.labels:
                lost.append(NodeInfo(node))
        elif key not in self._present:
            self._present.add(key)
            if replaced := next((each for each in lost if each.node.allocatable == node.allocatable), None):
                lost.remove(replaced)

    def out_of_service(self, pod: Pod, cluster: str, survey: Survey) -> Outage | None:
        """The nodes that suit the pod but for a cordon, a condition or a taint that marks no pool."""
        if (outage := survey.memo.get("outage", ())) is None:
            # Later pods can only show that more taints mark pools.
            return None
        self._read_tolerations()
        if not outage or survey.memo["tolerated"] != len(self._tolerated):
            troubled = [
                (info, troubles)
                for rule, size in survey.sizes
                if rule not in ("", "NodeAffinity") and not fit.short_resources(pod, size.empty)
                for info in size.nodes
                if (troubles := self._troubles(pod, info, survey))
            ]
            survey.memo["outage"] = self._outage(cluster, troubled, "out_of_service")
            survey.memo["tolerated"] = len(self._tolerated)
        found: Outage | None = survey.memo["outage"]
        if found:
            self._room.catch_up(cluster, found.pool)
        return found

    def lost(self, pod: Pod, cluster: str, survey: Survey) -> Outage | None:
        """The nodes that would have suited the pod, and were removed."""
        if not (nodes := self._lost.get(cluster)):
            return None
        if (key := ("lost", self._writes[cluster])) not in survey.memo:
            suited = [(info, [_GONE]) for info in nodes if fit.fits(pod, info)]
            survey.memo[key] = self._outage(cluster, suited, "lost")
        found: Outage | None = survey.memo[key]
        return found

    def _outage(self, cluster: str, troubled: Sequence[tuple[NodeInfo, Sequence[_Trouble]]], key: str) -> Outage | None:
        if not troubled:
            return None
        names: defaultdict[_Trouble, list[str]] = defaultdict(list)
        for info, troubles in troubled:
            for trouble in troubles:
                names[trouble].append(info.name)
        states, cures = [], []
        for trouble, each in islice(names.items(), _NAMED):
            nodes = f"the node{'s' * (len(each) > 1)} {listed(each, most=_NAMED)}"
            states.append(f"{nodes} {'are' if len(each) > 1 else 'is'} {trouble.state}")
            cures.append(trouble.cure.replace("{nodes}", f"{nodes} in {{targets}}"))
        fact = {key: ",".join(info.name for info, _ in troubled)}
        pool = self._room.pool_of(cluster, (info for info, _ in troubled))
        return Outage(", and ".join(states), ", and ".join(cures), fact, pool)

    def _troubles(self, pod: Pod, info: NodeInfo, survey: Survey) -> list[_Trouble]:
        """It is empty if the node is not meant for the pod, even when it is well."""
        node, troubles = info.node, []
        for taint in (*[CORDON] * node.unschedulable, *node.taints):
            if pod.spec.placement.untolerated((taint,)) is None:
                continue
            if taint.key == CORDON.key:
                troubles.append(_CORDONED)
            elif taint.key.startswith(_OF_CONDITIONS):
                troubles.append(_Trouble(f"marked {taint.key.partition('/')[2]}", "repair {nodes}"))
            # If every node that suits the pod is tainted, the pod more likely lacks a toleration.
            elif taint.key.startswith(_OF_LEAVING) or not survey.pool.sizes or self._marks_pool(taint, pod, info):
                return []
            else:
                cure = f"return {{nodes}} to service, by removing the taint {taint.key}"
                troubles.append(_Trouble(f"tainted {taint.key}", cure))
        return list(dict.fromkeys(troubles))

    def _marks_pool(self, taint: Taint, pod: Pod, info: NodeInfo) -> bool:
        node = info.node
        devices = [name for name, amount in node.allocatable.items() if amount and "/" in name]
        return (
            taint.key in self._tolerated
            or any(taint.key in _tolerated_by(each) for each in info.pods.values())
            or any(word in taint.key for word in _OF_POOLS)
            or taint.key in (*node.labels, *node.allocatable)
            or (taint.value.lower() not in ("", "true") and taint.value in node.labels.values())
            # A group's nodes are born with their taints.
            or GROUP_LABEL in node.labels
            or (bool(devices) and not any(pod.spec.requests.get(name) for name in devices))
        )

    def _read_tolerations(self) -> None:
        templates = self._replay.templates
        for template in islice(reversed(templates.values()), len(templates) - self._pods_read):
            self._tolerated.update(each.key for each in template.spec.placement.tolerations)
        self._pods_read = len(templates)


def _tolerated_by(pod: Pod) -> Iterator[str]:
    return (each.key for each in pod.spec.placement.tolerations)
