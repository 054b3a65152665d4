"""The API objects other than pods and chaperons."""

from typing import ClassVar, get_args

from clusters.objects.meta import Labels, Object, Resources
from clusters.objects.pod import Pod, PodChaperon
from clusters.objects.selectors import Taint

# Both a label and a taint on a virtual node.
VIRTUAL_PROVIDER = "virtual-kubelet.io/provider"
HOSTNAME = "kubernetes.io/hostname"


class ClusterObject(Object, frozen=True, kw_only=True):
    namespaced: ClassVar[bool] = False


class Node(ClusterObject, frozen=True, kw_only=True):
    allocatable: Resources = {}
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False

    @property
    def virtual(self) -> bool:
        return self.labels.get(VIRTUAL_PROVIDER) == "admiralty"


class ClusterSummary(ClusterObject, frozen=True, kw_only=True):
    """What a target tells its sources about its nodes."""

    allocatable: Resources = {}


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
    hard: Resources = {}


class ValidatingWebhook(ClusterObject, frozen=True, kw_only=True):
    """Refuses to create, or to update, the pods that carry its labels."""

    operations: tuple[str, ...] = ()
    match_labels: Labels = {}
    message: str = ""


class ClusterQueue(ClusterObject, frozen=True, kw_only=True):
    """A Kueue queue with one flavour. Pods name it directly, as if each namespace had a LocalQueue for it."""

    quota: Resources = {}


class Workload(Object, frozen=True, kw_only=True):
    """Kueue's claim to quota for the pod of the same name."""

    queue: str = ""
    requests: Resources = {}
    priority: int = 0
    admitted_at: float | None = None
    evictions: int = 0
    # After an eviction, the earliest time at which it may be admitted again.
    requeue_at: float = 0.0
    evicted_at: float | None = None
    # Why it has no quota: the message of its condition QuotaReserved=False.
    message: str = ""


AnyObject = (
    Pod
    | PodChaperon
    | Node
    | ClusterSummary
    | Namespace
    | ServiceAccount
    | PersistentVolumeClaim
    | PriorityClass
    | ResourceQuota
    | ValidatingWebhook
    | ClusterQueue
    | Workload
)
KINDS: dict[str, type[Object]] = {kind.__name__: kind for kind in get_args(AnyObject)}
