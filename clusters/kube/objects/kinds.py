"""The API objects of Kubernetes other than pods."""

from typing import ClassVar

from towtank.clusters.kube.objects.job import Job
from towtank.clusters.kube.objects.meta import Labels, Object, Resources
from towtank.clusters.kube.objects.pod import Pod
from towtank.clusters.kube.objects.provisioning import ProvisioningRequest
from towtank.clusters.kube.objects.selectors import Taint

HOSTNAME = "kubernetes.io/hostname"


class ClusterObject(Object, frozen=True, kw_only=True):
    namespaced: ClassVar[bool] = False


class Node(ClusterObject, frozen=True, kw_only=True):
    allocatable: Resources = {}
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False
    # A virtual node has no kubelet, and stands for this cluster.
    target: str = ""
    # What it costs for an hour, if that is known.
    price: float | None = None
    # For a spot node, how long the cloud leaves it alone on average.
    mean_lifetime: float | None = None

    @property
    def virtual(self) -> bool:
        return self.target != ""


class Namespace(ClusterObject, frozen=True, kw_only=True):
    pass


class ServiceAccount(Object, frozen=True, kw_only=True):
    pass


class PersistentVolumeClaim(Object, frozen=True, kw_only=True):
    """Always bound, to a volume that every node can reach."""


class PriorityClass(ClusterObject, frozen=True, kw_only=True):
    value: int = 0
    global_default: bool = False
    never_preempts: bool = False


class ResourceQuota(Object, frozen=True, kw_only=True):
    quota_field: ClassVar[str] = "hard"

    hard: Resources = {}


class ValidatingWebhook(ClusterObject, frozen=True, kw_only=True):
    """Refuses to create, or to update, the pods that carry its labels."""

    operations: tuple[str, ...] = ()
    match_labels: Labels = {}
    message: str = ""


class ProvisioningConfig(ClusterObject, frozen=True, kw_only=True):
    """The base of a system's kind that has it make ProvisioningRequests. A cluster that holds one has an autoscaler."""

    provisioning_class: str = ""
    parameters: Labels = {}


KubeObject = (
    Pod
    | Node
    | Namespace
    | ServiceAccount
    | PersistentVolumeClaim
    | PriorityClass
    | ResourceQuota
    | ValidatingWebhook
    | Job
    | ProvisioningRequest
)
