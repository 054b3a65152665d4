"""A cluster's entry in a scenario, and which of the clusters the source can send work to."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from towtank.clusters.kube.objects import Node
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.errors import InputError
from towtank.importing import karpenter
from towtank.importing.inventory import ImportedPod, Inventory
from towtank.importing.names import Names
from towtank.importing.nodes import NodeGrouper
from towtank.importing.shapes import PodShape, SelectorUsage
from towtank.importing.system import Fleet, systems
from towtank.manifests.fields import Json, present
from towtank.manifests.pods import SYSTEM_CLASSES
from towtank.manifests.values import LONGEST, format_duration
from towtank.scenario.cluster import PriorityClass, Quota

_MAX_IDENTICAL_PODS = 1000
_BUILT_IN = SYSTEM_CLASSES.values()


class TargetMap:
    """Matches the source's targets with the clusters that were given as `--target`."""

    def __init__(self, fleet: Fleet) -> None:
        source, notes, known, given = fleet.request.source_name, fleet.notes, fleet.known, fleet.given
        namespaces = list(dict.fromkeys(entry.shape.namespace for entry in fleet.submissions if not entry.cluster))
        # The namespaces that each cluster serves; "" stands for all.
        self.served: dict[str, list[str]] = defaultdict(list)
        # The cluster behind each Target's name.
        self.clusters: dict[str, str] = {}
        # By cluster and namespace, the names of the objects that stand for it.
        self._objects: dict[tuple[str, str], list[str]] = defaultdict(list)
        for target in known:
            if target.is_self and target.name in given:
                raise InputError(f"--target {target.name}: that Target is the source itself; leave this --target out")
            clusters = [source] if target.is_self else given.get(target.name) or given.get(target.alias, [])
            if not clusters:
                notes.warn("a Target is left out unless a --target has its name", target.name)
            for cluster in clusters:
                self.served[cluster].append(target.namespace)
                self.clusters[target.name] = cluster
                self._objects[cluster, target.namespace].append(target.name)
        for cluster in (cluster for clusters in given.values() for cluster in clusters if cluster not in self.served):
            if known:
                notes.warn("the source has no Target of this name, so one is added", cluster)
            self.served[cluster] = list(namespaces) or ["default"]
            self.clusters.setdefault(cluster, cluster)
        for namespace in namespaces:
            if not self.serving(namespace):
                notes.warn("no Target serves this namespace, so its pods will wait", namespace)

    def serving(self, namespace: str) -> list[str]:
        return [cluster for cluster, served in self.served.items() if namespace in served or "" in served]

    def references(self) -> list[Json | str]:
        """The value of the source's `targets` in the scenario."""
        references: list[Json | str] = []
        for cluster, served in self.served.items():
            by_names: dict[tuple[str, ...], list[str]] = defaultdict(list)
            for namespace in sorted(dict.fromkeys(served), key=bool):
                names = tuple(dict.fromkeys(self._objects[cluster, namespace]))
                by_names[() if names == (cluster,) else names].append(namespace)
            for names, namespaces in by_names.items():
                named = present(objectNames=list(names))
                if "" in namespaces:
                    references.append({"cluster": cluster, "kind": "ClusterTarget", **named})
                    namespaces.remove("")
                if namespaces == ["default"] and not named:
                    references.append(cluster)
                elif namespaces:
                    references.append({"cluster": cluster, "namespaces": namespaces, **named})
        return references


def add_prerequisites(fleet: Fleet, target_map: TargetMap) -> None:
    """Give clusters the namespaces, accounts, claims and priority classes that pods need, or warn that one is gone."""
    source, *targets = fleet.clusters.values()
    # If one target's dump lists a kind, the others were probably dumped with it too, and really have none.
    dumped = {kind for inventory in targets for kind in inventory.kinds}
    by_needs: dict[object, tuple[str, PodShape]] = {}
    for cluster, shape in ((entry.cluster, shape) for entry in fleet.submissions for shape in entry.shapes):
        needs = (cluster, shape.namespace, shape.account, shape.spec.get("priorityClassName"), *shape.claims)
        by_needs.setdefault(needs, (cluster, shape))
    for _, shape in by_needs.values():
        _define_class(fleet, shape)
    for cluster, shape in by_needs.values():
        for name in [cluster] if cluster else target_map.serving(shape.namespace):
            inventory = fleet.clusters[name]
            fully_dumped = inventory is not source and inventory.kinds - {"Node", "NodePool", "Pod"}
            _add_needs(fleet, shape, name, dumped if fully_dumped else ())


