"""Changes for pods that an API server refused: an object that they need is missing, or a ResourceQuota is too low."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from towtank.advising.change import Change, Evidence, clusters_in
from towtank.advising.edits import Create, Edit, Patch, Step, patched
from towtank.advising.objects import Data, manifest
from towtank.clusters.kube.objects import Pod, PriorityClass, Resources
from towtank.clusters.kube.objects.quantity import format_amount, parse_amount
from towtank.scenario.cluster import Cluster

_KINDS = ("Namespace", "ServiceAccount", "PersistentVolumeClaim", "PriorityClass")


def missing_objects(evidence: Evidence) -> Iterator[Change]:
    clusters: dict[tuple[str, str, str], set[str]] = {}
    for fact in evidence.facts():
        if fact.get("kind") in _KINDS:
            clusters.setdefault((fact["kind"], fact.get("namespace", ""), fact["name"]), set()).add(fact["cluster"])
    for (kind, namespace, name), lacking in clusters.items():
        entries = evidence.entries_of(lacking)
        if missing := _missing(evidence, kind, namespace, name):
            whole = "/".join(filter(None, (missing["metadata"].get("namespace"), name)))
            title = f"Create the missing {kind} {whole} in {clusters_in(entries)}"
            edits = [_creation(entry, missing) for entry in entries]
            yield Change(f"create-{kind.lower()}-{whole}", title, edits, cures=evidence.naming(kind, name))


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


def resource_quotas(evidence: Evidence) -> Iterator[Change]:
    """Only the limits that held work back are raised, and the patch names no other."""
    exceeded: dict[tuple[str, str], dict[str, list[str]]] = {}
    for fact in evidence.facts():
        if fact.get("kind") == "ResourceQuota" and fact.get("limits"):
            by_entry = exceeded.setdefault((fact["namespace"], fact["name"]), {})
            by_entry.setdefault(evidence.entry_of(fact["cluster"]).names()[0], []).extend(fact["limits"].split(","))
    for (namespace, name), by_entry in exceeded.items():
        edits: list[Patch] = []
        for cluster, limits in sorted(by_entry.items()):
            entry = evidence.entry_of(cluster)
            change = partial(_raise_limits, evidence, entry, namespace, limits)
            edits += filter(None, [patched(entry, "ResourceQuota", name, change, namespace)])
        if edits:
            title = f"Raise the ResourceQuota {namespace}/{name} in {clusters_in(edit.entry for edit in edits)}"
            yield Change(f"quota-{namespace}/{name}", title, edits, cures=evidence.naming("ResourceQuota", name))


def _raise_limits(evidence: Evidence, entry: Cluster, namespace: str, limits: Sequence[str], quota: Data) -> None:
    """A limit is doubled, unless the work never needs so much, or one job needs more."""
    demand, hard = evidence.demand, quota["spec"]["hard"]
    shapes = [shape for shape in demand.shapes if shape.namespace == namespace]
    running = [pod.spec for pod in evidence.objects_of(entry, Pod) if pod.namespace == namespace]
    for limit in (each for each in hard if each in limits):
        now = parse_amount(limit, str(hard[limit]))
        held = sum(quota_use(limit, spec.requests, spec.limits) for spec in running)
        uses = {shape: quota_use(limit, shape.requests, shape.limits) for shape in shapes}
        # A pod that has finished is still counted as an object.
        peak = held + int(demand.peak(uses, linger=math.inf if limit.startswith("count/") else 0.0))
        largest = held + max((use * demand.largest([shape], "pods") for shape, use in uses.items()), default=0)
        # A system's own copies of pods, or the work of another seed, may need more than this work does.
        hard[limit] = format_amount(limit, max(largest, min(2 * now, peak) if peak > now else 2 * now))


def quota_use(limit: str, requests: Resources, limits: Resources) -> int:
    if limit in ("pods", "count/pods"):
        return 1
    section, _, resource = limit.partition(".")
    return limits.get(resource, 0) if section == "limits" else requests.get(limit.removeprefix("requests."), 0)
