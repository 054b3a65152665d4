"""The roles of each kind of job whose pods belong together: their names, their sizes and their templates.

The roles, and their order, are those for which a queue reserves quota. Templates are still as their author wrote them.
"""

import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from towtank.files.documents import FieldPath
from towtank.importing.argo_spec import patched
from towtank.importing.job_sets import JobSize, Library, Role, job_set, train_job
from towtank.importing.manifest import Count, Manifest, Meta, Notes
from towtank.importing.shapes import Gap
from towtank.manifests.fields import Json, Section, dig, each_of, present
from towtank.manifests.values import amounts, quantities

# By API group, the kinds of job.
GROUPS = {
    "batch": "Job",
    "jobset.x-k8s.io": "JobSet",
    "kubeflow.org": "PyTorchJob TFJob XGBoostJob PaddleJob JAXJob MPIJob",
    "trainer.kubeflow.org": "TrainJob",
    "ray.io": "RayCluster RayJob RayService",
    "leaderworkerset.x-k8s.io": "LeaderWorkerSet",
    "sparkoperator.k8s.io": "SparkApplication",
    "workload.codeflare.dev": "AppWrapper",
}
# By kind, the field that holds its roles, and their order.
KUBEFLOW = {
    "PyTorchJob": ("pytorchReplicaSpecs", "Master Worker"),
    "TFJob": ("tfReplicaSpecs", "Chief Master PS Worker Evaluator"),
    "XGBoostJob": ("xgbReplicaSpecs", "Master Worker"),
    "PaddleJob": ("paddleReplicaSpecs", "Master Worker"),
    "JAXJob": ("jaxReplicaSpecs", "Worker"),
    "MPIJob": ("mpiReplicaSpecs", "Launcher Worker"),
}
# A job of these kinds runs until it is deleted. One of the second sort ends, whatever its pods' restart policy.
SERVING = ("Deployment", "StatefulSet", "LeaderWorkerSet", "RayCluster", "RayService")
ENDING = ("Job", "JobSet", "TrainJob", "RayJob", "SparkApplication", *KUBEFLOW)

_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
_ENDED = ("Complete", "Completed", "Succeeded", "Failed", "COMPLETED", "FAILED")
_RAY_CLUSTERS = {"RayCluster": (), "RayJob": ("rayClusterSpec",), "RayService": ("rayClusterConfig",)}
# KubeRay gives these to the containers that it adds by itself.
_SUBMITTER = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
_RAY_AUTOSCALER = {"limits": {"cpu": "500m", "memory": "512Mi"}}
_REDIS_CLEANUP = {"cpu": "200m", "memory": "256Mi"}


class _Replicas(Section):
    replicas: Count = 1
    template: Json


def _kubeflow_job(manifest: Manifest, library: Library, notes: Notes) -> Iterator[Role]:
    key, order = KUBEFLOW[manifest.kind]
    if not isinstance(written := dig(manifest.document.data, "spec", key), dict):
        raise manifest.error(["spec", key], "is missing; add the roles and their templates")
    # The operators take a role's name in any letter case.
    names = {name.lower(): name for name in written}
    for name in (names[name] for name in names if name not in order.lower().split()):
        raise manifest.error(["spec", key, name], f"is no role of a {manifest.kind}; it has {', '.join(order.split())}")
    for name in filter(names.__contains__, order.lower().split()):
        role = manifest.read(_Replicas, "spec", key, names[name])
        yield Role(name, role.replicas, role.template, ["spec", key, names[name], "template"])


class _RayGroup(Section):
    group_name: str = "workers"
    replicas: Count | None = None
    min_replicas: Count = 0
    max_replicas: int = 2**31
    num_of_hosts: Count = 1
    template: Json

    @property
    def size(self) -> int:
        return max(min(self.replicas or 0, self.max_replicas), self.min_replicas)


class _RayCluster(Section):
    head_group_spec: _RayGroup
    worker_group_specs: list[_RayGroup] = []
    enable_in_tree_autoscaling: bool = False
    autoscaler_options: Json = {}
    gcs_fault_tolerance_options: Json | None = None


class _RayJob(Section):
    cluster_selector: Json = {}
    submission_mode: str = "K8sJobMode"
    submitter_pod_template: Json | None = None


