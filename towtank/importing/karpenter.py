"""Turns a Karpenter NodePool into autoscaled node groups.

Karpenter picks an instance type for each node from a cloud's catalogue. An import has no catalogue, and a scenario's
node group has one size, so one is chosen for the pods that will run: that of the pool's own nodes, or else a guess
from its requirements.
"""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from towtank.clusters.kube.objects import Node, selectors
from towtank.files.documents import FieldPath
from towtank.importing.manifest import Manifest, Meta, Notes
from towtank.importing.names import Names
from towtank.importing.nodes import ARCH, GPU, INSTANCE_TYPE, OS, REGION, ZONE, shown, usable, with_kubelet_labels
from towtank.importing.shapes import SelectorUsage
from towtank.manifests.fields import Json, Section, present
from towtank.manifests.placement import Requirement, Taint
from towtank.manifests.values import Quantities, amounts, quantities
from towtank.scenario.cluster import NODE_POOL_LABEL
from towtank.scenario.values import MAX_NODES

_CAPACITY_TYPE = "karpenter.sh/capacity-type"
# Every node of a pool has these labels. This is the value where neither the pool nor a pod asks for another.
_DEFAULT_LABELS = {OS: "linux", ARCH: "amd64", _CAPACITY_TYPE: "on-demand"}
# These are added only if some pod uses the label.
_MADE_UP_TOPOLOGY = {REGION: "region-a", ZONE: "zone-a"}
# The labels by which the AWS and Azure providers describe a node's size. Memory is in MiB.
_SIZE_LABEL = re.compile(r".*/(?:instance|sku)-(cpu|memory|gpu-count)")
# The labels that follow from a node's instance type.
_TYPE_LABEL = re.compile(r".*/(instance|sku)-.*")
_USUAL_CPUS = (1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192)
_PREFERRED_CPUS, _MAX_WITHOUT_LIMITS, _MAX_GROUPS = 16, 1000, 32
_MIB = 2**20


class _NodeClaimSpec(Section):
    requirements: list[Json] = []
    taints: list[Taint] = []
    startup_taints: list[Json] = []
    kubelet: Json = {}


class _Template(Section):
    metadata: Meta = Meta()
    spec: _NodeClaimSpec = _NodeClaimSpec()


class _Disruption(Section):
    consolidate_after: str = Field(default="0s", pattern=r"^(([0-9]{1,9}[smh]){1,9}|Never)$")
    consolidation_policy: str = ""
    budgets: list[Json] = []


class _Spec(Section):
    template: _Template
    limits: Quantities = {}
    weight: int = 0
    # A pool with replicas is static.
    replicas: int | None = Field(default=None, ge=0, le=MAX_NODES)
    disruption: _Disruption = _Disruption()


@dataclass(frozen=True)
class _Size:
    allocatable: Mapping[str, int]
    # A pool's limits count all that a node has, including what its kubelet keeps back.
    capacity: Mapping[str, int]
    labels: Mapping[str, str]
    is_guess: bool = False

    def fits(self, requests: Mapping[str, int]) -> bool:
        return all(requests.get(name, 0) <= self.allocatable.get(name, 0) for name in ("cpu", "memory", GPU))


@dataclass(frozen=True)
class NodePool:
    name: str
    spec: _Spec
    requirements: tuple[selectors.Requirement, ...]
    api_version: str = ""
    # `--split` shares a pool out: this is part number `part` of `parts`.
    part: int = 0
    parts: int = 1
    # `sized` fills these in: the nodes that it has, and the size of a new one, if any size satisfies it.
    launched: Sequence[_Size] = ()
    size: _Size | None = None

    def record(self) -> Json:
        """What advice needs to patch it. A part that `--split` made has no limits of its own."""
        version = self.api_version if self.api_version != "karpenter.sh/v1" else ""
        replicas = {} if self.spec.replicas is None else {"replicas": self.spec.replicas}
        whole = present(limits=self.spec.limits) | replicas if self.parts == 1 else {}
        if self.size and self.size.is_guess:
            whole["guessedSize"] = quantities(self.size.allocatable)
        if self.parts == 1 and self.size and any(each.capacity != each.allocatable for each in self.launched):
            limited = [name for name in self.spec.limits if name != "nodes"]
            used = {name: sum(each.capacity.get(name, 0) for each in self.launched) for name in limited}
            one = {name: self.size.capacity.get(name, 0) for name in limited if not self.size.is_guess}
            whole |= present(used=quantities(used), nodeCapacity=quantities(one))
        return present(name=self.name, apiVersion=version) | whole

    def allows(self, key: str, value: str) -> bool:
        return all(each.matches({key: value}) for each in self.requirements if each.key == key)

    def listed(self, key: str) -> list[str]:
        """The values that the pool lists for a label with `In`, and that its other requirements allow."""
        named = (
            value for each in self.requirements if (each.key, each.operator) == (key, "In") for value in each.values
        )
        return [value for value in dict.fromkeys(named) if self.allows(key, value)]

    def key_like(self, ending: str) -> str:
        """The key of the requirement on "cpu", "memory" or "gpu-count", or an empty string."""
        keys = (each.key for each in self.requirements)
        return next((key for key in keys if (match := _SIZE_LABEL.fullmatch(key)) and match[1] == ending), "")


