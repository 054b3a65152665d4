"""Changes that give a cluster what it lacks: an object, or quota."""

from collections.abc import Iterator
from functools import partial

from towtank.advising.change import Change, Data, as_yaml, entries_named, manifest, manifests_in
from towtank.advising.evidence import Evidence, clusters_in
from towtank.clusters.kube.objects import PriorityClass, ResourceQuota
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.scenario.cluster import Cluster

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