def _ray(manifest: Manifest, library: Library, notes: Notes) -> Iterator[Role]:
    path = ["spec", *_RAY_CLUSTERS[manifest.kind]]
    job = manifest.read(_RayJob, "spec") if manifest.kind == "RayJob" else _RayJob(submission_mode="")
    if job.cluster_selector:
        return
    cluster = manifest.read(_RayCluster, *path)
    head = copy.deepcopy(cluster.head_group_spec.template)
    if containers := each_of(head, "spec", "containers"):
        is_tolerant = manifest.meta.annotation("ray.io/ft-enabled").lower() == "true"
        if is_tolerant or cluster.gcs_fault_tolerance_options is not None:
            _make_room_for_cleanup(containers[0])
        if cluster.enable_in_tree_autoscaling:
            containers.append({"resources": cluster.autoscaler_options.get("resources") or _RAY_AUTOSCALER})
        if job.submission_mode == "SidecarMode":
            containers.append({"resources": _SUBMITTER})
        head["spec"]["containers"] = containers
    yield Role("head", 1, head, [*path, "headGroupSpec", "template"])
    for index, group in enumerate(cluster.worker_group_specs):
        if group.replicas is None and group.size:
            notes.warn("a Ray group states no replicas, so its minReplicas counts", str(manifest))
        place: FieldPath = [*path, "workerGroupSpecs", index, "template"]
        yield Role(group.group_name, group.size * max(group.num_of_hosts, 1), group.template, place)
    if job.submission_mode == "K8sJobMode":
        template = job.submitter_pod_template or {"spec": {"containers": [{"resources": _SUBMITTER}]}}
        yield Role("submitter", 1, template, ["spec", "submitterPodTemplate"])


def _make_room_for_cleanup(container: Json) -> None:
    """The Job that cleans up Redis later runs on the head's quota."""
    try:
        written = amounts(dig(container, "resources", "requests") or {})
    except (ValueError, TypeError, AttributeError):
        # The mistake is reported with its place when the template is read.
        return
    larger = {name: max(amount, written.get(name, 0)) for name, amount in amounts(_REDIS_CLEANUP).items()}
    container["resources"] = patched(container.get("resources") or {}, {"requests": quantities(larger)})


class _LeaderAndWorkers(Section):
    size: Count = 1
    leader_template: Json | None = None
    worker_template: Json


def _leader_worker_set(manifest: Manifest, library: Library, notes: Notes) -> Iterator[Role]:
    path = ["spec", "leaderWorkerTemplate"]
    group = manifest.read(_LeaderAndWorkers, *path)
    if group.leader_template is None:
        yield Role("main", group.size, group.worker_template, [*path, "workerTemplate"])
    elif group.size:
        yield Role("leader", 1, group.leader_template, [*path, "leaderTemplate"])
        yield Role("worker", group.size - 1, group.worker_template, [*path, "workerTemplate"])


class _Gpu(Section):
    name: str = ""
    quantity: Count = 0


class _SparkRole(Section):
    instances: Count = 0
    core_request: str = ""
    core_limit: str = ""
    memory: str = ""
    memory_limit: str = ""
    gpu: _Gpu = _Gpu()
    sidecars: list[Json] = []
    node_selector: Json = {}
    annotations: Json = {}


def _spark_application(manifest: Manifest, library: Library, notes: Notes) -> Iterator[Role]:
    notes.warn("Spark's pods count as a queue counts them: without `cores` and memory overhead", str(manifest))
    for name in ("driver", "executor"):
        role, written = manifest.read(_SparkRole, "spec", name), dig(manifest.document.data, "spec", name)
        limits = present(cpu=role.core_limit, memory=_from_java(role.memory_limit))
        if role.gpu.name and role.gpu.quantity:
            limits[role.gpu.name] = str(role.gpu.quantity)
        resources = {"requests": present(cpu=role.core_request, memory=_from_java(role.memory)), "limits": limits}
        spec = {key: dig(written, key) for key in ("initContainers", "priorityClassName", "affinity", "tolerations")}
        spec["containers"] = [{"resources": resources}, *role.sidecars]
        spec["nodeSelector"] = role.node_selector or dig(manifest.document.data, "spec", "nodeSelector")
        metadata = patched(dig(written, "template", "metadata") or {}, {"annotations": role.annotations})
        yield Role(
            name, 1 if name == "driver" else role.instances, {"metadata": metadata, "spec": spec}, ["spec", name]
        )


def _from_java(size: str) -> str:
    """Java's `512m` and `2g` count in powers of two."""
    return re.sub(r"(?i)^(\d+)([kmgtp])b?$", lambda found: f"{found[1]}{found[2].upper()}i", size)


class _DeclaredPods(Section):
    path: str
    replicas: Count = 1


class _Component(Section):
    template: Json
    pod_sets: list[_DeclaredPods] = []


class _AppWrapper(Section):
    components: list[_Component]


def _app_wrapper(manifest: Manifest, library: Library, notes: Notes) -> Iterator[Role]:
    roles: list[Role] = []
    for index, component in enumerate(manifest.read(_AppWrapper, "spec").components):
        path: FieldPath = ["spec", "components", index]
        found = [
            Role("", each.replicas, _at(manifest, component, each.path, path), path) for each in component.pod_sets
        ]
        meta = Meta.model_construct(name=manifest.name, namespace=manifest.namespace)
        wrapped = Manifest(manifest.document.nested(component.template), str(component.template.get("kind")), meta)
        roles += [replace(role, path=path) for role in found or _inferred(wrapped, notes)]
    return (replace(role, name=f"{manifest.name}-{index}", after=()) for index, role in enumerate(roles))


