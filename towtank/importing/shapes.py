"""Pods reduced to what scheduling sees, the entries that submit them, and the labels that their selectors use.

Only the fields that the scenario schema declares are copied, and only the annotations that a system asks for. That is
why no image, command, environment value or secret can reach a scenario.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache

from towtank.clusters.kube.objects import Placement, PodSpec
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.selectors import LabelSelector, Requirement
from towtank.importing.manifest import Meta, Notes
from towtank.manifests import pods
from towtank.manifests.fields import Json, Remarks, present, section
from towtank.manifests.values import quantities

_ANYWHERE = Placement()
# Unmodelled fields that deserve a warning even for a pod that is already bound to a node.
_MATTERS_ONCE_BOUND = ("resources", "resourceClaims", "claims")


@dataclass(frozen=True, slots=True)
class PodShape:
    """The parts of a pod, or of a pod template, that affect scheduling."""

    namespace: str = "default"
    # A PodSpec, in the form in which the scenario will hold it.
    spec: Json = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    # Whether the pod asks the system to find it a cluster.
    elected: bool = True
    # The constraints on the choice of that cluster, and whether those in `spec` are meant for it too, not for nodes.
    cluster_placement: Placement = _ANYWHERE
    spec_selects_clusters: bool = False
    finishes: bool = False
    # The pod is stopped after so many seconds.
    deadline: float | None = None
    runtime_class: str = ""
    # These requests are only copies of limits. Each is a list of containers, an index in it, and a resource.
    from_limits: tuple[tuple[str, int, str], ...] = ()
    # A system reads these annotations during the import, and the scenario does not get them.
    marks: dict[str, str] = field(default_factory=dict)
    # The names of the fields to warn about.
    unmodelled: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()

    @property
    def account(self) -> str:
        return str(self.spec.get("serviceAccountName", "default"))

    @property
    def claims(self) -> list[str]:
        return [volume["persistentVolumeClaim"]["claimName"] for volume in self.spec.get("volumes", ())]

    def without(self, *keys: str) -> "PodShape":
        return replace(self, spec={key: value for key, value in self.spec.items() if key not in keys})

    def report(self, notes: Notes, subject: str, *, bound: bool = False) -> None:
        unmodelled = [name for name in self.unmodelled if not bound or name in _MATTERS_ONCE_BOUND]
        notes.report(unmodelled, self.unknown, "a pod", subject)

    def fields(self, keeps_label: Callable[[str], bool], *, limits: bool) -> Json:
        """The pod's fields in a scenario. Limits matter only if a quota counts them."""
        spec = dict(self.spec)
        for key in ("containers", "initContainers"):
            spec[key] = [_trimmed(container, limits=limits) for container in spec.get(key, ())]
        if not any(spec["initContainers"]):
            spec["initContainers"] = []
        requests = {}
        if len(spec["containers"]) == 1:
            requests = spec["containers"][0].get("resources", {}).get("requests", {})
            spec["containers"] = list(filter(None, [_trimmed(spec["containers"][0], limits=limits, requests=False)]))
        priority = spec.pop("priority", 0)
        return present(
            namespace=self.namespace if self.namespace != "default" else "",
            priority=0 if "priorityClassName" in spec else priority,
            requests=requests,
            labels={key: value for key, value in self.labels.items() if keeps_label(key)},
            annotations=self.annotations,
            spec=present(**spec),
        )

    def placement(self) -> Placement:
        return self._part("nodeSelector", "affinity", "topologySpreadConstraints").placement

    def resources(self) -> PodSpec:
        """A spec with the whole pod's requests, limits and host ports, and nothing else."""
        return self._part("containers", "initContainers", "overhead")

    def bound(self) -> "PodShape":
        """Only what matters once the pod is bound: its resources, host ports, priority and pod affinities."""
        spec, total = self.spec, self.resources()
        whole = {
            "resources": {"requests": quantities(total.requests), "limits": quantities(total.limits)},
            "ports": [port for container in spec.get("containers", ()) for port in container.get("ports", ())],
        }
        affinity = {key: value for key, value in spec.get("affinity", {}).items() if key != "nodeAffinity"}
        kept = present(containers=[whole], priority=spec.get("priority"), affinity=affinity)
        return PodShape(self.namespace, kept, self.labels, finishes=self.finishes, deadline=self.deadline)

    def _part(self, *keys: str) -> PodSpec:
        return _build(json.dumps({key: self.spec[key] for key in keys if key in self.spec}))


# A dump has far more pods than different parts of specs.
@lru_cache(maxsize=4096)
def _build(spec: str) -> PodSpec:
    return section(json.loads(spec), pods.PodSpec, remarks=Remarks(invalid={})).build(None)


def _trimmed(container: Json, *, limits: bool, requests: bool = True) -> Json:
    wanted = {"requests": requests, "limits": limits}
    resources = {side: value for side, value in container.get("resources", {}).items() if value and wanted[side]}
    return present(**container | {"resources": resources})


@dataclass(frozen=True, slots=True)
class Gap:
    """A field of a job that is not modelled. In a queue it would change who is admitted, and so stops the import."""

    # This is the name that `--ignore` takes.
    feature: str
    field: str
    outcome: str = "it is ignored"


