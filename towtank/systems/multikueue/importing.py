"""What an import knows of MultiKueue: a manager's workers, and which of its queues send work to them."""

from dataclasses import dataclass

from towtank.clusters.systems.kueue.keys import IMPLIES_CHECK
from towtank.clusters.systems.kueue.objects.checks import AdmissionCheck
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue
from towtank.importing.inventory import Inventory, Target
from towtank.importing.manifest import Manifest, Notes
from towtank.importing.shapes import Submission
from towtank.importing.system import Fleet, SystemImporter
from towtank.manifests.fields import Json, dig
from towtank.manifests.names import valid_name
from towtank.registry import DEFAULT_SYSTEM
from towtank.scenario.cluster import DEFAULT_SOURCE
from towtank.systems.kueue.importing.running import is_dispatched
from towtank.systems.kueue.importing.setup import KueueObject, runs_kueue, setups_of
from towtank.systems.kueue.manifests.referenced import GROUP


@dataclass(frozen=True)
class _Worker:
    """A MultiKueueCluster. Only its name is kept, since the rest says where its credentials are."""

    name: str


class MultiKueueImporter(SystemImporter):
    kinds = {GROUP: "MultiKueueCluster"}

    def read(self, manifest: Manifest, notes: Notes) -> _Worker | None:
        return None if manifest.kind == "Node" else _Worker(manifest.name)

    def targets(self, source: Inventory, notes: Notes) -> list[Target]:
        """A worker serves every namespace. Without a MultiKueueConfig, every MultiKueueCluster counts."""
        configs = [each.written for each in source.all(KueueObject) if each.written["kind"] == "MultiKueueConfig"]
        names = [name for config in configs for name in _workers(config)] or [each.name for each in source.all(_Worker)]
        return [Target(name) for name in dict.fromkeys(names)]

    def gather(self, fleet: Fleet) -> None:
        source, *targets = fleet.clusters.values()
        unplaced = [entry for entry in fleet.submissions if not entry.cluster]
        is_for_queues = any(entry.is_queued and (entry.origin is None or not entry.shape.elected) for entry in unplaced)
        has_no_system = fleet.system == DEFAULT_SYSTEM and not (
            fleet.known or fleet.only_cluster or fleet.request.elect
        )
        has_no_source = fleet.request.source_name == DEFAULT_SOURCE and not (source.has_nodes or runs_kueue(source))
        if is_for_queues and has_no_system and has_no_source and any(map(runs_kueue, targets)):
            fleet.system = "multikueue"
            fleet.notes.warn("the targets have queues and nothing joins them, so a manager passes all work on to them")
        if fleet.system != "multikueue":
            return
        manifests = [_with_scenario_names(each, fleet) for each in source.contents.get("manifests", ())]
        if _lacks_checks(source) and any(each["kind"] == "ClusterQueue" for each in manifests):
            manifests = [_with_implied_check(each) for each in manifests]
            fleet.notes.warn("the manager has no nodes and no AdmissionCheck, so each queue is given MultiKueue's")
        source.contents = source.contents | ({"manifests": manifests} if manifests else {})
        has_queues = any(each["kind"] in ("ClusterQueue", "LocalQueue") for each in manifests)
        if fleet.known and not has_queues and any(entry.is_queued for entry in unplaced):
            # A manager that knows its workers runs Kueue, even if its last queue is gone.
            source.contents["queues"] = []

    def route(self, entry: Submission, fleet: Fleet) -> None:
        if not entry.is_queued:
            entry.cluster = fleet.request.source_name if fleet.source.has_nodes else ""
            outcome = "stays in the manager" if entry.cluster else "gets one, as the manager has no nodes"
            fleet.notes.warn(f"work without a queue {outcome}", entry.subject)

    def prepare(self, fleet: Fleet) -> None:
        if fleet.system != "multikueue":
            return
        (_, manager), *workers = setups_of(fleet).items()
        kinds = dict.fromkeys(entry.framework for entry in fleet.submissions if entry.is_queued and not entry.cluster)
        for name, worker in workers:
            for kind in (kind for kind in kinds if kind and worker.is_installed and not worker.integrates(kind)):
                fleet.notes.warn(f"a worker's Configuration leaves out {kind}, so it never starts such a job", name)
        if not _lacks_checks(fleet.source):
            for queue in (each for each in manager.all(ClusterQueue) if not is_dispatched(each, manager)):
                fleet.notes.warn("a ClusterQueue has no MultiKueue check, so its jobs run on the manager", queue.name)


def _lacks_checks(manager: Inventory) -> bool:
    """Files that describe workers, but neither a check nor a node of the manager's own, cannot be the whole truth."""
    things = [each.thing for each in manager.all(KueueObject)]
    has_checks = any(isinstance(each, AdmissionCheck) or getattr(each, "admission_checks", ()) for each in things)
    return not (manager.has_nodes or has_checks)


def _with_implied_check(written: Json) -> Json:
    is_queue = written["kind"] == "ClusterQueue"
    return written | {"metadata": written["metadata"] | {"annotations": {IMPLIES_CHECK: ""}}} if is_queue else written


def _workers(config: Json) -> list[str]:
    return list(dig(config, "spec", "clusters") or ())


def _with_scenario_names(written: Json, fleet: Fleet) -> Json:
    """`--split` makes several clusters of one worker."""
    if written["kind"] != "MultiKueueConfig":
        return written
    names, defined = [], {each.name for each in fleet.source.all(_Worker)}
    for name in _workers(written):
        if name in defined:
            names += fleet.given.get(valid_name(name), [name])
        else:
            fleet.notes.warn("no file has this MultiKueueCluster, so the manager sends it nothing", name)
            # The scenario may have a target of that name, which must not stand in for it.
            names.append(valid_name(f"no-such-cluster-{name}"))
    return written | {"spec": written["spec"] | {"clusters": names}}


PART = MultiKueueImporter