def _define_class(fleet: Fleet, shape: PodShape) -> None:
    """Add the pod's priority class to the source, which would have refused the pod without it."""
    name = shape.spec.get("priorityClassName", "system-")
    if name.startswith("system-") or name in fleet.source.classes:
        return
    known = next((each.classes[name] for each in fleet.clusters.values() if name in each.classes), None)
    if known is None and "priority" not in shape.spec:
        fleet.notes.warn("no file has this PriorityClass, so its value is assumed to be 0", name)
    defined = known or PriorityClass.model_construct(name=name, value=shape.spec.get("priority", 0))
    fleet.source.classes[name] = defined.model_copy(update={"global_default": False})


def _add_needs(fleet: Fleet, shape: PodShape, name: str, listed: Collection[str]) -> None:
    """Add what the pod refers to, unless its kind is `listed`: then the dump shows that the cluster really lacks it."""
    inventory, source, notes = fleet.clusters[name], fleet.source, fleet.notes
    namespace, priority = shape.namespace, shape.spec.get("priorityClassName", "system-")

    def must_add(kind: str, what: str, exists: bool) -> bool:
        if not exists and kind in listed:
            notes.warn(f"a cluster lacks a {kind} that pods need, and will refuse them", f"{what} in {name}")
        elif not exists and inventory is not source:
            notes.warn(f"a target that was not dumped in full is assumed to have the {kind} that pods need", what)
        return not exists and kind not in listed

    has_namespace = namespace == "default" or namespace in inventory.namespaces
    if must_add("Namespace", namespace, has_namespace):
        inventory.namespaces[namespace] = {}
    elif not has_namespace:
        return
    account = (namespace, shape.account)
    if must_add("ServiceAccount", "/".join(account), shape.account == "default" or account in inventory.accounts):
        inventory.accounts[account] = None
    for claim in ((namespace, claim) for claim in shape.claims):
        if must_add("PersistentVolumeClaim", "/".join(claim), claim in inventory.claims):
            inventory.claims[claim] = None
    if must_add("PriorityClass", priority, priority.startswith("system-") or priority in inventory.classes):
        inventory.classes[priority] = source.classes[priority]


