"""Nodes, and how those with the same resources, labels, taints and running pods are merged into one group."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from towtank.clusters.kube.objects import Node
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.importing.manifest import Notes
from towtank.importing.names import Names
from towtank.importing.shapes import SelectorUsage
from towtank.manifests.fields import Json
from towtank.manifests.names import is_object_name
from towtank.manifests.placement import show_taints
from towtank.manifests.values import amounts, quantities
from towtank.scenario.cluster import NODE_POOL_LABEL

OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"
REGION, ZONE = "topology.kubernetes.io/region", "topology.kubernetes.io/zone"
GPU = "nvidia.com/gpu"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"

# Machines of one type report a few kibibytes more or less.
_ROUNDING = {"memory": 2**20, "ephemeral-storage": 2**30}
_TOPOLOGY_AND_TYPE_LABELS = ("topology.kubernetes.io/", "node.kubernetes.io/", "failure-domain.", "beta.kubernetes.io/")
_MAX_LABEL_VALUES = 50


def with_kubelet_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """Add the labels that a kubelet puts on every node, for a node that does not come from a dump."""
    added = {}
    for key, default in ((OS, "linux"), (ARCH, "amd64")):
        added[key] = added[f"beta.{key}"] = labels.get(key) or labels.get(f"beta.{key}") or default
    return {**added, **labels}


def stand_in_nodes(usage: SelectorUsage) -> dict[str, Node]:
    """Three made-up Linux nodes. Where pods select or spread by a well-known label, they get values to suit."""
    nodes = {}
    for index, letter in enumerate("abc"):
        labels = {}
        for key, default in (
            (ARCH, "amd64"),
            (REGION, "region-a"),
            (ZONE, f"zone-{letter}"),
            (INSTANCE_TYPE, "standard"),
        ):
            if key in usage.node_labels:
                values = list(usage.node_label_values.get(key) or [default])
                labels[key] = values[index % len(values)]
        name = f"node-{index}"
        nodes[name] = Node(
            name=name, allocatable=amounts({"cpu": "16", "memory": "64Gi"}), labels=with_kubelet_labels(labels)
        )
    return nodes


def usable(node: Node) -> dict[str, int]:
    return {
        name: amount
        for name, amount in sorted(node.allocatable.items())
        if (amount or name == "pods") and not name.startswith("attachable-volumes-")
    }


def shown(allocatable: Mapping[str, int]) -> Json:
    """As a scenario has it, where a node takes 110 pods by default."""
    return {name: amount for name, amount in quantities(allocatable).items() if (name, amount) != ("pods", "110")}


class NodeGrouper:
    """Groups the nodes of one cluster, and keeps their names unique."""

    def __init__(self, nodes: Sequence[Node], usage: SelectorUsage, notes: Notes) -> None:
        self._usage, self.names = usage, Names()
        self._dropped = {HOSTNAME, *self._per_node_labels(nodes)}
        for key in sorted(self._dropped - {HOSTNAME}):
            notes.warn("a node label that differs from node to node, and that no pod selects, is left out", key)
        for node in nodes:
            if not is_object_name(node.name):
                notes.warn("a node is renamed, since its name is not a valid Kubernetes name", node.name)
            if any(name.startswith("attachable-volumes-") for name in node.allocatable):
                notes.unmodelled("a node's limit on attachable volumes")
        self._named_by_pods = {node.name: self.names.take(node.name) for node in nodes if self._is_named_by_a_pod(node)}

    def groups(self, nodes: Sequence[Node], running: Mapping[str, list[Json]]) -> list[Json]:
        """`running` has the scenario entries of the pods that run on each node."""
        alike: dict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            allocatable = {name: amount // _ROUNDING.get(name, 1) for name, amount in usable(node).items()}
            pods = [(each["name"], each.get("count")) for each in running.get(node.name, ())]
            alone = node.name if node.name in self._named_by_pods else ""
            alike[json.dumps([allocatable, self._labels_and_taints(node), pods, alone])].append(node)
        return [self._group(members, running.get(members[0].name, [])) for members in alike.values()]

    def _group(self, members: list[Node], running: list[Json]) -> Json:
        first, count = members[0], len(members) if len(members) > 1 else None
        allocatables = [usable(node) for node in members]
        least = shown({name: min(each.get(name, 0) for each in allocatables) for name in allocatables[0]})
        name = self._named_by_pods.get(first.name) or self.names.take(
            _group_name(members) if count else first.name, count
        )
        group = {
            "name": name,
            "count": count,
            "allocatable": least,
            **self._labels_and_taints(first),
            "running": running,
        }
        return {key: value for key, value in group.items() if value or key == "allocatable"}

    def _labels_and_taints(self, node: Node) -> Json:
        labels = {key: value for key, value in sorted(node.labels.items()) if key not in self._dropped}
        if node.name in self._named_by_pods and node.labels.get(HOSTNAME, node.name) != node.name:
            labels[HOSTNAME] = node.labels[HOSTNAME]
        return {"labels": labels, "taints": show_taints(node.taints), "unschedulable": node.unschedulable}

    def _is_named_by_a_pod(self, node: Node) -> bool:
        return not self._usage.nodes.isdisjoint([node.name, node.labels.get(HOSTNAME)])

    def _per_node_labels(self, nodes: Sequence[Node]) -> list[str]:
        """Find labels such as an instance's ID, which would keep every node in a group of its own."""
        values: dict[str, Counter[str]] = defaultdict(Counter)
        for node in nodes:
            for key, value in node.labels.items():
                values[key][value] += 1
        return [
            key
            for key, seen in values.items()
            if (len(seen) > _MAX_LABEL_VALUES or len(seen) == seen.total() > 2)
            and key not in self._usage.node_labels
            and key != NODE_POOL_LABEL
            and not key.startswith(_TOPOLOGY_AND_TYPE_LABELS)
        ]


def _group_name(members: Sequence[Node]) -> str:
    shared = os.path.commonprefix([node.name for node in members])  # noqa: RUF071
    stem = (shared.rpartition("-")[0] or shared).rstrip("0123456789-.")
    return stem if len(stem) > 2 else members[0].labels.get(INSTANCE_TYPE, "node")
