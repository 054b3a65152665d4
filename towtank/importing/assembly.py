"""Combines the clusters and the workload that were read into one scenario."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from towtank.analysis.pods import PodResult
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue.keys import QUEUE_NAME
from towtank.errors import InputError, suggest
from towtank.importing import controllers
from towtank.importing.admiralty.targets import TargetMap, warn_if_not_enabled
from towtank.importing.annotations import selects_virtual_nodes
from towtank.importing.cluster import ImportContext, cluster_entry, running_pods, split
from towtank.importing.incident import Incident
from towtank.importing.inventory import Inventory
from towtank.importing.kubernetes import Manifest, Raw
from towtank.importing.kueue.manager import workers_of
from towtank.importing.metrics import api_times
from towtank.importing.names import Names, valid_name
from towtank.importing.nodes import stand_in_nodes
from towtank.importing.notes import Notes
from towtank.importing.prerequisites import add_prerequisites, define_classes
from towtank.importing.references import SelectorUsage
from towtank.importing.scheduler import settings_from
from towtank.importing.shapes import PodShape
from towtank.importing.submissions import Submission
from towtank.scenario.layout import DEFAULT_SOURCE
from towtank.scenario.values import MAX_PODS, format_duration

_DEFAULT_RUN_TIME = 60.0


@dataclass(frozen=True)
class Request:
    """What `towtank import` was given."""

    name: str
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    source_name: str = DEFAULT_SOURCE
    source: Sequence[str] = ()
    workload: Sequence[str] = ()
    scheduler: Sequence[str] = ()
    # By cluster.
    metrics: Mapping[str, str] = field(default_factory=dict)
    incident: bool = False
    # Seconds since 1970.
    since: float | None = None
    run_for: float | None = None
    elect: bool = False
    split: int = 1
    compress: float = 1.0
    keep_run_times: bool = False


class Import:
    """Creating it reads all the files and builds the scenario, `data`. Raises InputError."""

    def __init__(self, request: Request) -> None:
        self._request, self.notes = request, Notes()
        self._source = Inventory(self.notes).read(request.source)
        self._workload = Inventory(self.notes, with_workload=True).read(request.workload)
        self._apply_manifests_to_source()
        self._is_multikueue = bool(workers_of(self._source.kueue, self.notes))
        self._clusters_by_flag: dict[str, list[str]] = {}
        self._configurations = [*self._read_schedulers(), *self._source.configurations, *self._workload.configurations]
        submitted = [*controllers.submissions(self._workload), *self._workload.trace_pods]
        self._targets = self._read_targets(submitted)
        self._clusters = {request.source_name: self._source, **self._targets}
        self.incident: Incident | None = None
        if request.incident:
            self.incident = Incident(self._source, self._clusters, request.since, request.run_for)
        self._submissions = [*(self.incident.submissions if self.incident else ()), *submitted]
        if (pods := sum(entry.pods for entry in self._submissions)) > MAX_PODS:
            raise InputError(f"the workload has {pods:,} pods, and the limit is {MAX_PODS:,}; import a part of it")
        self._given_run_time = request.incident and request.run_for is not None
        self._finish_submissions()
        self._target_map = self._connect_targets()
        self._add_prerequisites()
        self.data = self._scenario()

    def observed_rows(self) -> list[PodResult]:
        return self.incident.rows(self._request.source_name, self._target_map.clusters) if self.incident else []

    def _read_schedulers(self) -> list[Manifest]:
        inventory = Inventory(self.notes, with_config_maps=True).read(self._request.scheduler)
        if self._request.scheduler and not inventory.configurations:
            raise InputError("--scheduler: there is no KubeSchedulerConfiguration or Kueue Configuration in it")
        return inventory.configurations

    def _apply_manifests_to_source(self) -> None:
        """Add the namespaces, accounts, claims, classes, quotas, queues and Targets of the manifests to the source."""
        source, workload = self._source, self._workload
        source.namespaces |= workload.namespaces
        source.accounts |= dict.fromkeys(workload.accounts)
        source.claims |= workload.claims
        source.classes |= workload.classes
        source.quotas |= workload.quotas
        source.targets |= workload.targets
        source.kueue.manifests |= workload.kueue.manifests
        for node in (*workload.nodes, *workload.node_pools):
            self.notes.warn("nodes are read from --target and --source, not from --workload", node)

    def _read_targets(self, submitted: Iterable[Submission]) -> dict[str, Inventory]:
        request = self._request
        read = {name: Inventory(self.notes).read(files) for name, files in request.targets.items()}
        known = self._source.known_targets
        if not read and not any(target.is_self for target in known):
            shapes = [
                *(entry.shape for entry in submitted),
                *(pod.shape for pod in self._source.pods.values() if pod.role == "proxy"),
            ]
            usage = SelectorUsage(shapes, Notes())
            for name in dict.fromkeys(valid_name(target.name) for target in known) or ["target"]:
                read[name] = Inventory(self.notes, nodes=stand_in_nodes(usage))
                self.notes.warn("no --target was given, so a cluster of three made-up nodes stands in", name)
        targets: dict[str, Inventory] = {}
        for name, inventory in read.items():
            if not inventory.has_nodes:
                self.notes.warn("a target's files have no nodes", name)
            for target in inventory.targets.values():
                self.notes.warn("only the source's Targets are read, not those in a target", target.name)
            self._configurations += inventory.configurations
            parts = split(name, inventory, request.split) if request.split > 1 else {name: inventory}
            self._clusters_by_flag[name] = list(parts)
            if request.source_name in parts:
                raise InputError(f"--target {name}: the source has that name; choose another")
            targets |= parts
        return targets

    def _finish_submissions(self) -> None:
        """Give each submission its final name, cluster and times."""
        request, names, workflow_names = self._request, Names(), Names()
        workflows: dict[str, str] = {}
        priorities = {
            name: value for each in reversed(self._clusters.values()) for name, value in each.kueue.priorities().items()
        }
        for entry in self._submissions:
            entry.shape.report(self.notes, entry.subject)
            preferred, entry.name = entry.name, names.take(entry.name, entry.count, qualifier=entry.shape.namespace)
            if entry.name != preferred and not entry.workflow:
                self.notes.warn(
                    "a pod is renamed, since names must be valid and unique in a scenario",
                    f"{preferred} is now {entry.name}",
                )
            if entry.workflow and entry.workflow not in workflows:
                workflows[entry.workflow] = workflow_names.take(entry.workflow.partition("/")[0])
            entry.workflow = workflows.get(entry.workflow, "")
            self._route(entry)
            self._check_queue(entry, priorities)
            self._drop_waits_across_clusters(entry)
            entry.at /= request.compress
            if entry.run_for is not None:
                entry.run_for /= 1.0 if request.keep_run_times else request.compress
            elif entry.shape.finishes:
                entry.run_for = entry.rounds * (_DEFAULT_RUN_TIME if request.run_for is None else request.run_for)
                if request.run_for is None:
                    self.notes.warn("a manifest has no run time, so pods run for 1m; see --run-for", entry.subject)
                self._given_run_time |= request.run_for is not None

    def _route(self, entry: Submission) -> None:
        """Choose where a pod is submitted. Without the elect annotation it stays in the source, if that has nodes."""
        if node := entry.shape.spec.get("nodeName"):
            entry.cluster = next((name for name, inventory in self._clusters.items() if node in inventory.nodes), "")
            if entry.cluster:
                return
            self.notes.warn("no cluster has the node that nodeName names, so it is ignored", entry.subject)
            entry.shape = entry.shape.without("nodeName")
        if entry.shape.elected or self._request.elect:
            return
        if self._is_multikueue:
            if not (entry.queue or QUEUE_NAME in entry.shape.labels):
                entry.cluster = self._request.source_name if self._source.has_nodes else ""
                outcome = "stays in the manager" if entry.cluster else "gets one, as the manager has no nodes"
                self.notes.warn(f"work without a queue {outcome}", entry.subject)
        elif self._source.has_nodes:
            entry.cluster = self._request.source_name
            self.notes.warn("a pod without the elect annotation stays in the source; see --elect", entry.subject)
        else:
            self.notes.warn(
                "a pod without the elect annotation goes through Admiralty too, as no --source gave nodes for it",
                entry.subject,
            )

    def _check_queue(self, entry: Submission, priorities: Mapping[str, int]) -> None:
        entry.workload_priority = priorities.get(entry.priority_class)
        if entry.priority_class and entry.workload_priority is None:
            self.notes.warn(
                "no file has this WorkloadPriorityClass, so the pods' priority counts", entry.priority_class
            )
        if queue := entry.queue or entry.shape.labels.get(QUEUE_NAME):
            clusters = [self._clusters[entry.cluster]] if entry.cluster else self._clusters.values()
            if any(each.kueue.has_local_queue(entry.shape.namespace, queue) for each in clusters):
                return
            subject = f"{entry.shape.namespace}/{queue}"
            if any(each.kueue.installed for each in clusters):
                self.notes.warn(
                    "no file has this LocalQueue with its ClusterQueue, so Kueue admits nothing to it", subject
                )
            else:
                self.notes.warn(
                    "no file has this LocalQueue or any of Kueue's objects, so no quota is assumed", subject
                )
                entry.queue = "" if entry.cluster else entry.queue

    def _drop_waits_across_clusters(self, entry: Submission) -> None:
        """In a scenario, pods can wait only for pods that were submitted to the same cluster."""
        source = self._request.source_name
        visible = [earlier for earlier in entry.after if (earlier.cluster or source) == (entry.cluster or source)]
        if len(visible) < len(entry.after):
            self.notes.unmodelled("waiting for a pod in another cluster", entry.subject, "the pod does not wait")
            entry.after = visible

    def _connect_targets(self) -> TargetMap:
        source = self._source
        namespaces = list(dict.fromkeys(entry.shape.namespace for entry in self._submissions if not entry.cluster))
        for namespace in () if self._is_multikueue else filter(source.namespaces.__contains__, namespaces):
            warn_if_not_enabled(namespace, source.namespaces[namespace], self.notes)
        return TargetMap(
            self._request.source_name, source.known_targets, self._clusters_by_flag, namespaces, self.notes
        )

    def _add_prerequisites(self) -> None:
        define_classes((entry.shape for entry in self._submissions), self._source, self._targets.values())
        # If one target's dump lists a kind, the others were probably dumped with it too, and really have none.
        dumped = {kind for inventory in self._targets.values() for kind in inventory.kinds}
        done = set()
        for entry in self._submissions:
            shape = entry.shape
            needs = (entry.cluster, shape.namespace, shape.account, shape.spec.get("priorityClassName"), *shape.claims)
            if needs in done:
                continue
            done.add(needs)
            for name in [entry.cluster] if entry.cluster else self._target_map.serving(shape.namespace):
                inventory = self._clusters[name]
                fully_dumped = inventory is not self._source and inventory.kinds - {"Node", "NodePool", "Pod"}
                add_prerequisites(shape, name, inventory, dumped if fully_dumped else (), self._source)

    def _check_selectors(self, groups: Iterable[Raw]) -> None:
        """Warn about node selectors that none of the scenario's node `groups` satisfies."""
        labels = {pair for group in groups for pair in group.get("labels", {}).items()}
        for entry in self._submissions:
            if not selects_virtual_nodes(entry.shape.annotations):
                for key, value in entry.shape.spec.get("nodeSelector", {}).items():
                    if (key, value) not in labels and key != HOSTNAME:
                        self.notes.warn("no node has a label that pods select, so they will wait", f"{key}={value}")

    def _scenario(self) -> Raw:
        request, incident = self._request, self.incident
        running = {
            name: running_pods(inventory, incident.replayed if incident else ())
            for name, inventory in self._clusters.items()
        }
        shapes = [entry.shape for entry in self._submissions]
        context = ImportContext(
            SelectorUsage([*shapes, *(pod.shape for pods in running.values() for pod in pods)], self.notes),
            _distinct_requests(shapes) if any(each.node_pools for each in self._clusters.values()) else [],
            {shape.namespace for shape in shapes},
            {
                quota.namespace
                for inventory in self._clusters.values()
                for quota in inventory.quotas.values()
                if any(name.startswith("limits.") for name in quota.hard)
            },
            incident.start if incident else None,
        )
        source, *targets = (
            cluster_entry(name, inventory, running[name], context) for name, inventory in self._clusters.items()
        )
        if any(entry.queue or QUEUE_NAME in entry.shape.labels for entry in self._submissions):
            # Without the key, a fleet whose last queue was deleted would be taken for one that needs some supplied.
            for cluster, inventory in zip((source, *targets), self._clusters.values(), strict=True):
                if inventory.kueue.installed:
                    cluster.setdefault("queues", [])
        self._add_api_times({cluster["name"]: cluster for cluster in (source, *targets)})
        added = [group for event in context.events for group in event.get("addNodes", ())]
        self._check_selectors(
            [*added, *(group for cluster in (source, *targets) for group in cluster.get("nodes", ()))]
        )
        if (references := self._target_map.references()) != list(self._targets):
            source["targets"] = references
        events: list[Raw] = context.events + [
            {"at": entry.deleted_at, "deletePod": entry.name}
            for entry in self._submissions
            if entry.deleted_at is not None
        ]
        data: Raw = {
            "apiVersion": "towtank/v1",
            "name": request.name,
            "system": "multikueue" if self._is_multikueue else "",
            "until": self._until(),
            "settings": settings_from(self._configurations, self.notes),
            "sources": [source] if source != {"name": DEFAULT_SOURCE} else [],
            "targets": targets,
            "workload": [_workload_entry(entry, context) for entry in self._submissions],
            "events": [
                event | {"at": _duration_text(event["at"])} for event in sorted(events, key=lambda each: each["at"])
            ],
        }
        has_queues_and_pods = any(running[name] and each.kueue.installed for name, each in self._clusters.items())
        data["assumptions"] = [*self.notes.warnings, *self._unwarned_assumptions(has_queues_and_pods)]
        return {key: value for key, value in data.items() if value}

    def _unwarned_assumptions(self, has_queues_and_pods: bool) -> Iterator[str]:
        """Whoever imports knows of these, but whoever reads a run may not."""
        request = self._request
        if self._given_run_time:
            yield f"pods that have no run time of their own run for {format_duration(request.run_for or 0)}"
        if request.compress != 1:
            times = "arrival times" if request.keep_run_times else "arrival and run times"
            yield f"the trace's {times} are divided by {request.compress:g}"
        if request.split > 1:
            yield f"each target's nodes are dealt out to {request.split} clusters"
        if request.elect:
            yield "pods go through Admiralty even without its annotation"
        if has_queues_and_pods:
            yield "queues start empty: the pods that already run take room on their nodes, but no quota"
        if self.notes.skipped:
            yield f"these objects were skipped: {self.notes.skipped_text}"

    def _add_api_times(self, entries: Mapping[str, Raw]) -> None:
        known = {self._request.source_name: [self._request.source_name], **self._clusters_by_flag}
        for name, path in self._request.metrics.items():
            if name not in known:
                raise InputError(f"--metrics: no cluster is named {name!r}; {suggest(name, known)}")
            if settings := api_times(path, self.notes):
                for cluster in known[name]:
                    entries[cluster]["settings"] = dict(settings)

    def _until(self) -> str:
        """An incident ends where its dumps end. Any other scenario runs until its work is done."""
        if not self.incident:
            return ""
        ends: dict[Submission, float] = {}
        last = 0.0
        for entry in self._submissions:
            start = entry.at + max((ends[earlier] for earlier in entry.after), default=0.0)
            turns = math.ceil((entry.count or 1) / entry.parallelism) if entry.parallelism else 1
            ends[entry] = start + turns * (entry.run_for or 0.0)
            last = max(last, ends[entry] if entry.workflow or entry.parallelism else start)
        return _duration_text(math.ceil(max(self.incident.length, last + _DEFAULT_RUN_TIME)))


