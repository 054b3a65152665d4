"""Uncordons the nodes that would have held waiting work."""

from collections.abc import Collection, Iterator
from functools import partial

from towtank.advising.change import Change, Evidence, clusters_in
from towtank.advising.edits import Edit, Patch, Step
from towtank.advising.objects import Data, entry_in, identity, manifest
from towtank.clusters.kube.scheduler.plugins.node_unschedulable import CORDON
from towtank.manifests.fields import dig
from towtank.scenario.cluster import Cluster
from towtank.terminal import counted

_CAUTION = "Somebody cordoned those nodes for a reason, which the model does not know."


def uncordon(evidence: Evidence) -> Iterator[Change]:
    naming = (cause for cause in evidence.causes if any("out_of_service" in fact for fact in cause["facts"]))
    kinds = dict.fromkeys(cause["cause"] for cause in naming)
    if not evidence.matters(*kinds):
        return
    facts = [fact for fact in evidence.facts(*kinds) if "out_of_service" in fact]
    for entry in evidence.entries_of({fact["cluster"] for fact in facts}):
        own = (fact["out_of_service"] for fact in facts if fact["cluster"] in entry.names())
        if edits := list(_edits(entry, {name for names in own for name in names.split(",")})):
            title = f"Uncordon the nodes in {clusters_in([entry])} that would hold waiting work"
            yield Change(f"uncordon-{entry.name}", title, edits, cures=list(kinds), caution=_CAUTION)


def _edits(entry: Cluster, wanted: Collection[str]) -> Iterator[Edit]:
    """A node that one of the scenario's events cordons is left alone."""
    for group in entry.nodes:
        nodes = group.nodes()
        if not group.unschedulable or not any(node.name in wanted for node in nodes):
            continue
        if group.count is None and not group.autoscale:
            yield _patch(entry, group.name)
        else:
            # An import merges like nodes into one group, and does not keep their names.
            instruction = f"Run `kubectl uncordon` for the {counted(len(nodes), 'cordoned node')} like {group.name}"
            yield Step(entry, instruction, emulate=partial(_lift, entry, group.name), subject=("Node", group.name))
    for each in entry.manifests:
        if each["kind"] == "Node" and dig(each, "spec", "unschedulable") and (name := identity(each)[2]) in wanted:
            yield _patch(entry, name)


def _patch(entry: Cluster, name: str) -> Patch:
    before, after = (manifest("v1", "Node", name, spec={"unschedulable": each}) for each in (True, False))
    return Patch.between(entry, before, after, emulate=partial(_lift, entry, name))


def _lift(entry: Cluster, name: str, data: Data) -> None:
    """In a real cluster, a controller then removes the cordon's taint."""
    written = entry_in(data, entry.name)
    groups = [each for each in written.get("nodes", ()) if each["name"] == name]
    specs = [each["spec"] for each in written.get("manifests", ()) if identity(each) == ("Node", "", name)]
    for spec in (*groups, *specs):
        spec.pop("unschedulable", None)
        if spec.get("taints"):
            spec["taints"] = [taint for taint in spec["taints"] if taint["key"] != CORDON.key]
