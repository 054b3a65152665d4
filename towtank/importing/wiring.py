"""Joins the source to its targets, and sees to it that each has what the workload needs, or says that it has not."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from towtank.errors import InputError
from towtank.importing.inventory import Inventory, TargetObject
from towtank.importing.kubernetes import Raw
from towtank.importing.shapes import PodShape
from towtank.scenario.cluster import PriorityClass


def known_targets(source: Inventory) -> list[TargetObject]:
    """A dump without Targets still has their virtual nodes."""
    return list((source.targets or source.virtual_nodes).values())


class TargetMap:
    def __init__(self, name: str, source: Inventory, given: Mapping[str, list[str]], namespaces: Sequence[str]) -> None:
        """`given` has the clusters that each `--target` became, and `namespaces` are those of the elected pods."""
        # The namespaces that each cluster serves; "" stands for all.
        self.served: dict[str, list[str]] = defaultdict(list)
        # The cluster behind each Target's name.
        self.clusters: dict[str, str] = {}
        known, notes = known_targets(source), source.notes
        for target in known:
            if target.is_self and target.name in given:
                raise InputError(f"--target {target.name}: that Target is the source itself; leave this --target out")
            clusters = [name] if target.is_self else given.get(target.name) or given.get(target.secret, [])
            if not clusters:
                notes.warn("a Target is left out unless a --target has its name", target.name)
            for cluster in clusters:
                self.served[cluster].append(target.namespace)
                self.clusters[target.name] = cluster
        for cluster in (cluster for clusters in given.values() for cluster in clusters if cluster not in self.served):
            if known:
                notes.warn("the source has no Target of this name, so it is given one", cluster)
            self.served[cluster] = list(namespaces) or ["default"]
            self.clusters.setdefault(cluster, cluster)
        for namespace in namespaces:
            if not self.serving(namespace):
                notes.warn("no Target serves this namespace, so its pods will wait", namespace)
            labels = source.namespaces.get(namespace)
            if labels is not None and labels.get("multicluster-scheduler") != "enabled":
                notes.warn(
                    "Admiralty passes over a namespace without the label multicluster-scheduler=enabled; "
                    "here it is taken to have it",
                    namespace,
                )

    def serving(self, namespace: str) -> list[str]:
        return [cluster for cluster, served in self.served.items() if namespace in served or "" in served]

    def references(self) -> list[Raw | str]:
        """A source's `targets`."""
        references: list[Raw | str] = []
        for cluster, served in self.served.items():
            if "" in served:
                references.append({"cluster": cluster, "kind": "ClusterTarget"})
            if namespaces := list(dict.fromkeys(filter(None, served))):
                references.append(
                    cluster if namespaces == ["default"] else {"cluster": cluster, "namespaces": namespaces}
                )
        return references


def define_classes(shapes: Iterable[PodShape], source: Inventory, clusters: Collection[Inventory]) -> None:
    """The source accepted its pods, so it has their priority classes."""
    for shape in shapes:
        name = shape.spec.get("priorityClassName", "system-")
        if name.startswith("system-") or name in source.classes:
            continue
        known = next((inventory.classes[name] for inventory in clusters if name in inventory.classes), None)
        if known is None and "priority" not in shape.spec:
            source.notes.warn("no file has this PriorityClass, so its value is taken to be 0", name)
        defined = known or PriorityClass.model_construct(name=name, value=shape.spec.get("priority", 0))
        source.classes[name] = defined.model_copy(update={"global_default": False})


def add_prerequisites(
    shape: PodShape, name: str, inventory: Inventory, listed: Collection[str], source: Inventory
) -> None:
    """Of a kind that is `listed`, a cluster has only what its dump shows. It is taken to have all else."""
    namespace, priority = shape.namespace, shape.spec.get("priorityClassName", "system-")

    def is_given(kind: str, thing: str, there: bool) -> bool:
        if not there and kind in listed:
            inventory.notes.warn(f"a cluster lacks a {kind} that pods need, and will refuse them", f"{thing} in {name}")
        elif not there and inventory is not source:
            inventory.notes.warn(f"the files list no {kind}, so clusters are taken to have those that pods need", thing)
        return not there and kind not in listed

    there = namespace == "default" or namespace in inventory.namespaces
    if is_given("Namespace", namespace, there):
        inventory.namespaces[namespace] = {}
    elif not there:
        return
    account = (namespace, shape.account)
    if is_given("ServiceAccount", "/".join(account), shape.account == "default" or account in inventory.accounts):
        inventory.accounts[account] = None
    for claim in ((namespace, claim) for claim in shape.claims):
        if is_given("PersistentVolumeClaim", "/".join(claim), claim in inventory.claims):
            inventory.claims[claim] = None
    if is_given("PriorityClass", priority, priority.startswith("system-") or priority in inventory.classes):
        inventory.classes[priority] = source.classes[priority]