@dataclass(frozen=True, slots=True)
class PodSet:
    """The like pods of one role in a job."""

    name: str
    count: int
    shape: PodShape
    completions: int | None = None
    min_count: int | None = None
    # Its pods run this many times as long as the job's others.
    stretch: float = 1.0


@dataclass(frozen=True, slots=True)
class Origin:
    """The object from which an entry was made."""

    kind: str
    meta: Meta
    # Seconds since 1970.
    created: float | None = None


@dataclass(slots=True, eq=False)
class Submission:
    """One entry of a scenario's workload, whatever it was read from. `workload` makes its name unique."""

    name: str
    shape: PodShape
    # What to call it in a warning.
    subject: str
    count: int | None = None
    at: float = 0.0
    run_for: float | None = None
    # Each seed draws the arrival from this long a stretch, and the whole run time from this distribution.
    at_within: float = 0.0
    drawn: Json | None = None
    starts_in: float = 0.0
    # A job that a dump holds has this UID there.
    uid: str = ""
    kind: str = "Pod"
    parallelism: int | None = None
    gang: int | None = None
    completions: int | None = None
    # These take the place of `gang`. `shape` is then that of the first.
    pod_sets: list[PodSet] = field(default_factory=list)
    framework: str = ""
    origin: Origin | None = None
    job_labels: dict[str, str] = field(default_factory=dict)
    job_annotations: dict[str, str] = field(default_factory=dict)
    deadline: float | None = None
    suspend: bool = False
    managed_by: str = ""
    # This is a RayJob's shutdownAfterJobFinishes, as it was written.
    shuts_down: bool | None = True
    gaps: tuple[Gap, ...] = ()
    queue: str = ""
    # The job names this PriorityClass apart from its pods. The value ranks it in its queue.
    priority_class: str = ""
    workload_priority: int | None = None
    # A system makes it wait for quota, whether or not it names the queue, and has done so since this time.
    is_queued: bool = False
    queued_since: float | None = None
    # A job that runs at time zero was admitted this long before. `running` has the rest of that key in the scenario.
    admitted_ago: float | None = None
    running: Json = field(default_factory=dict)
    workflow: str = ""
    after: list["Submission"] = field(default_factory=list)
    ttl: float | None = None
    deleted_at: float | None = None
    # The cluster that it is submitted to directly. Empty means that the scenario's system places it.
    cluster: str = ""

    @property
    def pods(self) -> int:
        in_sets = sum(each.completions or each.count for each in self.pod_sets)
        return (self.count or 1) * (in_sets or self.completions or self.gang or 1)

    @property
    def is_whole(self) -> bool:
        """Whether each arrival is one job, and not loose pods."""
        return bool(self.gang or self.pod_sets)

    @property
    def shapes(self) -> list[PodShape]:
        return [each.shape for each in self.pod_sets] or [self.shape]

    def reshape(self, change: Callable[[PodShape], PodShape]) -> None:
        self.pod_sets = [replace(each, shape=change(each.shape)) for each in self.pod_sets]
        self.shape = self.pod_sets[0].shape if self.pod_sets else change(self.shape)


class SelectorUsage:
    """The labels and nodes that pods' selectors use. Others can be left out, which keeps a scenario short."""

    def __init__(self, shapes: Iterable[PodShape], notes: Notes) -> None:
        self.pod_labels: set[str] = set()
        self.node_labels: set[str] = set()
        # For each node label, the values that pods select, in the order of first use.
        self.node_label_values: dict[str, dict[str, None]] = defaultdict(dict)
        # Names of nodes, and values of the label that holds a node's name.
        self.nodes: set[str] = set()
        for shape in shapes:
            if node := shape.spec.get("nodeName"):
                self.nodes.add(node)
            for placement in (shape.placement(), shape.cluster_placement):
                self._add_nodes(placement)
                self._add_pods(placement, notes)

    def _add_nodes(self, placement: Placement) -> None:
        terms = (*placement.required_nodes, *placement.preferred_nodes)
        on_labels = [Requirement(key, "In", (value,)) for key, value in placement.node_selector.items()]
        on_labels += [requirement for term in terms for requirement in term.expressions]
        for requirement in on_labels:
            self.node_labels.add(requirement.key)
            if requirement.key == HOSTNAME:
                self.nodes.update(requirement.values)
            if requirement.operator == "In":
                self.node_label_values[requirement.key] |= dict.fromkeys(requirement.values)
        self.nodes.update(name for term in terms for requirement in term.fields for name in requirement.values)

    def _add_pods(self, placement: Placement, notes: Notes) -> None:
        for constraint in placement.spread:
            self.node_labels.add(constraint.topology_key)
            self.pod_labels.update(_keys(constraint.selector), constraint.match_label_keys)
        for term in (*placement.affinity, *placement.anti_affinity):
            self.node_labels.add(term.topology_key)
            self.pod_labels.update(_keys(term.selector))
            for label in _keys(term.namespace_selector):
                if label != "kubernetes.io/metadata.name":
                    notes.unmodelled("a namespace's label", label, "namespaceSelector does not find it")


def _keys(selector: LabelSelector | None) -> list[str]:
    return [requirement.key for requirement in selector.requirements] if selector else []
