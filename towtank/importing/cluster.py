"""One cluster's entry in a scenario."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from towtank.errors import InputError
from towtank.importing.inventory import Inventory
from towtank.importing.kubernetes import Raw
from towtank.importing.names import Names
from towtank.importing.nodes import Folder, SeenNode
from towtank.importing.pods import SeenPod
from towtank.importing.references import References

_MOST_ALIKE_RESIDENTS = 1000


@dataclass
class Context:
    """What the whole import decides for each cluster."""

    references: References
    # Those of the workload.
    namespaces: Collection[str]
    # Those in which some quota counts limits.
    limited: Collection[str]
    # An incident's start. What was made later appears by an event.
    start: float | None
    events: list[Raw] = field(default_factory=list)

    def delay(self, created: float | None) -> float:
        return 0.0 if self.start is None or created is None else max(0.0, created - self.start)


def split(name: str, held: Inventory, parts: int) -> dict[str, Inventory]:
    """Deals the nodes out in turn, alike ones one after another, so that each part gets its share of each sort."""
    if parts > len(held.nodes):
        raise InputError(f"--split: {name} has {len(held.nodes):,} nodes, too few for {parts:,} targets; lower it")
    nodes = sorted(held.nodes.values(), key=lambda node: sorted(node.allocatable.items()))
    shares = [replace(held, nodes={node.name: node for node in nodes[part::parts]}, pods={}) for part in range(parts)]
    homes = {node: share for share in shares for node in share.nodes}
    for key, pod in held.pods.items():
        homes.get(pod.node, shares[0]).pods[key] = pod
    return {f"{name}-{part}": share for part, share in enumerate(shares)}


def residents(held: Inventory, replayed: Collection[str]) -> list[SeenPod]:
    """The pods that take room. `replayed` has the UIDs of pods that the workload submits again."""
    taking = []
    for pod in held.pods.values():
        if pod.uid in replayed or pod.parent in replayed:
            continue
        if pod.finished:
            held.notes.skipped["finished Pod"] += 1
        elif pod.role == "proxy":
            held.notes.warn("a proxy pod is left out unless an incident covers it; see --incident, --since", pod.name)
        elif not pod.node:
            held.notes.warn("a pod that waits for a node is left out; --workload would submit it", pod.name)
        elif pod.node not in held.nodes:
            held.notes.warn("a pod whose node is not in the dump is left out", pod.name)
        else:
            pod.shape.report(held.notes, f"Pod {pod.name}", placed=True)
            taking.append(replace(pod, shape=pod.shape.placed()))
    return taking


def cluster_entry(name: str, held: Inventory, running: Iterable[SeenPod], context: Context) -> Raw:
    def wanted(namespace: str) -> bool:
        return namespace in context.namespaces or not namespace.startswith("kube-")

    later: dict[float, list[str]] = defaultdict(list)
    for (namespace, account), created in held.accounts.items():
        if account != "default" and wanted(namespace):
            later[context.delay(created)].append(_qualified(namespace, account))
    accounts = later.pop(0.0, [])
    context.events += [{"at": at, "cluster": name, "create": {"serviceAccounts": made}} for at, made in later.items()]
    # An account shows that its namespace is there.
    namespaces = dict.fromkeys([*held.namespaces, *(namespace for namespace, _ in held.accounts)])
    entry = {
        "name": name,
        "namespaces": [each for each in namespaces if each != "default" and wanted(each)],
        "serviceAccounts": accounts,
        "volumeClaims": [_qualified(*claim) for claim in held.claims if claim[0] in context.namespaces],
        "priorityClasses": [
            each.model_dump(by_alias=True, exclude_defaults=True)
            for each in held.classes.values()
            if each.name not in ("system-cluster-critical", "system-node-critical")
        ],
        "quotas": [quota.model_dump(by_alias=True, exclude_defaults=True) for quota in held.quotas.values()],
        "nodes": _node_groups(name, held, _by_node(running, context), context),
    }
    return {key: value for key, value in entry.items() if value}


def _node_groups(cluster: str, held: Inventory, running: dict[str, list[Raw]], context: Context) -> list[Raw]:
    folder = Folder(list(held.nodes.values()), context.references, held.notes)
    waves: dict[float, list[SeenNode]] = defaultdict(list)
    for node in held.nodes.values():
        waves[context.delay(node.created)].append(node)
    groups = folder.groups(waves.pop(0.0, []), running)
    for at, nodes in waves.items():
        context.events.append({"at": at, "cluster": cluster, "addNodes": folder.groups(nodes, running)})
    return groups


def _by_node(running: Iterable[SeenPod], context: Context) -> dict[str, list[Raw]]:
    """Alike pods get one name wherever they run, so that their nodes can be alike too."""
    names = Names()
    sorts: dict[str, Raw] = {}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in running:
        fields = pod.shape.fields(context.references.pod_labels, limits=pod.shape.namespace in context.limited)
        if (key := json.dumps(fields, sort_keys=True)) not in sorts:
            sorts[key] = {"name": names.take(_family(pod)[:40]), **fields}
        counts[pod.node][key] += 1
    for node, here in counts.items():
        if max(here.values()) > _MOST_ALIKE_RESIDENTS:
            raise InputError(f"more than {_MOST_ALIKE_RESIDENTS:,} alike pods run on {node}, which is the limit")
    return {
        node: [
            sorts[key] if count == 1 else {"name": sorts[key]["name"], "count": count, **sorts[key]}
            for key, count in sorted(here.items(), key=lambda entry: sorts[entry[0]]["name"])
        ]
        for node, here in counts.items()
    }


def _family(pod: SeenPod) -> str:
    owner = next((owner for owner in pod.owners if owner.kind not in ("Node", "PodChaperon")), None)
    if owner is None:
        return pod.name.removesuffix(f"-{pod.node}")
    return re.sub(r"-[a-z0-9]{8,10}$", "", owner.name) if owner.kind == "ReplicaSet" else owner.name


def _qualified(namespace: str, name: str) -> str:
    return name if namespace == "default" else f"{namespace}/{name}"
