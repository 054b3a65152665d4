"""Packs pods onto the fullest nodes, so that whole nodes stay free for large ones."""

from collections.abc import Iterator
from functools import partial

from towtank.advising.change import Change, Evidence, clusters_in
from towtank.advising.edits import Edit, Step
from towtank.advising.objects import Data, put_settings
from towtank.files.compact_yaml import to_yaml
from towtank.scenario.cluster import Cluster
from towtank.scenario.tuning import fit_config, format_weights, packing_weights

_STRATEGY = "MostAllocated"


def packing(evidence: Evidence) -> Iterator[Change]:
    fleet, wanted = evidence.plan.fleet, {"fragmented": {"cure": "pack"}}
    found = evidence.matching(wanted)
    facts = [fact for each in found.values() for fact in each]
    entries, edits = [], list[Edit]()
    for entry in evidence.entries_of({fact["cluster"] for fact in facts}):
        now = fleet.by_name[entry.names()[0]].settings or fleet.settings
        scattered = (fact["resource"] for fact in facts if fact["cluster"] in entry.names() and fact.get("resource"))
        weights = packing_weights(scattered, now.scoring_resources)
        if (now.scoring_strategy, now.scoring_resources) != (_STRATEGY, weights):
            settings = {"scoring-strategy": _STRATEGY}
            if weights != now.scoring_resources:
                settings["scoring-resources"] = format_weights(weights)
            entries.append(entry)
            edits += _edits(evidence, entry, settings, fit_config(_STRATEGY, weights))
    if entries:
        title = f"Pack pods onto the fullest nodes in {clusters_in(entries)} (scoring-strategy={_STRATEGY})"
        yield Change("pack", title, edits, cures=list(found))


def _edits(evidence: Evidence, entry: Cluster, settings: dict[str, str], config: Data) -> Iterator[Edit]:
    """The model's settings count for every scheduler in the cluster, so each that places pods is changed."""
    systems = evidence.systems
    of_systems = [edit for system in systems if (edit := system.packing(evidence.plan, entry, settings, config))]
    yield from of_systems
    if not of_systems or any(pods.cluster in (entry.name, *entry.names()) for pods in evidence.plan.workload):
        yield Step(
            entry,
            "Put this in the profile of kube-scheduler's configuration, the file that its flag --config names",
            to_yaml({"pluginConfig": [config]}).rstrip(),
            emulate=partial(put_settings, entry, settings),
            subject=("kube-scheduler", "scoring-strategy"),
            note="This needs a restart of kube-scheduler. If your provider runs it, use the provider's option for "
            "packing, or run a second scheduler.",
        )
