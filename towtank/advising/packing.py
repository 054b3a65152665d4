"""Packs pods onto the fullest nodes, so that whole nodes stay free for large ones."""

from collections.abc import Iterator
from functools import partial

from towtank.advising.change import Change, Evidence, clusters_in
from towtank.advising.edits import Edit, Step
from towtank.advising.objects import Data, entry_in
from towtank.files.compact_yaml import to_yaml
from towtank.scenario.cluster import Cluster

# The setting, and the entry of a profile's `pluginConfig` that it stands for.
PACKED = {"scoring-strategy": "MostAllocated"}
MOST_ALLOCATED = {
    "name": "NodeResourcesFit",
    "args": {
        "scoringStrategy": {
            "type": "MostAllocated",
            "resources": [{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}],
        }
    },
}


def packing(evidence: Evidence) -> Iterator[Change]:
    fleet, wanted = evidence.plan.fleet, {"fragmented": {"cure": "pack"}}
    wanted |= {kind: dict(fact) for system in evidence.systems for kind, fact in system.needs_packing.items()}
    found = evidence.matching(wanted)
    scattered = {fact["cluster"] for facts in found.values() for fact in facts}
    strategies = {name: (fleet.by_name[name].settings or fleet.settings).scoring_strategy for name in sorted(scattered)}
    if entries := evidence.entries_of(name for name, strategy in strategies.items() if strategy != "MostAllocated"):
        title = f"Pack pods onto the fullest nodes in {clusters_in(entries)} (scoring-strategy=MostAllocated)"
        yield Change("pack", title, [edit for entry in entries for edit in _edits(evidence, entry)], cures=list(found))


def _edits(evidence: Evidence, entry: Cluster) -> Iterator[Edit]:
    """The model's one setting counts for every scheduler in the cluster, so each that places pods is changed."""
    of_systems = [edit for system in evidence.systems if (edit := system.packing(evidence.plan, entry))]
    yield from of_systems
    if not of_systems or any(pods.cluster in (entry.name, *entry.names()) for pods in evidence.plan.workload):
        yield Step(
            entry,
            "Add this to the profile of kube-scheduler's configuration, the file that its flag --config names",
            to_yaml({"pluginConfig": [MOST_ALLOCATED]}).rstrip(),
            emulate=partial(_set, entry),
            subject=("kube-scheduler", "scoring-strategy"),
            note="This needs a restart of kube-scheduler. If your provider runs it, use the provider's option for "
            "packing, or run a second scheduler.",
        )


def _set(entry: Cluster, data: Data) -> None:
    entry_in(data, entry.name).setdefault("settings", {}).update(PACKED)
