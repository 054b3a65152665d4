"""What is known of one cluster, or of the workload, once its files have been read."""

from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from typing import TypeVar

from towtank.clusters.kube.objects import Node
from towtank.errors import InputError
from towtank.files.documents import Document
from towtank.importing.defaults import Defaults
from towtank.importing.helm import Hook
from towtank.importing.karpenter import NodePool
from towtank.importing.manifest import Manifest, Notes, Owner
from towtank.importing.shapes import PodShape, Submission
from towtank.manifests.fields import Json
from towtank.manifests.values import quantities
from towtank.scenario.cluster import PriorityClass, Quota

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ImportedPod:
    """A pod as a dump or a manifest shows it: its scheduling needs, its node and its timestamps."""

    name: str
    uid: str
    shape: PodShape
    owners: tuple[Owner, ...]
    node: str
    finished: bool
    # Seconds since 1970.
    created: float | None
    scheduled: float | None
    rejected: float | None
    started: float | None
    ended: float | None
    deleted: float | None
    message: str
    hook: Hook | None
    # A system sets the first if the pod only stands for one that runs elsewhere, and the second if the pod is its copy
    # of one that a user submitted. They are the words with which the pod is left out of a cluster, or of a workload.
    placeholder: str = ""
    copy: str = ""


@dataclass(frozen=True)
class Target:
    """A cluster to which the source may send work."""

    name: str
    # The namespace that it serves. Empty means all.
    namespace: str = ""
    is_self: bool = False
    # Another name by which a `--target` may refer to it.
    alias: str = ""


@dataclass(frozen=True)
class Configures:
    """What a system keeps of a document that is none of its objects and yet configures it, such as Helm's values."""

    document: Document


@dataclass(frozen=True)
class UncountedQuota:
    """A ResourceQuota on the number of jobs, or one with scopes. The model enforces neither."""

    namespace: str
    name: str
    # It holds back none of a namespace's first so many jobs.
    jobs: int


@dataclass
class Inventory:
    """The objects in some files. A later object replaces an earlier one of the same name, as with `kubectl apply`."""

    kinds: set[str] = field(default_factory=set)
    nodes: dict[str, Node] = field(default_factory=dict)
    # The latest time at which a kubelet reported, in seconds since 1970 like the nodes' creation times.
    last_heartbeat: float = 0.0
    node_pools: dict[str, NodePool] = field(default_factory=dict)
    # By name, the capacity of each node that a NodePool launched.
    capacities: dict[str, dict[str, int]] = field(default_factory=dict)
    # Each namespace's labels.
    namespaces: dict[str, dict[str, str]] = field(default_factory=dict)
    # The creation time of each service account, by namespace and name.
    accounts: dict[tuple[str, str], float | None] = field(default_factory=dict)
    claims: dict[tuple[str, str], None] = field(default_factory=dict)
    classes: dict[str, PriorityClass] = field(default_factory=dict)
    quotas: dict[tuple[str, str], Quota] = field(default_factory=dict)
    defaults: Defaults = field(default_factory=Defaults)
    pods: dict[tuple[str, str], ImportedPod] = field(default_factory=dict)
    # These two are by kind, namespace and name. The second has what systems have read of their own objects.
    controllers: dict[tuple[str, str, str], Manifest] = field(default_factory=dict)
    objects: dict[tuple[str, str, str], object] = field(default_factory=dict)
    trace_pods: list[Submission] = field(default_factory=list)
    # These are kube-scheduler's. A system's own is among the `objects`.
    configurations: list[Manifest] = field(default_factory=list)
    # By the name of a program's configuration file, the ConfigMap that holds it, as namespace/name.
    config_maps: dict[str, str] = field(default_factory=dict)
    # What systems add to the cluster's entry in the scenario.
    contents: Json = field(default_factory=dict)
    # Systems refer to these labels of nodes, and to these nodes by name, so the scenario must keep them.
    needed_labels: set[str] = field(default_factory=set)
    needed_nodes: set[str] = field(default_factory=set)
    # For a history, systems follow their jobs here through all the files, by UID.
    followed: dict[str, object] = field(default_factory=dict)
    # These keys of `objects` are a replay's change. They hold even where the history's jobs contradict them.
    edited: set[tuple[str, str, str]] = field(default_factory=set)

    @property
    def has_nodes(self) -> bool:
        return bool(self.nodes or self.node_pools)

    @property
    def latest(self) -> float:
        """The latest time that its nodes and pods show."""
        times = (time for pod in self.pods.values() for time in (pod.created, pod.started, pod.ended) if time)
        return max(self.last_heartbeat, max(times, default=0.0))

    def all(self, wanted: type[T]) -> list[T]:
        """The `objects` of one class."""
        return [each for each in self.objects.values() if isinstance(each, wanted)]

    def copy(self) -> "Inventory":
        """An import changes what it is given, so each needs its own."""
        parts = {name: copy(part) for name, part in vars(self).items()}
        return replace(Inventory(**parts), defaults=deepcopy(self.defaults))

    def apply(self, manifests: "Inventory", notes: Notes) -> None:
        """Add what is neither a pod nor makes pods, as applying the workload's manifests to this cluster would."""
        self.namespaces |= manifests.namespaces
        self.accounts |= dict.fromkeys(manifests.accounts)
        self.claims |= manifests.claims
        self.classes |= manifests.classes
        self.quotas |= manifests.quotas
        self.config_maps |= manifests.config_maps
        self.defaults.update(manifests.defaults)
        self.objects |= {key: each for key, each in manifests.objects.items() if key[0] != "Node"}
        for node in (*manifests.nodes, *manifests.node_pools):
            notes.warn("nodes are read from --target and --source, not from --workload", node)

    def split(self, name: str, parts: int) -> dict[str, "Inventory"]:
        """Divide a cluster into several. Nodes are sorted by size and assigned in turn, so the parts are similar."""
        if parts > len(self.nodes) and not self.node_pools:
            raise InputError(f"--split: {name} has {len(self.nodes):,} nodes, too few for {parts:,} targets; lower it")
        nodes = sorted(self.nodes.values(), key=lambda node: sorted(quantities(node.allocatable).items()))
        inventories = [
            replace(
                self,
                nodes={node.name: node for node in nodes[part::parts]},
                node_pools={key: replace(pool, part=part, parts=parts) for key, pool in self.node_pools.items()},
                pods={},
                objects=dict(self.objects),
            )
            for part in range(parts)
        ]
        part_of_node = {node: each for each in inventories for node in each.nodes}
        for key, pod in self.pods.items():
            part_of_node.get(pod.node, inventories[0]).pods[key] = pod
        return {f"{name}-{part}": each for part, each in enumerate(inventories)}

    def running_pods(self, notes: Notes) -> list[ImportedPod]:
        """The pods that use resources on a node."""
        running = []
        for pod in self.pods.values():
            if pod.finished:
                notes.skipped["finished Pod"] += 1
            elif pod.placeholder:
                notes.warn(pod.placeholder, pod.name)
            elif not pod.node:
                notes.warn("a pod that waits for a node is left out; --workload would submit it", pod.name)
            elif pod.node not in self.nodes:
                notes.warn("a pod whose node is not in the dump is left out", pod.name)
            else:
                pod.shape.report(notes, f"Pod {pod.name}", bound=True)
                running.append(replace(pod, shape=pod.shape.bound()))
        return running
