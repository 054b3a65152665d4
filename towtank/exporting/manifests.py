"""The model's objects as manifests that a real API server accepts."""

from collections.abc import Iterable, Iterator

import yaml
from msgspec.structs import replace

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Namespace, Node, Object, Pod, PodStatus, PodTemplate, PriorityClass
from towtank.clusters.systems.admiralty import keys
from towtank.kubeapi.kinds import RESOURCES
from towtank.kubeapi.status import Json

# KWOK keeps a node with this annotation ready, and starts the pods on it.
_KWOK = {"kwok.x-k8s.io/node": "fake"}


def as_text(manifests: Iterable[Json]) -> str:
    return str(yaml.safe_dump_all(manifests, sort_keys=False, allow_unicode=True))


def manifest_of(thing: Object) -> Json | None:
    """None for a kind that has no real counterpart to apply."""
    if (resource := RESOURCES.get(type(thing).__name__)) is None:
        return None
    if isinstance(thing, Pod) and thing.spec.priority and not thing.spec.priority_class:
        thing = replace(thing, spec=replace(thing.spec, priority_class=_class_name(thing.spec.priority)))
    own = {key: value for key, value in thing.annotations.items() if not key.startswith("towtank/")}
    manifest = resource.manifest(replace(thing, uid="", annotations=own | (_KWOK if isinstance(thing, Node) else {})))
    status = manifest.pop("status", {})
    if isinstance(thing, Node):
        manifest["status"] = {key: status[key] for key in ("capacity", "allocatable") if key in status}
    elif isinstance(thing, Pod):
        _make_runnable(manifest["spec"], thing.spec.run_for)
    elif resource.kind == "PersistentVolumeClaim":
        manifest["spec"] = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {key: value for key, value in manifest.items() if value != {}}


def _make_runnable(spec: Json, run_for: float | None) -> None:
    # Admission fills these in, and refuses a pod that states them otherwise.
    for key in ("priority", "preemptionPolicy"):
        spec.pop(key, None)
    [container] = spec["containers"]
    container |= {"image": "busybox", "command": ["sleep", "infinity" if run_for is None else f"{run_for:g}"]}
    resources = container["resources"]
    # An extended resource, such as a GPU, needs a limit equal to its request.
    if extended := {name: amount for name, amount in resources.get("requests", {}).items() if "/" in name}:
        resources["limits"] = resources.get("limits", {}) | extended


def _class_name(priority: int) -> str:
    return f"priority-{priority}".replace("--", "-minus-")


def target_manifest(link: Link) -> Json:
    metadata = {"name": link.target, **({"namespace": link.namespace} if link.namespace else {})}
    secret = {"name": link.target, **({} if link.namespace else {"namespace": "admiralty"})}
    return {
        "apiVersion": "multicluster.admiralty.io/v1alpha1",
        "kind": "Target" if link.namespace else "ClusterTarget",
        "metadata": metadata,
        "spec": {"self": True} if link.is_self else {"kubeconfigSecret": secret},
    }


def first_objects(cluster: ClusterSpec, templates: list[PodTemplate]) -> Iterator[Object]:
    """What the cluster holds at time zero, in an order in which it can be applied. `templates` are of all pods."""
    opted_in = {each.namespace for each in templates if keys.ELECT in each.annotations and cluster.is_source}
    residents = [thing for thing in cluster.objects if isinstance(thing, Pod)]
    specs = [each.spec for each in templates] + [each.spec for each in residents]
    for priority in sorted({spec.priority for spec in specs if spec.priority and not spec.priority_class}):
        yield PriorityClass(name=_class_name(priority), value=priority)
    for thing in sorted(cluster.objects, key=lambda thing: not isinstance(thing, Namespace)):
        if isinstance(thing, Namespace):
            yield replace(thing, labels={"multicluster-scheduler": "enabled"} if thing.name in opted_in else {})
        elif not isinstance(thing, Pod):
            yield thing
    yield from (replace(pod, status=PodStatus()) for pod in residents)
