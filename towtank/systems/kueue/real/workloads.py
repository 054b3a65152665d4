"""Reads a real Workload, with its status, into the model's struct."""

import re
from collections.abc import Iterator

from towtank.actors.real.control_plane import Manifest
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.keys import PREFIX
from towtank.clusters.systems.kueue.objects.checks import CheckState
from towtank.clusters.systems.kueue.objects.topology import DomainAssignment, TopologyAssignment
from towtank.clusters.systems.kueue.objects.workload import (
    PODS_READY_TIMEOUT,
    PREEMPTED,
    Deactivation,
    Eviction,
    PodSet,
    PodSetAssignment,
    Reservation,
    Workload,
    WorkloadStatus,
)
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.clusters.systems.kueue.topology.annotations import topology_request
from towtank.manifests.fields import Remarks, dig, each_of
from towtank.manifests.pods import read_spec
from towtank.manifests.values import amounts
from towtank.running.real.jobs import model_time
from towtank.systems.kueue.real.messages import read_inactivity, read_reasons

_IS_GROUP = PREFIX + "is-group-workload"
# Kueue names a Workload after its job. A worker's copy has no owner at first, so the name is all that tells.
_NAME = re.compile(r"(job|pod)-(.+)-[0-9a-f]{5}")
_PREEMPTOR = re.compile(r"\(UID: ([^\s,]+)")


def job_of(metadata: Manifest) -> tuple[str, str]:
    """The kind and the name of a Workload's job."""
    named = _NAME.fullmatch(metadata["name"])
    if named is None or _IS_GROUP in (metadata.get("annotations") or {}):
        return "PodGroup", metadata["name"]
    return named[1].title(), named[2]


def conditions_of(manifest: Manifest, status: str = "True") -> dict[str, Manifest]:
    return {each["type"]: each for each in each_of(manifest, "status", "conditions") if each["status"] == status}


