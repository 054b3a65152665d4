"""Turns a job's pods into a Workload's pod sets, and an admission into what those pods are started with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from towtank.clusters.kube.objects import Labels, Placement, Pod, PodTemplate, Toleration
from towtank.clusters.kube.objects.provisioning import CLASS_NAME, QUEUED, QUEUED_TOLERATION
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.clusters.systems.kueue.objects.workload import PodSet, Workload
from towtank.clusters.systems.kueue.topology.annotations import topology_request, with_topology

P = TypeVar("P", Pod, PodTemplate)


class FailedToStartError(Exception):
    """An admission contradicts the job's pods, or itself, so the job can never start."""


def pod_set_of(name: str, count: int, pod: Pod | PodTemplate, min_count: int | None = None) -> PodSet:
    spec = pod.spec
    looks_at_pods = spec.placement.affinity or spec.placement.anti_affinity or spec.placement.spread
    return PodSet(
        name,
        count,
        spec.requests,
        spec.placement,
        min_count,
        topology_request(pod.annotations),
        labels=pod.labels if looks_at_pods else {},
        host_ports=spec.host_ports,
    )


@dataclass(frozen=True)
class PodSetInfo:
    """What one pod set of an admitted Workload has been given."""

    workload: Workload
    name: str
    count: int
    flavors: Sequence[Flavor]

    def merge(self, pod: P) -> P:
        """Returns the pod as it is to be started. Raises FailedToStartError."""
        placement: Placement = pod.spec.placement
        annotations = pod.annotations
        labels = {key: value for flavor in self.flavors for key, value in flavor.node_labels.items()}
        selector = _joined(placement.node_selector, labels)
        for check in self.workload.status.checks:
            if not check.pod_sets or self.name in check.pod_sets:
                selector, annotations = _joined(selector, check.node_selector), _joined(annotations, check.annotations)
        added: list[Toleration] = [toleration for flavor in self.flavors for toleration in flavor.tolerations]
        if annotations.get(CLASS_NAME) == QUEUED:
            # GKE's own webhook adds this to the pods that consume a request.
            added.append(QUEUED_TOLERATION)
        tolerations = tuple(dict.fromkeys((*placement.tolerations, *added)))
        spec = replace(pod.spec, placement=replace(placement, node_selector=selector, tolerations=tolerations))
        return with_topology(replace(pod, spec=spec, annotations=annotations), self.workload, self.name)


def pod_set_infos(workload: Workload, flavors: Sequence[Flavor]) -> list[PodSetInfo]:
    """There is one for each of the Workload's pod sets, in their order. `flavors` are those of its ClusterQueue."""
    assert workload.status.reservation is not None
    return [
        PodSetInfo(
            workload, each.name, each.count, [flavor for flavor in flavors if flavor.name in each.flavors.values()]
        )
        for each in workload.status.reservation.assignments
    ]


def _joined(first: Labels, second: Labels) -> Labels:
    if differing := [key for key, value in second.items() if first.get(key, value) != value]:
        raise FailedToStartError(f"conflict for key={differing[0]}")
    return {**first, **second}
