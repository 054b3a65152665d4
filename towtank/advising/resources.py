"""Changes that give any fleet what it lacks: an object, quota, nodes that are kept warm, or more nodes."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import accumulate

from towtank.advising.change import Change, Data, Evidence, as_yaml, clusters_in, entries_named, manifest, manifests_in
from towtank.analysis.pods import PodResult
from towtank.clusters.kube.objects import PriorityClass, ResourceQuota
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.running.run import Run
from towtank.scenario.cluster import Cluster, Nodes

_SECTIONS = {
    "Namespace": "namespaces",
    "ServiceAccount": "serviceAccounts",
    "PersistentVolumeClaim": "volumeClaims",
    "PriorityClass": "priorityClasses",
}


def missing_objects(evidence: Evidence) -> Iterator[Change]:
    clusters: dict[tuple[str, str, str], set[str]] = {}
    for fact in evidence.facts():
        if "kind" in fact:
            clusters.setdefault((fact["kind"], fact.get("namespace", ""), fact["name"]), set()).add(fact["cluster"])
    for (kind, namespace, name), lacking in clusters.items():
        entries = evidence.entries_of(lacking)
        if kind == "ResourceQuota":
            yield from _double_resource_quota(evidence, entries, namespace, name)
        elif kind == "PriorityClass":
            yield from _copy_priority_class(evidence, entries, name)
        elif kind in _SECTIONS:
            written = name if kind == "Namespace" else f"{namespace}/{name}"
            text = as_yaml(manifest("v1", kind, name, "" if kind == "Namespace" else namespace))
            if kind == "PersistentVolumeClaim":
                text += "\nspec: {}  # Copy it from the claim in the source, and bring the data."
            yield _create(entries, kind, written, written, text)


def _create(entries: list[Cluster], kind: str, name: str, written: object, text: str) -> Change:
    def apply(data: Data) -> None:
        for entry in entries_named(data, (each.name for each in entries)):
            entry.setdefault(_SECTIONS[kind], []).append(written)

    title = f"Create the missing {kind} {name} in {clusters_in(entries)}"
    return Change(f"create-{kind.lower()}-{name}", title, apply, f"Apply in {clusters_in(entries)}", text)


def _copy_priority_class(evidence: Evidence, entries: list[Cluster], name: str) -> Iterator[Change]:
    held = (thing for cluster in evidence.plan.fleet.clusters for thing in cluster.objects)
    if found := next((each for each in held if isinstance(each, PriorityClass) and each.name == name), None):
        fields = {"value": found.value, **({"preemptionPolicy": "Never"} if found.never_preempts else {})}
        text = as_yaml(manifest("scheduling.k8s.io/v1", "PriorityClass", name, "", **fields))
        yield _create(entries, "PriorityClass", name, {"name": name, **fields}, text)


def _double_resource_quota(evidence: Evidence, entries: list[Cluster], namespace: str, name: str) -> Iterator[Change]:
    raised = {
        entry.name: {key: format_amount(key, 2 * amount) for key, amount in quota.hard.items()}
        for entry in entries
        for quota in evidence.objects_of(entry, ResourceQuota)
        if (quota.namespace, quota.name) == (namespace, name)
    }
    if raised:
        text = "\n---\n".join(
            f"# {clusters_in([entry])}\n"
            + as_yaml(manifest("v1", "ResourceQuota", name, namespace, spec={"hard": raised[entry.name]}))
            for entry in entries
            if entry.name in raised
        )
        title = f"Double the ResourceQuota {namespace}/{name} in {clusters_in(entries)}"
        yield Change(f"quota-{namespace}/{name}", title, partial(_set_quota, namespace, name, raised), "Apply", text)


def _set_quota(namespace: str, name: str, raised: dict[str, dict[str, str]], data: Data) -> None:
    for entry in entries_named(data, raised):
        for quota in entry.get("quotas", ()):
            if (quota.get("namespace", "default"), quota.get("name", "quota")) == (namespace, name):
                quota["hard"] = raised[entry["name"]]
        for quota in manifests_in(entry, "ResourceQuota", name):
            if (quota["metadata"].get("namespace") or "default") == namespace:
                quota["spec"]["hard"] = raised[entry["name"]]


def warm_nodes(evidence: Evidence) -> Iterator[Change]:
    """For each node group that pods waited for, keep as many nodes as were in use at once, in one place."""
    if not evidence.matters("scale-up"):
        return
    waited_for: dict[str, Counter[str]] = {}
    for pod in evidence.pods:
        if (group := _group_of(evidence, pod)) and group.autoscale and pod.scheduled is not None:
            ordered_for_it = pod.scheduled - pod.created >= group.autoscale.provisioning_time / 2
            waited_for.setdefault(group.name, Counter())[evidence.entry_of(pod.cluster).name] += ordered_for_it
    for name, by_entry in waited_for.items():
        if not by_entry.total():
            continue
        entry = evidence.entry_of(evidence.plan.layout.groups[by_entry.most_common(1)[0][0]][0])
        scale = next(group.autoscale for group in entry.nodes if group.name == name and group.autoscale)
        in_use = max(_most_nodes_in_use(evidence, run, name) for run in evidence.runs)
        if (least := min(scale.max, math.ceil(in_use / len(entry.names())))) > scale.min:
            yield Change(
                f"warm-{name}",
                f"Keep {least} {name} node{'s' * (least > 1)} running in each of {clusters_in([entry])}",
                partial(_set_bound, name, "min", {entry.name: least}),
                f"In the autoscaler's node group {name} of {clusters_in([entry])}, set",
                f"minSize: {least}",
            )


def more_nodes(evidence: Evidence) -> Iterator[Change]:
    """Double the node groups that have the resource of which there was too little."""
    if not evidence.matters("no-fit"):
        return
    short: dict[tuple[str, bool], dict[str, tuple[Cluster, Nodes]]] = {}
    for fact in evidence.facts("no-fit"):
        entry = evidence.entry_of(fact["cluster"])
        for group in entry.nodes:
            if fact["resource"] in (*group.allocatable, "pods") and (group.autoscale or group.first_size):
                short.setdefault((group.name, group.autoscale is not None), {})[entry.name] = (entry, group)
    for (name, autoscaled), groups in short.items():
        sizes = {
            key: 2 * (group.autoscale.max if group.autoscale else group.first_size)
            for key, (_, group) in groups.items()
        }
        clusters = clusters_in(entry for entry, _ in groups.values())
        text = "\n".join(
            f"{'maxSize' if autoscaled else 'size'}: {sizes[key]}  # in {clusters_in([entry])}"
            for key, (entry, _) in groups.items()
        )
        if autoscaled:
            title = f"Let the autoscaler run twice as many {name} nodes in {clusters}"
            apply = partial(_set_bound, name, "max", sizes)
        else:
            title = f"Double the nodes of the group {name} in {clusters}"
            apply = partial(_double_fixed, name, list(sizes))
        yield Change(f"{'max' if autoscaled else 'more'}-{name}", title, apply, f"In the node group {name}, set", text)


def _group_of(evidence: Evidence, pod: PodResult) -> Nodes | None:
    groups = evidence.entry_of(pod.cluster).nodes if pod.cluster else []
    return next((group for group in groups if group.name == pod.node.rpartition("-")[0]), None)


def _most_nodes_in_use(evidence: Evidence, run: Run, name: str) -> int:
    spans: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for pod in run.pods.values():
        if pod.scheduled is not None and (group := _group_of(evidence, pod)) and group.name == name:
            spans.setdefault((pod.cluster, pod.node), []).append(
                (pod.scheduled, pod.finished or pod.deleted or math.inf)
            )
    steps = []
    for of_node in spans.values():
        busy_until = -math.inf
        for start, end in sorted(of_node):
            if end > busy_until:
                steps += [(max(start, busy_until), 1), (end, -1)]
                busy_until = end
    return max(accumulate(step for _, step in sorted(steps)), default=0)


def _set_bound(name: str, bound: str, sizes: Mapping[str, int], data: Data) -> None:
    for entry in entries_named(data, sizes):
        for group in entry["nodes"]:
            if group["name"] == name:
                group["autoscale"][bound] = sizes[entry["name"]]


def _double_fixed(name: str, entries: list[str], data: Data) -> None:
    """The new nodes are a group of their own, so that the old ones keep their names and the new ones start empty."""
    for entry in entries_named(data, entries):
        [group] = [each for each in entry["nodes"] if each["name"] == name]
        entry["nodes"].append(
            {key: value for key, value in group.items() if key != "running"} | {"name": f"{name}-added"}
        )
