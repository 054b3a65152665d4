"""Puts one cluster of a scenario at a time on a real API server, with the programs' ConfigMaps and Deployments."""

import json
import os
import time
from pathlib import Path

import yaml

from bench.controlplane import ApiError
from towtank.actors.real.control_plane import api_path
from towtank.advising.objects import identity, manifest, manifest_of
from towtank.clusters.kube.objects import Namespace, Node, PriorityClass, ServiceAccount, plural
from towtank.manifests.kinds import show
from towtank.systems.kueue.program import KUEUE

KUEUE_API, ADMIRALTY_API = "kueue.x-k8s.io/v1beta2", "multicluster.admiralty.io/v1alpha1"
CUSTOM = {
    KUEUE_API: "LocalQueue ClusterQueue Cohort ResourceFlavor MultiKueueCluster",
    ADMIRALTY_API: "Target ClusterTarget",
    "karpenter.sh/v1": "NodePool",
}
BUILT_IN = {
    "apps/v1": "Deployment",
    "scheduling.k8s.io/v1": "PriorityClass",
    "v1": "Node ConfigMap ResourceQuota ServiceAccount Namespace",
}
KINDS = [(api, kind) for api, kinds in (CUSTOM | BUILT_IN).items() for kind in kinds.split()]


def definitions():
    """REAL_CRDS names files, separated as in PATH, with the real definitions. Ours accept any spec."""
    files = filter(None, os.environ.get("REAL_CRDS", "").split(os.pathsep))
    real = {
        each["spec"]["names"]["kind"]: each for file in files for each in yaml.safe_load_all(Path(file).read_text())
    }
    for api, kind in (each for each in KINDS if each[0] in CUSTOM):
        group, version = api.split("/")
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "names": {"kind": kind, "plural": plural(kind)},
            "scope": "Namespaced" if kind in ("LocalQueue", "Target") else "Cluster",
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        ours = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural(kind)}.{group}", spec=spec)
        ours["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, for a test"}
        yield real[kind] if real else ours


def deployment(name, container, *args):
    labels = {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": container, "image": "x", "args": args}]}}
    return manifest("apps/v1", "Deployment", name, "ops", spec={"selector": {"matchLabels": labels}, "template": pod})


def kueue(entry):
    """Like Admiralty below, it is not where a default installation would put it."""
    text = yaml.safe_dump(KUEUE.configuration_of(entry) | {"health": {"healthProbeBindAddress": "127.0.0.1:8081"}})
    yield manifest("v1", "ConfigMap", "batch-manager-config", "ops", data={KUEUE.key: text, "other": "kept"})
    yield deployment("batch-controller-manager", "manager")
    queues = [manifest_of(entry, "ClusterQueue", queue.name) for queue in entry.queues]
    flavors = {
        each["name"] for queue in queues for group in queue["spec"]["resourceGroups"] for each in group["flavors"]
    }
    yield from (manifest_of(entry, "ResourceFlavor", name) for name in sorted(flavors))
    yield from queues
    for queue in entry.queues:
        for namespace, _, name in (each.rpartition("/") for each in _local_queues(queue)):
            spec = {"clusterQueue": queue.name}
            yield manifest("kueue.x-k8s.io/v1beta2", "LocalQueue", name, namespace or "default", spec=spec)


def admiralty(planned, entry):
    is_source = entry.name in planned.layout.sources
    role = "proxy" if is_source else "candidate"
    plugins = {point: {"enabled": [{"name": role}]} for point in ["multiPoint", "filter"][: 1 + is_source]}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "parallelism": planned.fleet.settings.parallelism,
        "profiles": [{"schedulerName": f"admiralty-{role}", "plugins": plugins}],
    }
    yield manifest("v1", "ConfigMap", "fleet", "ops", data={f"{role}-scheduler-config": yaml.safe_dump(config)})
    yield deployment(f"fleet-{role}-scheduler", f"{role}-scheduler", "--pod-max-in-unschedulable-pods-duration=60s")
    names = {each.cluster: each.object_names for each in (entry.targets if is_source else ()) or ()}
    for link in (each for each in planned.layout.links if each.source == entry.name):
        kind, spec = "Target" if link.namespace else "ClusterTarget", {"kubeconfigSecret": {"name": link.target}}
        for name in names.get(link.target) or [link.target]:
            yield manifest(ADMIRALTY_API, kind, name, link.namespace, spec=spec)


