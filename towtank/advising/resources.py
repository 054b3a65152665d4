"""Changes that give any fleet what it lacks: an object, quota, nodes that are kept warm, or more nodes."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from towtank.advising.change import Change, Evidence, clusters_in
from towtank.advising.edits import Create, Edit, Step, patched
from towtank.advising.groups import resized
from towtank.advising.nodes import Pool
from towtank.advising.objects import Data, manifest
from towtank.analysis.pods import PodResult
from towtank.clusters.kube.objects import PriorityClass
from towtank.clusters.kube.objects.quantity import format_amount, parse_amount
from towtank.running.run import Run
from towtank.scenario.cluster import Cluster, Nodes

_KINDS = ("Namespace", "ServiceAccount", "PersistentVolumeClaim", "PriorityClass", "ResourceQuota")


def missing_objects(evidence: Evidence) -> Iterator[Change]:
    clusters: dict[tuple[str, str, str], set[str]] = {}
    for fact in evidence.facts():
        if fact.get("kind") in _KINDS:
            clusters.setdefault((fact["kind"], fact.get("namespace", ""), fact["name"]), set()).add(fact["cluster"])
    for (kind, namespace, name), lacking in clusters.items():
        entries = evidence.entries_of(lacking)
        if kind == "ResourceQuota":
            if edits := [patch for entry in entries if (patch := patched(entry, kind, name, _double, namespace))]:
                title = f"Double the ResourceQuota {namespace}/{name} in {clusters_in(entries)}"
                yield Change(f"quota-{namespace}/{name}", title, edits)
        elif missing := _missing(evidence, kind, namespace, name):
            whole = "/".join(filter(None, (missing["metadata"].get("namespace"), name)))
            title = f"Create the missing {kind} {whole} in {clusters_in(entries)}"
            yield Change(f"create-{kind.lower()}-{whole}", title, [_creation(entry, missing) for entry in entries])


def _missing(evidence: Evidence, kind: str, namespace: str, name: str) -> Data | None:
    if kind != "PriorityClass":
        return manifest("v1", kind, name, "" if kind == "Namespace" else namespace)
    held = (thing for cluster in evidence.plan.fleet.clusters for thing in cluster.objects)
    if found := next((each for each in held if isinstance(each, PriorityClass) and each.name == name), None):
        policy = {"preemptionPolicy": "Never"} if found.never_preempts else {}
        return manifest("scheduling.k8s.io/v1", kind, name, "", value=found.value, **policy)
    return None


def _creation(entry: Cluster, missing: Data) -> Edit:
    create, (namespace, name) = Create(entry, missing), map(missing["metadata"].get, ("namespace", "name"))
    if missing["kind"] != "PersistentVolumeClaim":
        return create
    # A scenario knows neither the claim's size and class nor its data, so no manifest of ours would do.
    instruction = f"Create the PersistentVolumeClaim {namespace}/{name} as the source has it, and bring its data"
    return Step(entry, instruction, emulate=create.apply, subject=(missing["kind"], name), namespace=namespace)


def _double(quota: Data) -> None:
    hard = quota["spec"]["hard"]
    hard |= {key: format_amount(key, 2 * parse_amount(key, str(text))) for key, text in hard.items()}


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
                resized(entry, warm={name: least - scale.min}, higher={}),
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
        clusters = clusters_in(entry for entry, _ in groups.values())
        if autoscaled:
            title = f"Let the autoscaler run twice as many {name} nodes in {clusters}"
            sizes = ((entry, group.autoscale.max) for entry, group in groups.values() if group.autoscale)
            edits = [edit for entry, most in sizes for edit in resized(entry, warm={}, higher={name: most})]
        else:
            title = f"Double the nodes of the group {name} in {clusters}"
            pools = (Pool(entry, each.template(), members=[{}] * each.first_size) for entry, each in groups.values())
            edits = [pool.edit(len(pool.members)) for pool in pools]
        yield Change(f"{'max' if autoscaled else 'more'}-{name}", title, edits)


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
