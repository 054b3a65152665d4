"""Kueue's Configuration, which it reads when it starts. What has a setting of its own is in `settings` instead."""

from collections.abc import Iterable, Mapping
from typing import Self

from towtank.clusters.kube.objects import ClusterObject, Object, Value
from towtank.clusters.kube.objects.selectors import LabelSelector, Requirement

# These are the strategies by which fair sharing preempts.
FINAL_SHARE, INITIAL_SHARE = "LessThanOrEqualToFinalShare", "LessThanInitialShare"

_SHIPPED_FRAMEWORKS = (
    "batch/job",
    "kubeflow.org/mpijob",
    "ray.io/rayjob",
    "ray.io/raycluster",
    "ray.io/rayservice",
    "jobset.x-k8s.io/jobset",
    "workload.codeflare.dev/appwrapper",
    "trainer.kubeflow.org/trainjob",
    "pod",
    "deployment",
    "statefulset",
    "leaderworkerset.x-k8s.io/leaderworkerset",
)


def all_namespaces_but(*names: str) -> LabelSelector:
    return LabelSelector((Requirement("kubernetes.io/metadata.name", "NotIn", names),))


class RequeuingStrategy(Value, frozen=True):
    # Otherwise a Workload whose pods were not ready in time is queued as of its eviction.
    by_creation: bool = False
    backoff_limit: int | None = None
    backoff_base: float = 60.0
    backoff_max: float = 3600.0


class AdmissionFairSharing(Value, frozen=True):
    half_life: float = 0.0
    sampling_interval: float = 300.0
    # Each is for one whole unit, such as a core. A resource that is not listed weighs 1.
    resource_weights: Mapping[str, float] = {}


class ResourceTransformation(Value, frozen=True):
    input: str
    replace: bool = False
    multiply_by: str = ""
    # These are whole units of each output, for one whole unit of the input.
    outputs: Mapping[str, float] = {}


class Configuration(ClusterObject, frozen=True, kw_only=True):
    """The defaults are those of the file that Kueue ships."""

    name: str = "kueue"
    frameworks: tuple[str, ...] = _SHIPPED_FRAMEWORKS
    manage_jobs_without_queue_name: bool = False
    managed_namespaces: LabelSelector = all_namespaces_but("kube-system", "kueue-system")
    # With None it is the setting `wait-for-pods-ready`.
    recovery_timeout: float | None = None
    requeuing: RequeuingStrategy = RequeuingStrategy()
    # Fair sharing is on if there is a strategy.
    preemption_strategies: tuple[str, ...] = ()
    admission_fair_sharing: AdmissionFairSharing | None = None
    exclude_resource_prefixes: tuple[str, ...] = ()
    transformations: tuple[ResourceTransformation, ...] = ()
    # The quota check strategy is IgnoreUndeclared.
    ignore_undeclared: bool = False
    job_workers: int = 5
    pod_workers: int = 5
    # This is the feature gate MultiKueueOrchestratedPreemption.
    orchestrated_preemption: bool = False

    @classmethod
    def among(cls, objects: Iterable[Object]) -> Self:
        return next((thing for thing in objects if isinstance(thing, cls)), None) or cls()