def _distinct_requests(shapes: Iterable[PodShape]) -> list[dict[str, int]]:
    return [dict(each) for each in dict.fromkeys(tuple(shape.total("requests").items()) for shape in shapes)]


def _workload_entry(entry: Submission, context: ImportContext) -> Raw:
    shape, labels = entry.shape, {*context.usage.pod_labels, QUEUE_NAME}
    if entry.queue:
        labels.remove(QUEUE_NAME)
    written = {
        "name": entry.name,
        "kind": entry.kind if entry.kind != "Pod" else None,
        "count": entry.count,
        "parallelism": entry.parallelism,
        "gang": entry.gang,
        "queue": entry.queue or None,
        "workloadPriority": entry.workload_priority,
        "cluster": entry.cluster or None,
        "workflow": entry.workflow or None,
        "after": [earlier.name for earlier in entry.after] or None,
        "at": _duration_text(entry.at) if entry.at else None,
        "runFor": None if entry.run_for is None else _duration_text(entry.run_for),
        "ttlAfterFinished": None if entry.ttl is None else _duration_text(entry.ttl),
        **shape.fields(labels, limits=shape.namespace in context.limit_quota_namespaces),
    }
    return {key: value for key, value in written.items() if value is not None}


def _duration_text(seconds: float) -> str:
    return format_duration(round(seconds, 3))
