"""The steps of an import, from its files to its scenario, and the result folder of what an incident's dumps show."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from towtank.analysis.checks import Finding
from towtank.analysis.latency import spread
from towtank.analysis.pods import PodResult
from towtank.analysis.results import FORMAT
from towtank.errors import InputError, suggest
from towtank.importing import controllers, workload
from towtank.importing.cluster import ClusterWriter, TargetMap, add_prerequisites
from towtank.importing.inventory import Inventory, Target
from towtank.importing.manifest import Notes
from towtank.importing.nodes import stand_in_nodes
from towtank.importing.reader import Reader
from towtank.importing.settings import api_times, settings_from
from towtank.importing.shapes import PodShape, SelectorUsage, Submission
from towtank.importing.sources import Progress
from towtank.importing.system import Fleet, Incident, Past, Request, systems
from towtank.manifests.fields import Json, present
from towtank.manifests.names import valid_name
from towtank.registry import DEFAULT_SYSTEM
from towtank.running.folder import ResultFolder
from towtank.scenario.cluster import DEFAULT_SOURCE
from towtank.scenario.fleet import Plan, plan
from towtank.scenario.model import Scenario

_ENGINE = "observed"


@dataclass(frozen=True)
class Staged:
    """A replay reads its files once, and makes several scenarios. The import of each takes this over."""

    notes: Notes
    clusters: Mapping[str, Inventory]
    past: Past
    stage: Literal["past", "present"]
    # Those that join a queue are submitted at time zero.
    offered: Sequence[Submission] = ()


class Import:
    """Creating it reads all the files and builds the scenario, `data`. Raises InputError."""

    def __init__(self, request: Request, staged: Staged | None = None, progress: Progress | None = None) -> None:
        self._request, self._staged, self.notes = request, staged, staged.notes if staged else Notes()
        self._progress = progress
        source = self._read_cluster(request.source_name, request.source)
        manifests = Reader(self.notes, with_workload=True).read(request.workload, progress)
        source.apply(manifests, self.notes)
        system, known = self._find_system(source)
        shared = self._read_schedulers()
        self._configurations = [*shared.configurations, *source.configurations, *manifests.configurations]
        submissions = controllers.submissions(manifests, self.notes)
        # Work that nobody asked to spread over clusters may stay in one that admits work by itself.
        is_local = not (known or request.elect or request.incident or any(each.shape.elected for each in submissions))
        submissions += staged.offered if staged else manifests.trace_pods
        self._clusters_by_flag: dict[str, list[str]] = {}
        shapes = [shape for entry in submissions for shape in entry.shapes]
        shapes += [pod.shape for pod in source.pods.values() if pod.placeholder]
        clusters = {request.source_name: source}
        if request.targets or not (is_local and source.has_nodes and _stands_alone(source)):
            clusters |= self._read_targets(known, shapes)
        self.fleet = fleet = Fleet(
            request, self.notes, system, clusters, submissions, known, self._clusters_by_flag, manifests, shared
        )
        fleet.now = max(each.latest for each in (manifests, *clusters.values()))
        if is_local:
            _find_only_cluster(fleet)
        self.incident = fleet.incident = _incident(fleet) if request.incident else None
        if self.incident:
            fleet.submissions[:0] = self.incident.submissions
        if staged:
            fleet.stage = staged.stage
            staged.past.rewind(fleet)
        for each in systems().values():
            each.gather(fleet)
        if staged:
            fleet.submissions[:] = filter(_is_placed, fleet.submissions)
            staged.past.set_times(fleet)
        workload.finish(fleet)
        for each in systems().values():
            each.prepare(fleet)
        self._ignored = self.notes.refusals.settle(request.ignore, None if staged else self.notes.warn)
        self.target_map = TargetMap(fleet)
        add_prerequisites(fleet, self.target_map)
        self.data = self._scenario(fleet)

    def validated(self) -> Plan:
        """Raises InputError."""
        try:
            return plan(self.scenario())
        except InputError as error:
            raise InputError(f"these files make a scenario that cannot run: {error}") from None

    def scenario(self) -> Scenario:
        """Raises InputError."""
        try:
            return Scenario.parse(self.data)
        except InputError:
            # The files have been checked, but may have left a label with one of Argo's tags, or from an old cluster.
            self.data["allowInvalidNames"] = True
            return Scenario.parse(self.data)

    def _read_cluster(self, name: str, files: Sequence[str]) -> Inventory:
        return self._staged.clusters[name] if self._staged else Reader(self.notes).read(files, self._progress)

    def _find_system(self, source: Inventory) -> tuple[str, list[Target]]:
        """The system that places the work, and its targets. Any other that has targets goes before the default."""
        for name in sorted(systems(), key=lambda name: name == DEFAULT_SYSTEM):
            if targets := systems()[name].targets(source, self.notes):
                return name, targets
        return DEFAULT_SYSTEM, []

    def _read_schedulers(self) -> Inventory:
        found = Reader(self.notes, with_config_maps=True).read(self._request.scheduler)
        if self._request.scheduler and not (found.configurations or found.objects):
            raise InputError("--scheduler: there is no KubeSchedulerConfiguration or system's Configuration in it")
        return found

    def _read_targets(self, known: Sequence[Target], shapes: Iterable[PodShape]) -> dict[str, Inventory]:
        """If there are none to read, made-up ones suit the pods of these `shapes`."""
        request, notes = self._request, self.notes
        read = {name: self._read_cluster(name, files) for name, files in request.targets.items()}
        if not read and not any(target.is_self for target in known):
            usage = SelectorUsage(shapes, Notes())
            for name in dict.fromkeys(valid_name(target.name) for target in known) or ["target"]:
                read[name] = Inventory(nodes=stand_in_nodes(usage))
                notes.warn("no --target was given, so a cluster of three made-up nodes stands in", name)
        targets: dict[str, Inventory] = {}
        for name, inventory in read.items():
            if not inventory.has_nodes:
                notes.warn("a target's files have no nodes", name)
            for target in inventory.all(Target):
                notes.warn("only the source's Targets are read, not those in a target", target.name)
            self._configurations += inventory.configurations
            parts = inventory.split(name, request.split) if request.split > 1 else {name: inventory}
            self._clusters_by_flag[name] = list(parts)
            if request.source_name in parts:
                raise InputError(f"--target {name}: the source has that name; choose another")
            targets |= parts
        if request.split > 1:
            notes.assumptions.append(f"each target's nodes are dealt out to {request.split} clusters")
        return targets

    def _scenario(self, fleet: Fleet) -> Json:
        incident, notes = self.incident, self.notes
        # A history cannot show the nodes that have gone, so those that took their place are there from its start.
        # Nor does it show how long pods outside its jobs run, so those keep running.
        writer = ClusterWriter(fleet, incident.start if incident else math.inf if fleet.stage else None)
        entries = writer.entries()
        self._add_api_times(entries)
        source, *targets = entries.values()
        if (references := self.target_map.references()) != [target["name"] for target in targets]:
            source["targets"] = references
        deleted = (entry for entry in fleet.submissions if entry.deleted_at is not None)
        events: list[Json] = writer.events + [_deletion(entry, fleet) for entry in deleted]
        events.sort(key=lambda event: event["at"])
        # An incident ends where its dumps end. Any other scenario runs until its work is done.
        until = math.ceil(max(incident.length, workload.earliest_end(fleet.submissions))) if incident else 0
        data: Json = {
            "apiVersion": "towtank/v1",
            "name": self._request.name,
            "system": fleet.system if fleet.system != DEFAULT_SYSTEM else "",
            "until": until and workload.duration_text(until),
            "with": fleet.switches,
            "settings": settings_from(self._configurations, notes),
            "sources": [source] if source != {"name": DEFAULT_SOURCE} else [],
            "targets": targets,
            "workload": list(workload.entries(fleet.submissions, writer, fleet.now)),
            "events": [event | {"at": workload.duration_text(event["at"])} for event in events],
            "ignored": self._ignored,
            "assumptions": [*notes.warnings, *notes.assumptions],
        }
        if notes.skipped_text:
            data["assumptions"].append(f"these objects were skipped: {notes.skipped_text}")
        return present(**data)

    def _add_api_times(self, entries: Mapping[str, Json]) -> None:
        known = {self._request.source_name: [self._request.source_name], **self._clusters_by_flag}
        for name, path in self._request.metrics.items():
            if name not in known:
                raise InputError(f"--metrics: no cluster is named {name!r}; {suggest(name, known)}")
            if settings := api_times(path, self.notes):
                for cluster in known[name]:
                    entries[cluster]["settings"] = entries[cluster].get("settings", {}) | settings


def _is_placed(entry: Submission) -> bool:
    """The manifests under --apply may hold much that no system ever sees."""
    return entry.origin is None or entry.is_queued or entry.shape.elected


def _deletion(entry: Submission, fleet: Fleet) -> Json:
    if not entry.is_whole:
        return {"at": entry.deleted_at, "deletePod": entry.name}
    job = {"kind": "Job", "namespace": entry.shape.namespace, "name": entry.name}
    return {"at": entry.deleted_at, "cluster": entry.cluster or fleet.request.source_name, "delete": job}


def _stands_alone(cluster: Inventory) -> bool:
    return any(system.stands_alone(cluster) for system in systems().values())


def _find_only_cluster(fleet: Fleet) -> None:
    """If one cluster has all the nodes and admits work by itself, the manifests and the work are meant for it."""
    with_nodes = [name for name, inventory in fleet.clusters.items() if inventory.has_nodes]
    if len(with_nodes) != 1 or len(fleet.clusters) > 2:
        return
    source, cluster = fleet.source, fleet.clusters[with_nodes[0]]
    if _stands_alone(cluster) or _stands_alone(source):
        fleet.only_cluster = with_nodes[0]
        if cluster is not source:
            cluster.apply(source, fleet.notes)
            fleet.clusters[fleet.request.source_name] = Inventory()


def _incident(fleet: Fleet) -> Incident:
    for system in systems().values():
        if incident := system.incident(fleet):
            return incident
    raise InputError("--incident: no system can tell an incident from these dumps")


def write_observed(path: Path, plan: Plan, rows: Sequence[PodResult], findings: Sequence[Finding], end: float) -> None:
    """Write a result folder that `towtank compare` can set beside a run."""
    summary = {
        "format": FORMAT,
        "scenario": plan.scenario.name,
        "engine": _ENGINE,
        "seed": plan.scenario.seed,
        "with": [],
        "targets": plan.targets,
        "partial": False,
        "modelSeconds": end,
        "wallSeconds": end,
        "pods": {
            "created": len(rows),
            "scheduled": sum(row.scheduled is not None for row in rows),
            "pending": sum(row.waiting for row in rows),
        },
        "queueLatency": spread(row.queue_latency(end) for row in rows),
        "schedulingLatency": spread(row.scheduling_latency(end) for row in rows),
        "findings": [finding.to_data() for finding in findings],
        "ignored": dict(plan.scenario.ignored),
        "assumptions": plan.scenario.caveats,
    }
    with ResultFolder(path, plan.scenario, _ENGINE, flag="--observed") as folder:
        folder.complete(rows, summary)