def read_node_pool(manifest: Manifest, notes: Notes) -> NodePool:
    spec, subject = manifest.read(_Spec, "spec"), str(manifest)
    template, path = spec.template, ["spec", "template", "spec"]
    notes.unknown_fields(manifest.document.data["spec"], _Spec.model_fields, "a NodePool", subject)
    unmodelled = {
        # The model's autoscaler never moves a pod, so it removes only the nodes that are empty.
        "disruption.consolidationPolicy": spec.disruption.consolidation_policy not in ("", "WhenEmpty"),
        "disruption.budgets": spec.disruption.budgets,
        "startupTaints": template.spec.startup_taints,
        "kubelet": template.spec.kubelet,
    }
    for name in filter(unmodelled.get, unmodelled):
        notes.unmodelled(f"a NodePool's {name}", subject)
    requirements = []
    for index, written in enumerate(template.spec.requirements):
        # Karpenter adds the inclusive operators Gte and Lte to those of Kubernetes.
        operator = str(written.get("operator"))
        shift = {"Gte": -1, "Lte": 1}.get(operator, 0)
        where: FieldPath = [*path, "requirements", index]
        each = manifest.check(Requirement, written | {"operator": operator[:2]} if shift else written, where)
        if each.operator in ("Gt", "Lt") and not re.fullmatch(r"-?[0-9]{1,18}", each.values[0]):
            raise manifest.error([*where, "values"], f"{operator} needs a whole number, not {each.values[0][:80]!r}")
        values = [str(int(each.values[0]) + shift)] if shift else each.values
        requirements.append(selectors.Requirement(each.key, each.operator, tuple(values)))
    return NodePool(manifest.name, spec, tuple(requirements), str(manifest.document.data.get("apiVersion") or ""))


def sized(
    pool: NodePool,
    nodes: Collection[Node],
    capacities: Mapping[str, Mapping[str, int]],
    usage: SelectorUsage,
    requests: Sequence[Mapping[str, int]],
) -> NodePool:
    """`nodes` are those that the cluster already has, and `requests` are those of the workload's pods."""
    launched = []
    for node in (each for each in nodes if each.labels.get(NODE_POOL_LABEL) == pool.name):
        allocatable = usable(node)
        capacity = allocatable | {name: each for name, each in capacities.get(node.name, {}).items() if each}
        launched.append(_Size(allocatable, capacity, node.labels))
    own = _own_sizes(pool, launched, usage)
    # No guess about an instance type can be better than a node of that type.
    known = [size.labels[INSTANCE_TYPE] for size in own if INSTANCE_TYPE in size.labels]
    guesses = sorted(
        (size for size in _guesses(pool, usage) if size.labels.get(INSTANCE_TYPE) not in known),
        key=lambda size: (abs(size.allocatable["cpu"] - 1000 * _PREFERRED_CPUS), size.allocatable.get(GPU, 0)),
    )
    sizes = [*own, *(size for size in guesses if _max_nodes(size, amounts(pool.spec.limits), []))]
    best = max(sizes, key=lambda size: sum(map(size.fits, requests)), default=None)
    return replace(pool, launched=launched, size=best)


