"""The manifests of Kueue's kinds. A scenario or its events set up the queues, so clients only read these."""

from towtank.clusters.kube.objects import PodSpec
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.kueue.objects import ClusterQueue, Flavor, LocalQueue, Workload
from towtank.kubeapi.core import pairs
from towtank.kubeapi.pods import show_spec
from towtank.kubeapi.resource import Column, Resource, present, quantities
from towtank.kubeapi.status import Json
from towtank.kubeapi.tables import AGE, NONE, at, each_of

_VERSION = "kueue.x-k8s.io/v1beta2"


def _show_queue(queue: ClusterQueue) -> Json:
    groups: dict[tuple[str, ...], list[Json]] = {}
    for flavor in queue.all_flavors:
        groups.setdefault(tuple(sorted(flavor.quota)), []).append({"name": flavor.name, "resources": _quotas(flavor)})
    preemption = queue.preemption
    borrowing: Json = {"policy": preemption.borrow_within_cohort}
    if preemption.max_priority_threshold is not None:
        borrowing["maxPriorityThreshold"] = preemption.max_priority_threshold
    spec = {
        "namespaceSelector": {},
        "queueingStrategy": "StrictFIFO" if queue.strict_fifo else "BestEffortFIFO",
        "resourceGroups": [{"coveredResources": list(names), "flavors": each} for names, each in groups.items()],
        "preemption": {
            "withinClusterQueue": preemption.within_cluster_queue,
            "reclaimWithinCohort": preemption.reclaim_within_cohort,
            "borrowWithinCohort": borrowing,
        },
    }
    return {"spec": spec | present(cohortName=queue.cohort)}


def _quotas(flavor: Flavor) -> list[Json]:
    limits = {
        "nominalQuota": flavor.quota,
        "borrowingLimit": flavor.borrowing_limit,
        "lendingLimit": flavor.lending_limit,
    }
    return [
        {"name": name} | {key: format_amount(name, limit[name]) for key, limit in limits.items() if name in limit}
        for name in sorted(flavor.quota)
    ]


def _nominal_quota(queue: Json) -> str:
    flavors = [flavor for group in queue["spec"]["resourceGroups"] for flavor in group["flavors"]]
    quotas = (
        (flavor["name"], {each["name"]: each["nominalQuota"] for each in flavor["resources"]}) for flavor in flavors
    )
    return "; ".join(f"{name}: {pairs(quota)}" for name, quota in quotas) or NONE


def _show_workload(workload: Workload) -> Json:
    status, reservation = workload.status, workload.status.reservation
    template = {"spec": show_spec(PodSpec(workload.requests, placement=workload.placement, restart_always=False))}
    conditions = [{"type": "QuotaReserved", "status": str(reservation is not None), **present(message=status.message)}]
    holding = {"Admitted": workload.admitted, "PodsReady": status.pods_ready, "Finished": status.finished}
    conditions += [{"type": name, "status": "True"} for name, holds in holding.items() if holds]
    if (eviction := status.eviction) is not None:
        conditions.append({"type": "Evicted", "status": "True", "reason": eviction.reason, "message": eviction.message})
    admission = None
    if reservation is not None:
        usage = quantities({name: amount * workload.count for name, amount in workload.requests.items()})
        assignment = {
            "name": "main",
            "count": workload.count,
            "flavors": dict(reservation.flavors),
            "resourceUsage": usage,
        }
        admission = {"clusterQueue": reservation.cluster_queue, "podSetAssignments": [assignment]}
    checks = [{"name": "multikueue", "state": status.check, "message": status.check_message}] if status.check else []
    return {
        "spec": {
            "queueName": workload.queue,
            "priority": workload.priority,
            "active": workload.active,
            "podSets": [{"name": "main", "count": workload.count, "template": template}],
        },
        "status": present(
            conditions=conditions,
            admission=admission,
            admissionChecks=checks,
            nominatedClusterNames=list(status.nominated),
            clusterName=status.worker,
        ),
    }


def _condition(name: str) -> Column:
    def cell(workload: Json) -> str:
        conditions = each_of(workload, "status", "conditions")
        return next((each["status"] for each in conditions if each["type"] == name), "False")

    return Column(name, cell)


KUEUE = (
    Resource(
        _VERSION,
        "ClusterQueue",
        ClusterQueue,
        _show_queue,
        read_only=True,
        short_names=("cq",),
        columns=(
            Column("Cohort", at("spec", "cohortName")),
            Column("Strategy", at("spec", "queueingStrategy")),
            Column("Quota", _nominal_quota),
            AGE,
        ),
    ),
    Resource(
        _VERSION,
        "LocalQueue",
        LocalQueue,
        lambda queue: {"spec": {"clusterQueue": queue.cluster_queue}},
        read_only=True,
        short_names=("queue", "lq"),
        columns=(Column("ClusterQueue", at("spec", "clusterQueue")), AGE),
    ),
    Resource(
        _VERSION,
        "Workload",
        Workload,
        _show_workload,
        read_only=True,
        short_names=("wl",),
        columns=(
            Column("Queue", at("spec", "queueName")),
            Column("Reserved in", at("status", "admission", "clusterQueue")),
            _condition("Admitted"),
            _condition("Finished"),
            AGE,
            Column("Worker", at("status", "clusterName"), wide=True),
        ),
    ),
)
