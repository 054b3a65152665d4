"""From a user's files to a scenario's data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.admiralty import keys as admiralty_keys
from towtank.errors import InputError
from towtank.importing import controllers
from towtank.importing.cluster import Context, cluster_entry, residents, split
from towtank.importing.incident import Incident
from towtank.importing.inventory import Inventory
from towtank.importing.kubernetes import Found, Raw
from towtank.importing.names import Names, valid_name
from towtank.importing.nodes import SeenNode
from towtank.importing.notes import Notes
from towtank.importing.references import References
from towtank.importing.scheduler import settings_from
from towtank.importing.submissions import Submission
from towtank.importing.wiring import Wiring, define_classes, known_targets, provide
from towtank.results.pods import PodResult
from towtank.scenario.layout import DEFAULT_SOURCE
from towtank.scenario.values import LONGEST, MAX_PODS, format_duration

_DEFAULT_RUN, _HOUR = 60.0, 3600.0
# Admiralty takes pods one at a time, each for a poll or two. A run that needs less ends sooner.
_TURN = 3.0
_STAND_IN = {"cpu": "16", "memory": "64Gi"}


@dataclass(frozen=True)
class Request:
    """What `towtank import` was given."""

    name: str
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    source_name: str = DEFAULT_SOURCE
    source: Sequence[str] = ()
    workload: Sequence[str] = ()
    scheduler: Sequence[str] = ()
    incident: bool = False
    # Seconds since 1970.
    since: float | None = None
    run_for: float | None = None
    elect: bool = False
    split: int = 1
    compress: float = 1.0
    keep_run_times: bool = False


class Import:
    """Reads all files when it is made. Raises InputError."""

    def __init__(self, request: Request) -> None:
        self._request, self.notes = request, Notes()
        self._source = Inventory(self.notes).read(request.source)
        self._workload = Inventory(self.notes, with_workload=True).read(request.workload)
        self._adopt_workload_objects()
        self._given: dict[str, list[str]] = {}
        self._configurations = [*self._read_schedulers(), *self._source.schedulers, *self._workload.schedulers]
        self._targets = self._read_targets()
        self._clusters = {request.source_name: self._source, **self._targets}
        self.incident: Incident | None = None
        if request.incident:
            self.incident = Incident(self._source, self._clusters, request.since, request.run_for)
        self._submissions = [
            *(self.incident.submissions if self.incident else ()),
            *controllers.submissions(self._workload),
            *self._workload.traced,
        ]
        if (pods := sum(entry.count or 1 for entry in self._submissions)) > MAX_PODS:
            raise InputError(f"the workload has {pods:,} pods, and the limit is {MAX_PODS:,}; import a part of it")
        if not self._submissions:
            self.notes.warn("the scenario has no workload; give --workload, or add one to the file")
        self._settle_submissions()
        elected = [entry.shape.namespace for entry in self._submissions if not entry.cluster]
        self._wiring = Wiring(request.source_name, self._source, self._given, list(dict.fromkeys(elected)))
        self._provide()
        self._check_selectors()
        self.data = self._scenario()

    def observed_rows(self) -> list[PodResult]:
        return self.incident.rows(self._request.source_name, self._wiring.clusters) if self.incident else []

    def _read_schedulers(self) -> list[Found]:
        held = Inventory(self.notes, with_config_maps=True).read(self._request.scheduler)
        if self._request.scheduler and not held.schedulers:
            raise InputError("--scheduler: there is no KubeSchedulerConfiguration in it, nor a ConfigMap with one")
        return held.schedulers

    def _adopt_workload_objects(self) -> None:
        """Manifests are applied to the source, with the accounts, classes and quotas that are among them."""
        source, workload = self._source, self._workload
        source.namespaces |= workload.namespaces
        source.accounts |= dict.fromkeys(workload.accounts)
        source.claims |= workload.claims
        source.classes |= workload.classes
        source.quotas |= workload.quotas
        source.targets |= workload.targets
        for node in workload.nodes:
            self.notes.warn("nodes are read from --target and --source, not from --workload", node)

    def _read_targets(self) -> dict[str, Inventory]:
        request = self._request
        read = {name: Inventory(self.notes).read(files) for name, files in request.targets.items()}
        known = known_targets(self._source)
        if not read and not any(target.is_self for target in known):
            for name in dict.fromkeys(valid_name(target.name) for target in known) or ["target"]:
                nodes = {f"node-{index}": SeenNode(f"node-{index}", _STAND_IN) for index in range(3)}
                read[name] = Inventory(self.notes, nodes=nodes)
                self.notes.warn("no --target was given, so a cluster of three made-up nodes stands in", name)
        targets: dict[str, Inventory] = {}
        for name, held in read.items():
            if not held.nodes:
                self.notes.warn("a target's files have no nodes", name)
            for target in held.targets.values():
                self.notes.warn("only the source's Targets are read, not those in a target", target.name)
            self._configurations += held.schedulers
            parts = split(name, held, request.split) if request.split > 1 else {name: held}
            self._given[name] = list(parts)
            if request.source_name in parts:
                raise InputError(f"--target {name}: the source has that name; choose another")
            targets |= parts
        return targets

    def _settle_submissions(self) -> None:
        request, names, workflow_names = self._request, Names(), Names()
        workflows: dict[str, str] = {}
        for entry in self._submissions:
            entry.shape.report(self.notes, entry.subject)
            wish, entry.name = entry.name, names.take(entry.name, entry.count, qualifier=entry.shape.namespace)
            if entry.name != wish and not entry.workflow:
                self.notes.warn("pods need valid names that are unique over a scenario", f"{wish} is now {entry.name}")
            if entry.workflow and entry.workflow not in workflows:
                workflows[entry.workflow] = workflow_names.take(entry.workflow.partition("/")[0])
            entry.workflow = workflows.get(entry.workflow, "")
            self._route(entry)
            entry.at /= request.compress
            if entry.run_for is not None:
                entry.run_for /= 1.0 if request.keep_run_times else request.compress
            elif entry.shape.finishes:
                entry.run_for = _DEFAULT_RUN if request.run_for is None else request.run_for
                if request.run_for is None:
                    self.notes.warn("a manifest has no run time, so pods run for 1m; see --run-for", entry.subject)

    def _route(self, entry: Submission) -> None:
        """A pod that is not elected stays in the source, as it really would, if there are nodes to stay on."""
        if node := entry.shape.spec.get("nodeName"):
            entry.cluster = next((name for name, held in self._clusters.items() if node in held.nodes), "")
            if entry.cluster:
                return
            self.notes.warn("no cluster has the node that nodeName names, so it is ignored", entry.subject)
            entry.shape = entry.shape.without("nodeName")
        if entry.shape.elected or self._request.elect:
            return
        if self._source.nodes:
            entry.cluster = self._request.source_name
            self.notes.warn("a pod without the elect annotation stays in the source; see --elect", entry.subject)
        else:
            self.notes.warn(
                "a pod without the elect annotation goes through Admiralty too, as no --source gave nodes for it",
                entry.subject,
            )

    def _provide(self) -> None:
        define_classes((entry.shape for entry in self._submissions), self._source, self._targets.values())
        # A dump with no account at all still shows that there is none, if the same command found some elsewhere.
        dumped = {kind for held in self._targets.values() for kind in held.kinds}
        done = set()
        for entry in self._submissions:
            shape = entry.shape
            needs = (entry.cluster, shape.namespace, shape.account, shape.spec.get("priorityClassName"), *shape.claims)
            if needs in done:
                continue
            done.add(needs)
            for name in [entry.cluster] if entry.cluster else self._wiring.serving(shape.namespace):
                held = self._clusters[name]
                whole = held is not self._source and held.kinds - {"Node", "Pod"}
                provide(shape, name, held, dumped if whole else (), self._source)

    def _check_selectors(self) -> None:
        labels = {
            pair for held in self._clusters.values() for node in held.nodes.values() for pair in node.labels.items()
        }
        for entry in self._submissions:
            # With that annotation the selector picks a virtual node, which has labels of its own.
            if admiralty_keys.CONSTRAINTS_FROM_SPEC not in entry.shape.annotations:
                for key, value in entry.shape.spec.get("nodeSelector", {}).items():
                    if (key, value) not in labels and key != HOSTNAME:
                        self.notes.warn("no node has a label that pods ask for, so they will wait", f"{key}={value}")

    def _scenario(self) -> Raw:
        request, incident = self._request, self.incident
        running = {
            name: residents(held, incident.replayed if incident else ()) for name, held in self._clusters.items()
        }
        shapes = [entry.shape for entry in self._submissions]
        context = Context(
            References([*shapes, *(pod.shape for pods in running.values() for pod in pods)], self.notes),
            {shape.namespace for shape in shapes},
            {
                quota.namespace
                for held in self._clusters.values()
                for quota in held.quotas.values()
                if any(name.startswith("limits.") for name in quota.hard)
            },
            incident.start if incident else None,
        )
        source, *targets = (cluster_entry(name, held, running[name], context) for name, held in self._clusters.items())
        if (references := self._wiring.references()) != list(self._targets):
            source["targets"] = references
        events: list[Raw] = context.events + [
            {"at": entry.deleted_at, "deletePod": entry.name}
            for entry in self._submissions
            if entry.deleted_at is not None
        ]
        data = {
            "apiVersion": "towtank/v1",
            "name": request.name,
            "until": self._until(),
            "settings": settings_from(self._configurations, self.notes),
            "sources": [source] if source != {"name": DEFAULT_SOURCE} else [],
            "targets": targets,
            "workload": [_workload_entry(entry, context) for entry in self._submissions],
            "events": [event | {"at": _written(event["at"])} for event in sorted(events, key=lambda each: each["at"])],
        }
        return {key: value for key, value in data.items() if value}

    def _until(self) -> str:
        """Long enough for each pod to have its turn, and an hour more. An incident ends where its dumps end."""
        ends: dict[Submission, float] = {}
        last = 0.0
        for entry in self._submissions:
            start = entry.at + max((ends[earlier] for earlier in entry.after), default=0.0)
            turns = math.ceil((entry.count or 1) / entry.parallelism) if entry.parallelism else 1
            ends[entry] = start + turns * (entry.run_for or 0.0)
            last = max(last, ends[entry] if entry.workflow or entry.parallelism else start)
        if self.incident:
            return _written(math.ceil(max(self.incident.length, last + _DEFAULT_RUN)))
        last += _TURN * sum(entry.count or 1 for entry in self._submissions)
        return _written(min(math.ceil(last / _HOUR + 1) * _HOUR, LONGEST)) if last > _HOUR / 4 else ""


def _workload_entry(entry: Submission, context: Context) -> Raw:
    shape = entry.shape
    written = {
        "name": entry.name,
        "kind": entry.kind if entry.kind != "Pod" else None,
        "count": entry.count,
        "parallelism": entry.parallelism,
        "cluster": entry.cluster or None,
        "workflow": entry.workflow or None,
        "after": [earlier.name for earlier in entry.after] or None,
        "at": _written(entry.at) if entry.at else None,
        "runFor": None if entry.run_for is None else _written(entry.run_for),
        "ttlAfterFinished": None if entry.ttl is None else _written(entry.ttl),
        **shape.fields(context.references.pod_labels, limits=shape.namespace in context.limited),
    }
    return {key: value for key, value in written.items() if value is not None}


def _written(seconds: float) -> str:
    return format_duration(round(seconds, 3))
