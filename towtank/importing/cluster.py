"""One cluster's entry in a scenario."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from towtank.errors import InputError
from towtank.importing import karpenter
from towtank.importing.admiralty.proxy_pods import CHAPERON
from towtank.importing.inventory import Inventory
from towtank.importing.kubernetes import Raw
from towtank.importing.names import Names
from towtank.importing.nodes import ImportedNode, NodeGrouper
from towtank.importing.pods import ImportedPod
from towtank.importing.references import SelectorUsage

_MAX_IDENTICAL_PODS = 1000


@dataclass
class ImportContext:
    """What a cluster's entry needs to know about the rest of the import."""

    usage: SelectorUsage
    # The distinct resource requests of the workload's pods, if some cluster has a NodePool to size for them.
    requests: list[dict[str, int]]
    # The namespaces that the workload uses.
    namespaces: Collection[str]
    # The namespaces in which some quota counts limits.
    limit_quota_namespaces: Collection[str]
    # An incident's start. Nodes and accounts that were created later are added by events.
    start: float | None
    events: list[Raw] = field(default_factory=list)

    def delay(self, created: float | None) -> float:
        return 0.0 if self.start is None or created is None else max(0.0, created - self.start)


def split(name: str, inventory: Inventory, parts: int) -> dict[str, Inventory]:
    """Divide a cluster into several. Nodes are sorted by size and assigned in turn, so the parts are similar."""
    if parts > len(inventory.nodes) and not inventory.node_pools:
        raise InputError(f"--split: {name} has {len(inventory.nodes):,} nodes, too few for {parts:,} targets; lower it")
    nodes = sorted(inventory.nodes.values(), key=lambda node: sorted(node.allocatable.items()))
    inventories = [
        replace(inventory, nodes={node.name: node for node in nodes[part::parts]}, pods={}) for part in range(parts)
    ]
    for part, each in enumerate(inventories):
        each.node_pools = {key: replace(pool, part=part, parts=parts) for key, pool in inventory.node_pools.items()}
    part_of_node = {node: each for each in inventories for node in each.nodes}
    for key, pod in inventory.pods.items():
        part_of_node.get(pod.node, inventories[0]).pods[key] = pod
    return {f"{name}-{part}": each for part, each in enumerate(inventories)}


def running_pods(inventory: Inventory, replayed: Collection[str]) -> list[ImportedPod]:
    """The pods that use resources on a node. `replayed` has the UIDs of pods that the workload submits again."""
    running = []
    for pod in inventory.pods.values():
        if pod.uid in replayed or pod.proxy_uid in replayed:
            continue
        if pod.finished:
            inventory.notes.skipped["finished Pod"] += 1
        elif pod.role == "proxy":
            inventory.notes.warn(
                "a proxy pod is left out unless an incident covers it; see --incident, --since", pod.name
            )
        elif not pod.node:
            inventory.notes.warn("a pod that waits for a node is left out; --workload would submit it", pod.name)
        elif pod.node not in inventory.nodes:
            inventory.notes.warn("a pod whose node is not in the dump is left out", pod.name)
        else:
            pod.shape.report(inventory.notes, f"Pod {pod.name}", bound=True)
            running.append(replace(pod, shape=pod.shape.bound()))
    return running


def cluster_entry(name: str, inventory: Inventory, running: Iterable[ImportedPod], context: ImportContext) -> Raw:
    def wanted(namespace: str) -> bool:
        return namespace in context.namespaces or not namespace.startswith("kube-")

    later: dict[float, list[str]] = defaultdict(list)
    for (namespace, account), created in inventory.accounts.items():
        if account != "default" and wanted(namespace):
            later[context.delay(created)].append(_qualified(namespace, account))
    accounts = later.pop(0.0, [])
    context.events += [{"at": at, "cluster": name, "create": {"serviceAccounts": made}} for at, made in later.items()]
    # An account shows that its namespace is there.
    namespaces = dict.fromkeys([*inventory.namespaces, *(namespace for namespace, _ in inventory.accounts)])
    entry = {
        "name": name,
        "namespaces": [each for each in namespaces if each != "default" and wanted(each)],
        "serviceAccounts": accounts,
        "volumeClaims": [_qualified(*claim) for claim in inventory.claims if claim[0] in context.namespaces],
        "priorityClasses": [
            each.model_dump(by_alias=True, exclude_defaults=True)
            for each in inventory.classes.values()
            if each.name not in ("system-cluster-critical", "system-node-critical")
        ],
        "quotas": [quota.model_dump(by_alias=True, exclude_defaults=True) for quota in inventory.quotas.values()],
        "queues": inventory.kueue.queues(inventory.notes),
        "nodes": _node_groups(name, inventory, _by_node(running, context), context),
    }
    return {key: value for key, value in entry.items() if value}


def _node_groups(
    cluster: str, inventory: Inventory, running: dict[str, list[Raw]], context: ImportContext
) -> list[Raw]:
    grouper = NodeGrouper(list(inventory.nodes.values()), context.usage, inventory.notes)
    by_creation: dict[float, list[ImportedNode]] = defaultdict(list)
    for node in inventory.nodes.values():
        by_creation[context.delay(node.created)].append(node)
    groups = grouper.groups(by_creation.pop(0.0, []), running)
    for at, nodes in by_creation.items():
        context.events.append({"at": at, "cluster": cluster, "addNodes": grouper.groups(nodes, running)})
    pools, existing = inventory.node_pools.values(), inventory.nodes.values()
    return [
        *groups,
        *karpenter.node_groups(pools, existing, context.usage, context.requests, grouper.names, inventory.notes),
    ]


def _by_node(running: Iterable[ImportedPod], context: ImportContext) -> dict[str, list[Raw]]:
    """Identical pods get the same name on every node, so that their nodes can be merged into a group."""
    names = Names()
    entries: dict[str, Raw] = {}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in running:
        fields = pod.shape.fields(
            context.usage.pod_labels, limits=pod.shape.namespace in context.limit_quota_namespaces
        )
        if (key := json.dumps(fields, sort_keys=True)) not in entries:
            entries[key] = {"name": names.take(_workload_name(pod)[:40]), **fields}
        counts[pod.node][key] += 1
    for node, here in counts.items():
        if max(here.values()) > _MAX_IDENTICAL_PODS:
            raise InputError(f"more than {_MAX_IDENTICAL_PODS:,} identical pods run on {node}, which is the limit")
    return {
        node: [
            entries[key] if count == 1 else {"name": entries[key]["name"], "count": count, **entries[key]}
            for key, count in sorted(here.items(), key=lambda entry: entries[entry[0]]["name"])
        ]
        for node, here in counts.items()
    }


def _workload_name(pod: ImportedPod) -> str:
    owner = next((owner for owner in pod.owners if owner.kind not in ("Node", CHAPERON)), None)
    if owner is None:
        return pod.name.removesuffix(f"-{pod.node}")
    return re.sub(r"-[a-z0-9]{8,10}$", "", owner.name) if owner.kind == "ReplicaSet" else owner.name


def _qualified(namespace: str, name: str) -> str:
    return name if namespace == "default" else f"{namespace}/{name}"
