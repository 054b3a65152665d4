"""Immutable API objects: a closed, typed subset of Kubernetes' fields."""

from towtank.clusters.kube.objects.job import Job, JobStatus
from towtank.clusters.kube.objects.kinds import (
    ClusterObject,
    KubeObject,
    Namespace,
    Node,
    PersistentVolumeClaim,
    PriorityClass,
    ResourceQuota,
    ServiceAccount,
    ValidatingWebhook,
)
from towtank.clusters.kube.objects.meta import (
    INSTANCE,
    PROXY,
    STANDS_FOR,
    Labels,
    Object,
    Resources,
    Value,
    plural,
    submitted_name,
)
from towtank.clusters.kube.objects.patch import Patch
from towtank.clusters.kube.objects.pod import Condition, Placement, Pod, PodSpec, PodStatus, PodTemplate
from towtank.clusters.kube.objects.selectors import Taint, Toleration

__all__ = [
    "INSTANCE",
    "PROXY",
    "STANDS_FOR",
    "ClusterObject",
    "Condition",
    "Job",
    "JobStatus",
    "KubeObject",
    "Labels",
    "Namespace",
    "Node",
    "Object",
    "Patch",
    "PersistentVolumeClaim",
    "Placement",
    "Pod",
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
    "plural",
    "submitted_name",
]