class ClusterWriter:
    """Writes the clusters' entries. What is worth keeping of each depends on the pods of the whole fleet."""

    def __init__(self, fleet: Fleet, start: float | None) -> None:
        """Nodes and accounts that were created after an incident's `start` are added by `events`."""
        self._fleet, self._start = fleet, start
        self.events: list[Json] = []
        self._running = {name: inventory.running_pods(fleet.notes) for name, inventory in fleet.clusters.items()}
        self._shapes = [shape for entry in fleet.submissions for shape in entry.shapes]
        running = (pod.shape for pods in self._running.values() for pod in pods)
        self._usage = SelectorUsage([*self._shapes, *running], fleet.notes)
        for inventory in fleet.clusters.values():
            self._usage.node_labels |= inventory.needed_labels
            self._usage.nodes |= inventory.needed_nodes
        self._namespaces = {shape.namespace for shape in self._shapes}
        self._label_prefixes = [system.label_prefix for system in systems().values() if system.label_prefix]
        self._namespaces_that_count_limits = {
            quota.namespace
            for inventory in fleet.clusters.values()
            for quota in inventory.quotas.values()
            if any(name.startswith("limits.") for name in quota.hard)
        }

    def entries(self) -> dict[str, Json]:
        entries = {name: self._entry(name, inventory) for name, inventory in self._fleet.clusters.items()}
        groups = [group for entry in entries.values() for group in entry.get("nodes", ())]
        self._check_selectors(groups + [group for event in self.events for group in event.get("addNodes", ())])
        return entries

    def pod_fields(self, shape: PodShape, labels: Collection[str] = ()) -> Json:
        """The pod keeps these `labels`, and those that a selector would find on it or on a system's copy of it."""

        def keeps(key: str) -> bool:
            names = [key, *(prefix + key.rpartition("/")[2] for prefix in self._label_prefixes)]
            return key in labels or not self._usage.pod_labels.isdisjoint(names)

        return shape.fields(keeps, limits=shape.namespace in self._namespaces_that_count_limits)

    @cached_property
    def _distinct_requests(self) -> list[dict[str, int]]:
        return [
            dict(each) for each in dict.fromkeys(tuple(shape.resources().requests.items()) for shape in self._shapes)
        ]

    def _delay(self, created: float | None) -> float:
        return 0.0 if self._start is None or created is None else max(0.0, created - self._start)

    def _entry(self, name: str, inventory: Inventory) -> Json:
        def wanted(namespace: str) -> bool:
            return namespace in self._namespaces or not namespace.startswith("kube-")

        later: dict[float, list[str]] = defaultdict(list)
        for (namespace, account), created in inventory.accounts.items():
            if account != "default" and wanted(namespace):
                later[self._delay(created)].append(_qualified(namespace, account))
        accounts = later.pop(0.0, [])
        self.events += [{"at": at, "cluster": name, "create": {"serviceAccounts": made}} for at, made in later.items()]
        # An account shows that its namespace is there.
        namespaces = dict.fromkeys([*inventory.namespaces, *(namespace for namespace, _ in inventory.accounts)])
        written = inventory.contents.get("manifests", ())
        listed = {"default", *(each["metadata"]["name"] for each in written if each["kind"] == "Namespace")}
        entry: Json = {
            "name": name,
            "namespaces": [each for each in namespaces if each not in listed and wanted(each)],
            "serviceAccounts": accounts,
            "volumeClaims": [_qualified(*claim) for claim in inventory.claims if claim[0] in self._namespaces],
            "priorityClasses": [_name_first(each) for key, each in inventory.classes.items() if key not in _BUILT_IN],
            "quotas": [_name_first(quota) for quota in inventory.quotas.values()],
        }
        entry = present(**entry) | inventory.contents
        nodes = inventory.nodes.values()
        pools = [
            karpenter.sized(pool, nodes, inventory.capacities, self._usage, self._distinct_requests)
            for pool in inventory.node_pools.values()
        ]
        if groups := self._node_groups(name, inventory, pools):
            entry["nodes"] = groups
        # What `--scheduler` gave is taken to be in each cluster that has not shown its own.
        config_maps = self._fleet.shared.config_maps | inventory.config_maps
        return entry | present(nodePools=[pool.record() for pool in pools], configMaps=config_maps)

    def _node_groups(self, cluster: str, inventory: Inventory, pools: list[karpenter.NodePool]) -> list[Json]:
        nodes, notes, running = list(inventory.nodes.values()), self._fleet.notes, self._by_node(self._running[cluster])
        grouper = NodeGrouper(nodes, self._usage, notes)
        by_creation: dict[float, list[Node]] = defaultdict(list)
        for node in nodes:
            by_creation[self._delay(node.created)].append(node)
        groups = grouper.groups(by_creation.pop(0.0, []), running)
        for at, added in by_creation.items():
            self.events.append({"at": at, "cluster": cluster, "addNodes": grouper.groups(added, running)})
        return [*groups, *karpenter.node_groups(pools, self._usage, grouper.names, notes)]

    def _by_node(self, running: Iterable[ImportedPod]) -> dict[str, list[Json]]:
        """Identical pods get the same name on every node, so that their nodes can be merged into a group."""
        names = Names()
        entries: dict[str, Json] = {}
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for pod in running:
            fields = self._time_left(pod) | self.pod_fields(pod.shape)
            if (key := json.dumps(fields, sort_keys=True)) not in entries:
                entries[key] = {"name": names.take(_workload_name(pod)[:40]), **fields}
            counts[pod.node][key] += 1
        for node, here in counts.items():
            if max(here.values()) > _MAX_IDENTICAL_PODS:
                raise InputError(f"more than {_MAX_IDENTICAL_PODS:,} identical pods run on {node}, which is the limit")
        return {
            node: [
                entries[key] if count == 1 else {"name": entries[key]["name"], "count": count, **entries[key]}
                for key, count in sorted(here.items(), key=lambda entry: entries[entry[0]]["name"])
            ]
            for node, here in counts.items()
        }

    def _time_left(self, pod: ImportedPod) -> Json:
        """An incident ends with its dumps, so the pods that run in those outlast it."""
        fleet, shape = self._fleet, pod.shape
        if self._start is not None or not (shape.finishes or shape.deadline):
            return {}
        left = fleet.request.default_run_time if shape.finishes else LONGEST
        if shape.finishes:
            fleet.notes.warn(f"a running pod that finishes has {format_duration(left)} left; see --run-for", pod.name)
        if shape.deadline:
            left = min(left, max(0.0, shape.deadline - (fleet.now - (pod.started or fleet.now))))
        return {"runFor": format_duration(round(left, 3))}

    def _check_selectors(self, groups: Iterable[Json]) -> None:
        """Warn about node selectors that none of the scenario's node `groups` satisfies."""
        labels = {pair for group in groups for pair in group.get("labels", {}).items()}
        for shape in (shape for shape in self._shapes if not shape.spec_selects_clusters):
            for key, value in shape.spec.get("nodeSelector", {}).items():
                if (key, value) not in labels and key != HOSTNAME:
                    self._fleet.notes.warn("no node has a label that pods select, so they will wait", f"{key}={value}")


def _workload_name(pod: ImportedPod) -> str:
    owner = next((owner for owner in pod.owners if owner.kind != "Node"), None)
    if owner is None:
        return pod.name.removesuffix(f"-{pod.node}")
    return re.sub(r"-[a-z0-9]{8,10}$", "", owner.name) if owner.kind == "ReplicaSet" else owner.name


def _name_first(entry: PriorityClass | Quota) -> Json:
    fields = entry.model_dump(by_alias=True, exclude_defaults=True)
    return {key: fields[key] for key in ("name", "namespace") if key in fields} | fields


def _qualified(namespace: str, name: str) -> str:
    return name if namespace == "default" else f"{namespace}/{name}"