def _own_sizes(pool: NodePool, launched: Sequence[_Size], usage: SelectorUsage) -> list[_Size]:
    """The sizes of its nodes that it would launch again, the most common first."""
    selected = _selected_types(pool, usage)
    # Where pods select a family, say, that a node is not of, they need other nodes.
    wanted = [
        (key, value)
        for key in (each.key for each in pool.requirements if _TYPE_LABEL.fullmatch(each.key))
        for value in usage.node_label_values.get(key, ())
        if pool.allows(key, value) and value not in selected
    ]
    sizes = []
    for node in launched:
        labels = {key: value for key, value in node.labels.items() if _TYPE_LABEL.fullmatch(key)}
        is_allowed = all(itertools.starmap(pool.allows, labels.items()))
        is_wanted = all(labels.get(key, value) == value for key, value in wanted)
        is_selected = not selected or labels.get(INSTANCE_TYPE) in selected
        if is_allowed and is_wanted and is_selected and node.allocatable.get("cpu"):
            sizes.append(replace(node, labels=labels))

    def kind(size: _Size) -> object:
        return size.labels.get(INSTANCE_TYPE), size.allocatable["cpu"], size.allocatable.get(GPU)

    counts = Counter(map(kind, sizes))
    return sorted(sizes, key=lambda size: -counts[kind(size)])


def node_groups(pools: Collection[NodePool], usage: SelectorUsage, names: Names, notes: Notes) -> Iterator[Json]:
    """The pools are `sized`."""
    # The autoscaler uses the first NodePool that suits a pod, as Karpenter prefers the pool with the highest weight.
    for pool in sorted(pools, key=lambda pool: -pool.spec.weight):
        existing, limits = [node.capacity for node in pool.launched], amounts(pool.spec.limits)
        if not (size := pool.size):
            notes.warn("no node size satisfies a NodePool's requirements and limits, so it is left out", pool.name)
            continue
        static = pool.spec.replicas
        total = _max_nodes(size, limits, []) if static is None else static
        # The nodes that the pool already has count against its limits.
        used = total - _max_nodes(size, limits, existing) if static is None else len(existing)
        count = max(0, _share(total, pool.part, pool.parts) - used)
        if not count:
            notes.warn("a NodePool has reached its limits or replicas, so it adds no node", pool.name)
            if static is not None:
                continue
        # A pool at its limits still gets a group, since higher limits may be what its cluster needs.
        label_sets = _label_sets(pool, size, usage)[: count or 1]
        allocatable = shown(size.allocatable)
        described = ", ".join(f"{name} {amount}" for name, amount in allocatable.items())
        subject = f"{pool.name}: up to {count:,} with {described}"
        if size.is_guess:
            notes.warn(
                "a NodePool's nodes are given one guessed size; correct it in the scenario if it is wrong", subject
            )
        elif pool.listed(INSTANCE_TYPE) != [size.labels.get(INSTANCE_TYPE)]:
            notes.warn("a NodePool's new nodes are all like one that it has, though it may pick other sizes", subject)
        if len(label_sets) > 1:
            notes.warn("a NodePool's limit is divided evenly among the label values that pods select", pool.name)
        for index, labels in enumerate(label_sets):
            share = _share(count, index, len(label_sets))
            name = pool.name if len(label_sets) == 1 else f"{pool.name}-{'-'.join(_differences(labels, label_sets))}"
            group: Json = {"name": names.take(name, share), "allocatable": allocatable, "labels": labels}
            if taints := pool.spec.template.spec.taints:
                group["taints"] = [taint.model_dump(exclude_defaults=True) for taint in taints]
            autoscale = {"min": 0, "max": share, "consolidateAfter": pool.spec.disruption.consolidate_after.lower()}
            yield group | ({"autoscale": autoscale} if static is None else {"count": share})


def _share(total: int, part: int, parts: int) -> int:
    return len(range(part, total, parts))


def _differences(labels: Mapping[str, str], label_sets: Sequence[Mapping[str, str]]) -> list[str]:
    differing = (value for key, value in labels.items() if any(other.get(key) != value for other in label_sets))
    return list(dict.fromkeys(differing))


def _max_nodes(size: _Size, limits: Mapping[str, int], existing: Sequence[Mapping[str, int]]) -> int:
    """How many more nodes of this size fit within the pool's limits."""
    counts = [
        (limits[name] - sum({"nodes": 1, **node}.get(name, 0) for node in existing)) // amount
        for name, amount in {"nodes": 1, **size.capacity}.items()
        if name in limits and amount
    ]
    return max(0, min(min(counts, default=_MAX_WITHOUT_LIMITS), MAX_NODES - len(existing)))


