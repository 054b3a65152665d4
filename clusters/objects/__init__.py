"""Immutable API objects: a closed, typed subset of Kubernetes' fields."""

from clusters.objects.kinds import (
    KINDS,
    AnyObject,
    ClusterQueue,
    ClusterSummary,
    Namespace,
    Node,
    PersistentVolumeClaim,
    PriorityClass,
    ResourceQuota,
    ServiceAccount,
    ValidatingWebhook,
    Workload,
)
from clusters.objects.meta import Labels, Object, Resources, Value
from clusters.objects.patch import Patch
from clusters.objects.pod import Condition, Placement, Pod, PodChaperon, PodSpec, PodStatus, PodTemplate
from clusters.objects.selectors import Taint, Toleration

__all__ = [
    "KINDS",
    "AnyObject",
    "ClusterQueue",
    "ClusterSummary",
    "Condition",
    "Labels",
    "Namespace",
    "Node",
    "Object",
    "Patch",
    "PersistentVolumeClaim",
    "Placement",
    "Pod",
    "PodChaperon",
    "PodSpec",
    "PodStatus",
    "PodTemplate",
    "PriorityClass",
    "ResourceQuota",
    "Resources",
    "ServiceAccount",
    "Taint",
    "Toleration",
    "ValidatingWebhook",
    "Value",
    "Workload",
]