def as_served(written):
    """No conversion webhook runs here."""
    if written["apiVersion"] != "kueue.x-k8s.io/v1beta1":
        return written
    spec = {"cohortName" if key == "cohort" else key: value for key, value in written["spec"].items()}
    return written | {"apiVersion": KUEUE_API, "spec": spec}


def objects_of(planned, cluster):
    entry, spec = planned.layout.clusters[cluster][0], planned.fleet.by_name[cluster]
    objects = [
        show(each) for each in spec.objects if isinstance(each, Namespace | Node | PriorityClass | ServiceAccount)
    ]
    objects += [as_served(each) for each in entry.manifests if each["kind"] != "Configuration"]
    objects += kueue(entry) if entry.has_kueue else ()
    if planned.scenario.system == "multikueue":
        for worker in (each.target for each in planned.layout.links if each.source == cluster):
            access = {"clusterSource": {"kubeConfig": {"locationType": "Secret", "location": worker}}}
            objects.append(manifest(KUEUE_API, "MultiKueueCluster", worker, spec=access))
    if planned.scenario.system == "admiralty" and any(each.cluster is None for each in planned.workload):
        objects += admiralty(planned, entry)
    namespaces = {"ops", *(identity(each)[1] or "default" for each in objects)}
    namespaces |= {identity(each)[2] for each in objects if each["kind"] == "Namespace"}
    others = [each for each in objects if each["kind"] != "Namespace"]
    return [*(manifest("v1", "Namespace", name) for name in sorted(namespaces - {"default"})), *others]


class Server:
    def __init__(self, plane, kinds):
        self._plane, self._held = plane, []
        plane.create(*kinds)
        self._until(lambda: self._list() is not None)
        self._first = self._list()

    def hold(self, objects):
        """These take the place of all that was put there before."""
        for each in self._held:
            path = api_path(each["apiVersion"], each["kind"], each["metadata"].get("namespace", ""), identity(each)[2])
            gone = self._plane.call("DELETE", path)
            if each["kind"] == "Namespace":
                self._plane.call("PUT", f"{path}/finalize", gone | {"spec": {}})
        for each in objects:
            namespace = identity(each)[1]
            self._plane.create(each | {"metadata": each["metadata"] | ({"namespace": namespace} if namespace else {})})

    def dump(self):
        objects = self._list()
        self._held = [each for key, each in objects.items() if key not in self._first]
        return {key: each for key, each in objects.items() if not key[1].startswith("kube-")}

    def kubeconfig(self, contexts):
        """Every context leads to this one server."""
        return json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [
                    {"name": "c", "cluster": {"server": self._plane.server, "insecure-skip-tls-verify": True}}
                ],
                "users": [{"name": "u", "user": {"token": self._plane.token}}],
                "contexts": [{"name": name, "context": {"cluster": "c", "user": "u"}} for name in contexts],
            }
        )

    def _list(self):
        lists = ((api, kind, self._plane.call("GET", api_path(api, kind))["items"]) for api, kind in KINDS)
        objects = (each | {"apiVersion": api, "kind": kind} for api, kind, items in lists for each in items)
        return {identity(each): each for each in objects}

    @staticmethod
    def _until(is_done):
        deadline = time.monotonic() + 60
        while True:
            try:
                if is_done():
                    return
            except ApiError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.1)


def _local_queues(queue):
    """Unless it lists them, even as an empty list, a queue's shorthand implies one of its own name."""
    return queue.local_queues if "local_queues" in queue.model_fields_set else [queue.name]