def _selected_types(pool: NodePool, usage: SelectorUsage) -> list[str]:
    return [name for name in pool.listed(INSTANCE_TYPE) if name in usage.node_label_values.get(INSTANCE_TYPE, ())]


def _guesses(pool: NodePool, usage: SelectorUsage) -> Iterator[_Size]:
    """The node sizes that the pool allows. For each number of CPUs, the most usual amount of memory comes first."""
    cpu_key, memory_key, gpu_key = map(pool.key_like, ("cpu", "memory", "gpu-count"))
    gpu_counts = _numbers(pool, gpu_key, (1, 2, 4, 8)) if _has_gpus(pool) else [0]
    size_names = [
        name for each in pool.requirements if each.key.endswith("/instance-size") for name in pool.listed(each.key)
    ]
    usual = [known[0] for name in size_names if (known := _aws_size(f"m.{name}"))] or _USUAL_CPUS
    for instance_type in _selected_types(pool, usage) or pool.listed(INSTANCE_TYPE) or [""]:
        known = _aws_size(instance_type)
        for cpus in [known[0]] if known else _numbers(pool, cpu_key, usual):
            per_cpu = [known[1]] if known else [4, 8, 2]
            for mebibytes in _numbers(pool, memory_key, [cpus * gib * 1024 for gib in per_cpu]):
                for gpus in gpu_counts:
                    has = {"cpu": cpus * 1000, "memory": mebibytes * _MIB} | ({GPU: gpus} if gpus else {})
                    said = {cpu_key: cpus, memory_key: mebibytes, gpu_key: gpus, INSTANCE_TYPE: instance_type}
                    labels = {key: str(value) for key, value in said.items() if key and value}
                    yield _Size(has, has, labels, is_guess=True)


def _numbers(pool: NodePool, key: str, usual: Sequence[int]) -> list[int]:
    """The usual numbers that the pool allows for a label, and then any others that it lists."""
    listed = [int(value) for value in pool.listed(key) if value.isdecimal() and int(value)]
    allowed = [number for number in usual if pool.allows(key, str(number))]
    return list(dict.fromkeys([*allowed, *listed]))


def _has_gpus(pool: NodePool) -> bool:
    """A pool has GPUs if it limits, taints or requires them, or lists only AWS's GPU families, g and p."""
    if amounts(pool.spec.limits).get(GPU) or any(taint.key == GPU for taint in pool.spec.template.spec.taints):
        return True
    for key in {each.key for each in pool.requirements}:
        if "-gpu-" in key and "0" not in pool.listed(key) and _is_required(pool, key):
            return True
        names_types = key.endswith(("/instance-type", "/instance-family", "/instance-category")) and pool.listed(key)
        if names_types and all(re.match(r"[gp](\d|$)", value) for value in pool.listed(key)):
            return True
    return False


def _is_required(pool: NodePool, key: str) -> bool:
    return any(each.key == key and each.operator in ("In", "Exists", "Gt") for each in pool.requirements)


def _aws_size(instance_type: str) -> tuple[int, int] | None:
    """The CPUs, and the usual GiB for each CPU, that a name like m5.4xlarge implies."""
    if not (match := re.fullmatch(r"([a-z])[\w-]*\.(large|([1-9]\d{0,2})?xlarge)", instance_type)):
        return None
    return 2 if match[2] == "large" else 4 * int(match[3] or 1), {"c": 2, "r": 8}.get(match[1], 4)


def _label_sets(pool: NodePool, size: _Size, usage: SelectorUsage) -> list[dict[str, str]]:
    """One set of labels for each combination of the allowed values that pods select. Usually there is only one."""
    fixed = {NODE_POOL_LABEL: pool.name} | pool.spec.template.metadata.labels | dict(size.labels)
    defaults = _DEFAULT_LABELS | {key: value for key, value in _MADE_UP_TOPOLOGY.items() if key in usage.node_labels}
    choices = {}
    for key in dict.fromkeys([*defaults, *(each.key for each in pool.requirements)]):
        selected = [value for value in usage.node_label_values.get(key, ()) if pool.allows(key, value)]
        default = [defaults[key]] if key in defaults and pool.allows(key, defaults[key]) else []
        if key not in fixed and (values := selected or default or pool.listed(key)[:1]):
            choices[key] = values
    combinations = itertools.islice(itertools.product(*choices.values()), _MAX_GROUPS)
    return [with_kubelet_labels(dict(zip(choices, values, strict=True)) | fixed) for values in combinations]