def _at(manifest: Manifest, component: _Component, written: str, path: FieldPath) -> Json:
    found: Any = {"template": component.template}
    for step in re.findall(r"[^.\[\]]+", written):
        is_index = isinstance(found, list) and step.isdecimal() and int(step) < len(found)
        found = found[int(step)] if is_index else dig(found, step)
    if not isinstance(dig(found, "spec"), dict):
        raise manifest.error([*path, "podSets"], f"there is no pod template at {written[:120]}; correct the path")
    return present(metadata=found.get("metadata"), spec=found["spec"])


def _inferred(wrapped: Manifest, notes: Notes) -> list[Role]:
    """An AppWrapper finds the pods of these kinds by itself. Those of any other must be declared."""
    data = wrapped.document.data
    match wrapped.kind:
        case "Pod":
            return [Role("", 1, present(metadata=data.get("metadata"), spec=data.get("spec")), [])]
        case "Deployment" | "StatefulSet":
            replicas = wrapped.read(_Replicas, "spec")
            return [Role("", replicas.replicas, replicas.template, [])]
        case "Job":
            return [wrapped.read(JobSize, "spec").role("", [])]
        case "JobSet" | "PyTorchJob" | "RayCluster" | "RayJob":
            return [role for role in ROLES[wrapped.kind](wrapped, {}, notes) if role.name != "submitter"]
    if has_containers(data):
        notes.refusals.add("undeclared-pods", f"a {wrapped.kind[:80]} without podSets", f"AppWrapper {wrapped.name}")
    return []


def has_containers(data: object) -> bool:
    """Whether an object would make pods."""
    if isinstance(data, dict):
        return isinstance(data.get("containers"), list) or any(map(has_containers, data.values()))
    return isinstance(data, list) and any(map(has_containers, data))


def ends(manifest: Manifest) -> bool:
    """Whether the kind, or one that it wraps, ends by itself."""
    wrapped = (dig(each, "template", "kind") for each in each_of(manifest.document.data, "spec", "components"))
    return any(kind in ENDING for kind in (manifest.kind, *wrapped))


def has_ended(manifest: Manifest) -> bool:
    """Each kind of job says so in one of these places of its status."""
    status = manifest.document.data.get("status")
    states = [each.get("type") for each in each_of(status, "conditions") if str(each.get("status")).lower() == "true"]
    states += [dig(status, "phase"), dig(status, "jobDeploymentStatus"), dig(status, "applicationState", "state")]
    return any(state in _ENDED for state in states)


def gaps(manifest: Manifest) -> Iterator[Gap]:
    """The fields with which the job changes its own size, or the choice of its nodes."""
    spec = manifest.document.data.get("spec")
    cluster = dig(spec, *_RAY_CLUSTERS.get(manifest.kind, ()))
    resizing = {
        "enableInTreeAutoscaling": str(dig(cluster, "enableInTreeAutoscaling")).lower() == "true",
        "dynamicAllocation": str(dig(spec, "dynamicAllocation", "enabled")).lower() == "true",
        "elasticPolicy": bool(dig(spec, "elasticPolicy", "metrics")),
    }
    yield from (Gap("elastic-jobs", name, "the job keeps its first size") for name, on in resizing.items() if on)
    templates = (dig(each, "template", "metadata", "annotations") for each in each_of(spec, "replicatedJobs"))
    if _EXCLUSIVE in manifest.meta.annotations or any(dig(each, _EXCLUSIVE) for each in templates):
        yield Gap("exclusive-topology", f"the annotation {_EXCLUSIVE}")
    if manifest.kind in _RAY_CLUSTERS and dig(cluster, "workerGroupSpecs"):
        # Kueue reserves quota for the number that is written, and KubeRay starts the nearest that is in bounds.
        groups = manifest.read(_RayCluster, "spec", *_RAY_CLUSTERS[manifest.kind]).worker_group_specs
        if any(group.replicas not in (None, group.size) for group in groups):
            yield Gap("ray-replicas", "a Ray group whose replicas are out of its bounds", "the nearest bound counts")


ROLES: dict[str, Callable[[Manifest, Library, Notes], Iterator[Role]]] = {
    "JobSet": job_set,
    **dict.fromkeys(KUBEFLOW, _kubeflow_job),
    "TrainJob": train_job,
    **dict.fromkeys(_RAY_CLUSTERS, _ray),
    "LeaderWorkerSet": _leader_worker_set,
    "SparkApplication": _spark_application,
    "AppWrapper": _app_wrapper,
}
