"""Shows a Workload as kubectl would. A scenario cannot hold one, since Kueue makes it from a job."""

from towtank.clusters.kube.objects import PodSpec
from towtank.clusters.systems.kueue.objects.workload import PodSet, PodSetAssignment, Workload
from towtank.manifests.converter import Reading
from towtank.manifests.fields import FieldError, Json, present
from towtank.manifests.pods import show_spec
from towtank.manifests.values import quantities
from towtank.systems.kueue.manifests.referenced import kueue_converter


def _refuse(reading: Reading) -> Json:
    raise FieldError(["kind"], "only Kueue makes a Workload, from a Job or a pod")


def _show(workload: Workload) -> Json:
    status, reservation = workload.status, workload.status.reservation
    conditions = [{"type": "QuotaReserved", "status": str(reservation is not None), **present(message=status.message)}]
    holding = {"Admitted": workload.admitted, "PodsReady": status.pods_ready, "Finished": status.finished}
    conditions += [{"type": name, "status": "True"} for name, holds in holding.items() if holds]
    if (eviction := status.eviction) is not None:
        conditions.append({"type": "Evicted", "status": "True", "reason": eviction.reason, "message": eviction.message})
    admission = None
    if reservation is not None:
        assignments = [_show_assignment(each) for each in reservation.assignments]
        admission = {"clusterQueue": reservation.cluster_queue, "podSetAssignments": assignments}
    checks = [{"name": check.name, "state": check.state, "message": check.message} for check in status.checks]
    return {
        "spec": {
            "queueName": workload.queue,
            "priority": workload.priority,
            "active": workload.active,
            "podSets": [_show_pod_set(pod_set) for pod_set in workload.pod_sets],
            **present(maximumExecutionTimeSeconds=int(workload.max_execution_time or 0)),
        },
        "status": present(
            conditions=conditions,
            admission=admission,
            admissionChecks=checks,
            reclaimablePods=[{"name": name, "count": count} for name, count in status.reclaimable.items()],
            nominatedClusterNames=list(status.nominated),
            clusterName=status.worker,
        ),
    }


def _show_pod_set(pod_set: PodSet) -> Json:
    template = {"spec": show_spec(PodSpec(pod_set.requests, placement=pod_set.placement, restart_always=False))}
    shown = {"name": pod_set.name, "count": pod_set.count, "template": template, **present(minCount=pod_set.min_count)}
    if (request := pod_set.topology) is not None:
        shown["topologyRequest"] = present(
            required=request.required,
            preferred=request.preferred,
            unconstrained=request.unconstrained,
            podSetGroupName=request.group,
            podsetSliceRequiredTopologyConstraints=[{"topology": at.level, "size": at.size} for at in request.slices],
        )
    return shown


def _show_assignment(assignment: PodSetAssignment) -> Json:
    shown = {
        "name": assignment.name,
        "count": assignment.count,
        "flavors": dict(assignment.flavors),
        "resourceUsage": quantities(assignment.usage),
    }
    if (topology := assignment.topology) is not None:
        slices = [
            {
                "domainCount": 1,
                "valuesPerLevel": [{"universal": value} for value in domain.values],
                "podCounts": {"universal": domain.count},
            }
            for domain in topology.domains
        ]
        shown["topologyAssignment"] = {"levels": list(topology.levels), "slices": slices}
    return shown


WORKLOAD = kueue_converter("Workload", Workload, _refuse, _show, is_setup=False)
