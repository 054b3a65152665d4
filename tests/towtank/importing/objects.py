"""Builds the Kubernetes and Kueue objects that the tests of import read."""

import json

PREFIX = "kueue.x-k8s.io/"
QUEUE = PREFIX + "queue-name"


def files(*objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})


def thing(version, kind, name, spec=None, *, status=None, top=None, **metadata):
    parts = {"spec": spec, "status": status, **(top or {})}
    given = {key: value for key, value in parts.items() if value is not None}
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}, **given}


def kueue(kind, name, spec=None, **more):
    return thing(PREFIX + "v1beta2", kind, name, spec, **more)


def node(name, cpu=8, **labels):
    return thing("v1", "Node", name, status={"allocatable": {"cpu": cpu, "memory": "64Gi", "pods": 110}}, labels=labels)


def template(cpu=1, annotations=None, **spec):
    container = {"name": "node", "image": "x", "resources": {"requests": {"cpu": cpu}}}
    return {"metadata": {"annotations": annotations or {}}, "spec": {"containers": [container], **spec}}


def queues(cpu=4, flavors=("plain",), local="team", **spec):
    quotas = [{"name": name, "resources": [{"name": "cpu", "nominalQuota": cpu}]} for name in flavors]
    groups = [{"coveredResources": ["cpu"], "flavors": quotas}]
    return [
        *(kueue("ResourceFlavor", name) for name in flavors),
        kueue("ClusterQueue", "pool", {"namespaceSelector": {}, "resourceGroups": groups, **spec}),
        kueue("LocalQueue", local, {"clusterQueue": "pool"}, namespace="default"),
    ]


def queued(version, kind, name, spec, labels=None, **more):
    return thing(version, kind, name, spec, labels={QUEUE: "team", **(labels or {})}, **more)


def job(name, pod=None, **more):
    return queued("batch/v1", "Job", name, {"template": pod or template()}, **more)


def configuration(version="v1beta2", **fields):
    return {"apiVersion": f"config.{PREFIX}{version}", "kind": "Configuration", **fields}


def pod_sets(entry):
    """The name, the size and each pod's CPUs."""
    return [(each["name"], each["count"], str(each["requests"]["cpu"])) for each in entry["podSets"]]
