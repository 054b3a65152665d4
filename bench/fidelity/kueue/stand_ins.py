"""What the Job and JobSet controllers, the kubelets and the autoscaler would tell Kueue, without any pod.

Kueue knows of a job's pods only from the job's status, and pods would cost several times as much as all the rest.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from bench.fidelity.draw import Data
from bench.fidelity.kueue.recording import GROUP
from towtank.clusters.kube.objects.kinds import HOSTNAME

JOBS, JOB_SETS = "batch/v1", "jobset.x-k8s.io/v1alpha2"
_POD_KEYS = ("requests", "annotations", "spec", "runFor")


def definition(api_version: str, kind: str) -> Data:
    """A kind whose own controller is not there needs no schema."""
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [served]},
    }


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(kind: str) -> Data:
    return {"type": kind, "status": "True", "reason": kind, "message": "", "lastTransitionTime": timestamp()}


def priority_class(value: int) -> Data:
    metadata = {"name": f"priority-{value}"}
    return {"apiVersion": f"{GROUP}/v1beta2", "kind": "WorkloadPriorityClass", "metadata": metadata, "value": value}


def node_manifests(node: Data) -> list[Data]:
    """The node, and the pods that Kueue does not manage on it."""
    size = {"pods": 110} | node["allocatable"]
    status = {"allocatable": size, "capacity": size, "conditions": [{"type": "Ready", "status": "True"}]}
    metadata = {"name": node["name"], "labels": {HOSTNAME: node["name"]} | node["labels"]}
    spec = {key: node[key] for key in ("taints", "unschedulable") if key in node}
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": f"{node['name']}-{pod['name']}", "namespace": "default"},
            "spec": template(pod)["spec"] | {"nodeName": node["name"]},
        }
        for pod in node.get("running", ())
    ]
    return [{"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}, *pods]


def template(pod: Data) -> Data:
    limits = {name: amount for name, amount in pod["requests"].items() if "/" in name}
    container = {"name": "main", "image": "none", "resources": {"requests": pod["requests"], "limits": limits}}
    spec = {"restartPolicy": "Never", "containers": [container], **pod.get("spec", {})}
    return {"metadata": {"annotations": pod.get("annotations", {})}, "spec": spec}


@dataclass
class _PodSet:
    run_for: float | None
    succeeded: int = 0
    # Its pods that run now were started at this time of the case.
    started: float | None = None


class Job:
    """One workload entry. It is written as it was drawn, since how the model reads it is under test."""

    def __init__(self, entry: Data) -> None:
        self._entry = entry
        self.is_set = "podSets" in entry
        shared = {key: entry[key] for key in _POD_KEYS if key in entry}
        self._parts = [shared | each for each in entry.get("podSets", [{"name": "main", "count": entry.get("gang")}])]
        self._sets = [_PodSet(part.get("runFor")) for part in self._parts]
        # This is the object as Kueue last wrote it.
        self.live = self.manifest()

    def manifest(self) -> Data:
        entry = self._entry
        labels = {f"{GROUP}/priority-class": f"priority-{entry['workloadPriority']}", **entry.get("jobLabels", {})}
        if "queue" in entry:
            labels[f"{GROUP}/queue-name"] = entry["queue"]
        metadata = {"name": entry["name"], "namespace": entry["namespace"], "labels": labels}
        metadata["annotations"] = entry.get("jobAnnotations", {})
        specs = [
            {
                "parallelism": part["count"],
                "completions": entry.get("completions", part["count"]),
                "template": template(part),
            }
            for part in self._parts
        ]
        if not self.is_set:
            return {"apiVersion": JOBS, "kind": "Job", "metadata": metadata, "spec": specs[0]}
        children = [
            {"name": part["name"], "replicas": 1, "template": {"spec": spec}}
            for part, spec in zip(self._parts, specs, strict=True)
        ]
        # Kueue's webhook for JobSets, which would suspend it, is not installed.
        spec = {"suspend": True, "replicatedJobs": children}
        return {"apiVersion": JOB_SETS, "kind": "JobSet", "metadata": metadata, "spec": spec}

    @property
    def suspended(self) -> bool:
        return bool(self.live["spec"].get("suspend"))

    @property
    def complete(self) -> bool:
        return all(each.succeeded >= spec["completions"] for each, spec in self._with_specs())

    def saw(self, live: Data, now: float) -> None:
        self.live = live
        for each, spec in self._with_specs():
            if self.suspended or each.succeeded >= spec["completions"]:
                each.started = None
            elif each.started is None:
                each.started = now

    def ends(self) -> list[float]:
        """When the pods that run now will succeed."""
        return sorted({each.started + each.run_for for each in self._sets if each.started is not None and each.run_for})

    def end_pods(self, now: float) -> None:
        for each, spec in self._with_specs():
            if each.started is not None and each.run_for and each.started + each.run_for <= now:
                each.succeeded, each.started = each.succeeded + _active(each, spec), None
        self.saw(self.live, now)

    def status(self, nodes: Collection[Data] | None) -> Data:
        """A pod is ready if one of the `nodes` matches its selector. With None, it tells only of finished pods."""
        counts = []
        for each, spec in self._with_specs():
            active = 0 if nodes is None else _active(each, spec)
            ready = active if _has_node(spec, nodes or ()) else 0
            counts.append({"active": active, "ready": ready, "succeeded": each.succeeded})
        if self.is_set:
            # A JobSet counts its Jobs, of which each pod set has one.
            children = [
                {"name": part["name"], "active": min(count["active"], 1), "ready": min(count["ready"], 1)}
                | {"succeeded": int(count["succeeded"] > 0)}
                for part, count in zip(self._parts, counts, strict=True)
            ]
            status: Data = {"replicatedJobsStatus": children}
        else:
            status = counts[0]
        if self.complete:
            status["conditions"] = [{"type": "Completed" if self.is_set else "Complete", "status": "True"}]
            # The API server wants these of a finished Job, and Kueue does not read them.
            status |= dict.fromkeys(("startTime", "completionTime"), "2000-01-01T00:00:00Z")
        return status

    def answer(self, request: Data, nodes: Collection[Data]) -> list[Data]:
        """The conditions that the autoscaler gives the job's ProvisioningRequest, whose class is check-capacity."""
        if all(_has_node(spec, nodes) for _, spec in self._with_specs()):
            return [condition("Provisioned")]
        return [condition("Failed" if request["spec"].get("parameters", {}).get("noRetry") else "Accepted")]

    def _with_specs(self) -> list[tuple[_PodSet, Data]]:
        spec = self.live["spec"]
        specs = [child["template"]["spec"] for child in spec["replicatedJobs"]] if self.is_set else [spec]
        return list(zip(self._sets, specs, strict=True))


def _has_node(spec: Data, nodes: Iterable[Data]) -> bool:
    wanted = spec["template"]["spec"].get("nodeSelector", {}).items()
    return any(wanted <= node["labels"].items() for node in nodes)


def _active(pod_set: _PodSet, spec: Data) -> int:
    return 0 if pod_set.started is None else int(min(spec["parallelism"], spec["completions"] - pod_set.succeeded))
