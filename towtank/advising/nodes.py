"""Changes to node groups: nodes that are kept warm, a higher bound for the autoscaler, and more fixed nodes."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import accumulate

from towtank.advising.change import Change, Data, entries_named
from towtank.advising.evidence import Evidence, clusters_in
from towtank.analysis.pods import PodResult
from towtank.running.run import Run
from towtank.scenario.cluster import Cluster, Nodes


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