class WorkloadReader:
    """It is shown one cluster's objects of Kueue's kinds, since a Workload's status refers to the others."""

    def __init__(self) -> None:
        self._cluster_queues: dict[tuple[str, str], str] = {}
        self._inactivity: dict[str, tuple[Reason, ...]] = {}
        self._controllers: dict[str, str] = {}
        # The name of each Workload's job is listed under the Workload's UID.
        self._jobs: dict[str, str] = {}

    def note(self, kind: str, manifest: Manifest) -> None:
        metadata = manifest["metadata"]
        name = metadata["name"]
        if kind == "LocalQueue":
            self._cluster_queues[metadata["namespace"], name] = manifest["spec"]["clusterQueue"]
        elif kind == "ClusterQueue":
            message = conditions_of(manifest, "False").get("Active", {}).get("message", "")
            self._inactivity[name] = read_inactivity(message, name)
        elif kind == "AdmissionCheck":
            self._controllers[name] = manifest["spec"]["controllerName"]

    def read(self, manifest: Manifest, zero: float) -> Workload:
        """`zero` is `time.time()` at time zero."""
        metadata, spec = manifest["metadata"], manifest["spec"]
        kind, job = job_of(metadata)
        self._jobs[metadata["uid"]] = job
        return Workload(
            name=metadata["name"],
            namespace=metadata["namespace"],
            created=model_time(metadata["creationTimestamp"], zero) or 0.0,
            labels=metadata.get("labels", {}),
            finalizers=tuple(metadata.get("finalizers", ())),
            queue=spec.get("queueName", ""),
            job_kind=kind,
            job=job,
            pod_sets=tuple(map(_pod_set, spec["podSets"])),
            priority=spec.get("priority", 0),
            active=spec.get("active", True),
            max_execution_time=spec.get("maximumExecutionTimeSeconds"),
            has_preemption_gate=bool(spec.get("preemptionGates")),
            status=self._status(manifest, zero),
        )

    def _status(self, manifest: Manifest, zero: float) -> WorkloadStatus:
        status, holding = manifest.get("status", {}), conditions_of(manifest)
        since = {name: model_time(each["lastTransitionTime"], zero) for name, each in holding.items()}
        requeuing, target = status.get("requeueState", {}), holding.get("DeactivationTarget")
        reservation = None
        if admission := status.get("admission"):
            assignments = tuple(map(_assignment, admission["podSetAssignments"]))
            reservation = Reservation(admission["clusterQueue"], assignments, since.get("QuotaReserved") or 0.0)
        checks = sorted(status.get("admissionChecks", ()), key=lambda check: str(check["name"]))
        gates = status.get("preemptionGates", ())
        opened = [each["lastTransitionTime"] for each in gates if each["position"] == "Open"]
        return WorkloadStatus(
            reservation=reservation,
            reasons=self._reasons(manifest),
            admitted_at=since.get("Admitted"),
            past_execution=status.get("accumulatedPastExecutionTimeSeconds", 0.0),
            checks=tuple(map(self._check, checks)),
            nominated=tuple(status.get("nominatedClusterNames", ())),
            worker=status.get("clusterName", ""),
            eviction=self._eviction(manifest, since["Evicted"] or 0.0) if "Evicted" in holding else None,
            requeue_at=model_time(requeuing.get("requeueAt"), zero),
            backoffs=requeuing.get("count", 0),
            pods_ready="PodsReady" in holding,
            reclaimable={each["name"]: each["count"] for each in status.get("reclaimablePods", ())},
            finished="Finished" in holding,
            deactivation=Deactivation(target["reason"], target["message"]) if target else None,
            unhealthy_nodes=tuple(each["name"] for each in status.get("unhealthyNodes", ())),
            blocked_on_gate_at=since.get("BlockedOnPreemptionGates"),
            gate_opened_at=model_time(max(opened), zero) if opened and len(opened) == len(gates) else None,
        )

    def _reasons(self, manifest: Manifest) -> tuple[Reason, ...]:
        unreserved = conditions_of(manifest, "False").get("QuotaReserved")
        if unreserved is None:
            return ()
        if unreserved["message"] == conditions_of(manifest).get("Evicted", {}).get("message"):
            return (Reason(reasons.EVICTED),)
        # With the feature gate UnadmittedWorkloadsExplicitStatus, Kueue also says that it has yet to look.
        if unreserved["reason"] == "PendingEvaluation":
            return ()
        local = (manifest["metadata"]["namespace"], manifest["spec"].get("queueName", ""))
        found = read_reasons(unreserved["message"], self._cluster_queues.get(local, ""))
        if found[0].code == reasons.CLUSTER_QUEUE_INACTIVE:
            return (*found, *self._inactivity.get(found[0].queue, ()))
        return found

    def _eviction(self, manifest: Manifest, at: float) -> Eviction:
        holding = conditions_of(manifest)
        message = holding["Evicted"]["message"]
        reason, _, cause = holding["Evicted"]["reason"].partition("DueTo")
        if reason == PODS_READY_TIMEOUT:
            cause = conditions_of(manifest, "False").get("PodsReady", {}).get("reason", "")
        if reason != PREEMPTED:
            return Eviction(reason, message, at, cause=cause)
        named = _PREEMPTOR.search(message)
        preemptor = self._jobs.get(named[1], "") if named else ""
        return Eviction(reason, message, at, preemptor, holding.get("Preempted", {}).get("reason", ""))

    def _check(self, state: Manifest) -> CheckState:
        return CheckState(
            state["name"],
            state["state"],
            state.get("message", ""),
            requeue_after=state.get("requeueAfterSeconds", 0.0),
            retries=state.get("retryCount", 0),
            controller=self._controllers.get(state["name"], ""),
        )


def _pod_set(written: Manifest) -> PodSet:
    template = written["template"]
    spec, annotations = read_spec(template, Remarks(invalid={})), dig(template, "metadata", "annotations") or {}
    request = topology_request(annotations)
    return PodSet(written["name"], written["count"], spec.requests, spec.placement, written.get("minCount"), request)


def _assignment(written: Manifest) -> PodSetAssignment:
    topology = written.get("topologyAssignment")
    return PodSetAssignment(
        written["name"],
        written.get("count", 0),
        written.get("flavors", {}),
        amounts({name: str(quantity) for name, quantity in written.get("resourceUsage", {}).items()}),
        TopologyAssignment(tuple(topology["levels"]), tuple(_domains(topology))) if topology else None,
        topology_delayed=written.get("delayedTopologyRequest") == "Pending",
    )


def _domains(topology: Manifest) -> Iterator[DomainAssignment]:
    """The domains come in slices, which give once what all their domains share."""
    for part in topology.get("slices", ()):
        counts = part["podCounts"]
        for index in range(part["domainCount"]):
            values = tuple(_value(level, index) for level in part["valuesPerLevel"])
            yield DomainAssignment(
                values, counts["universal"] if "universal" in counts else counts["individual"][index]
            )


def _value(level: Manifest, index: int) -> str:
    if (each := level.get("individual")) is None:
        return str(level["universal"])
    return f"{each.get('prefix', '')}{each['roots'][index]}{each.get('suffix', '')}"
