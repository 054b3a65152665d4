"""Gives clusters the namespaces, accounts, claims and priority classes that pods need, or warns that one is missing."""

from collections.abc import Collection, Iterable

from towtank.importing.inventory import Inventory
from towtank.importing.shapes import PodShape
from towtank.scenario.cluster import PriorityClass


def define_classes(shapes: Iterable[PodShape], source: Inventory, clusters: Collection[Inventory]) -> None:
    """Add the priority classes that pods use to the source, which would have refused the pods without them."""
    for shape in shapes:
        name = shape.spec.get("priorityClassName", "system-")
        if name.startswith("system-") or name in source.classes:
            continue
        known = next((inventory.classes[name] for inventory in clusters if name in inventory.classes), None)
        if known is None and "priority" not in shape.spec:
            source.notes.warn("no file has this PriorityClass, so its value is assumed to be 0", name)
        defined = known or PriorityClass.model_construct(name=name, value=shape.spec.get("priority", 0))
        source.classes[name] = defined.model_copy(update={"global_default": False})


def add_prerequisites(
    shape: PodShape, name: str, inventory: Inventory, listed: Collection[str], source: Inventory
) -> None:
    """Add what the pod refers to, unless its kind is `listed`: then the dump shows that the cluster really lacks it."""
    namespace, priority = shape.namespace, shape.spec.get("priorityClassName", "system-")

    def must_add(kind: str, what: str, exists: bool) -> bool:
        if not exists and kind in listed:
            inventory.notes.warn(f"a cluster lacks a {kind} that pods need, and will refuse them", f"{what} in {name}")
        elif not exists and inventory is not source:
            inventory.notes.warn(
                f"a target that was not dumped in full is assumed to have the {kind} that pods need", what
            )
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
