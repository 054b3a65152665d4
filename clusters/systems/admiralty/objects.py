"""Admiralty's kinds."""

from typing import ClassVar

from towtank.clusters.kube.objects import ClusterObject, Object, PodSpec, PodStatus, Resources


class PodChaperon(Object, frozen=True, kw_only=True):
    """A request to a target to make a pod, and that pod's status. A source may not write pods there."""

    first_status: ClassVar[object] = PodStatus()
    owns_pods: ClassVar[bool] = True

    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class ClusterSummary(ClusterObject, frozen=True, kw_only=True):
    """What a target tells its sources about its nodes."""

    allocatable: Resources = {}
