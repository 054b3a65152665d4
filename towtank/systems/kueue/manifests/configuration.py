"""Kueue's Configuration. A part of it becomes the model's object, and the numbers that can be swept become settings.

A Configuration is a whole file: what it leaves out has the default of Kueue's code, and not that of the shipped file.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from towtank.clusters.kube.objects.quantity import parse_quantity
from towtank.clusters.systems.kueue.keys import PREFIX
from towtank.clusters.systems.kueue.objects import configuration
from towtank.clusters.systems.kueue.objects.configuration import (
    FINAL_SHARE,
    INITIAL_SHARE,
    Configuration,
    all_namespaces_but,
)
from towtank.manifests.converter import Converter, Reading
from towtank.manifests.fields import FieldError, Json, Remarks, Section, present, section
from towtank.manifests.names import ResourceName
from towtank.manifests.placement import LabelSelector, show_selectors
from towtank.manifests.values import Duration, Quantities, format_decimal
from towtank.systems.kueue.manifests.referenced import GROUP

DISPATCHERS = {
    PREFIX + "multikueue-dispatcher-all-at-once": "AllAtOnce",
    PREFIX + "multikueue-dispatcher-incremental": "Incremental",
}
# A cluster that has no Configuration behaves as with this one.
SHIPPED = {
    "apiVersion": f"config.{GROUP}/v1beta2",
    "kind": "Configuration",
    "integrations": {"frameworks": list(Configuration().frameworks)},
    "controller": {"groupKindConcurrency": {"Job.batch": 5, "Pod": 5, f"Workload.{GROUP}": 10}},
}
_ORCHESTRATED, _NO_PODS_READY = "MultiKueueOrchestratedPreemption", "DisableWaitForPodsReady"

# The model behaves as Kueue does with these feature gates on. Some are gone from 0.19, having been made permanent.
_GATES_ON = """AdmissionFairSharing AdmissionGatedBy CleanupProvisioningRequestsOnEviction
    ConfigurableResourceTransformations FairSharingPreemptWithinNominal FairSharingPrioritizeNonBorrowing
    FinishOrphanedWorkloads FlavorFungibility FlavorFungibilityPreserveScanProgress HierarchicalCohorts LendingLimit
    LocalQueueDefaulting ManagedJobsNamespaceSelector ManagedJobsNamespaceSelectorAlwaysRespected MultiKueue
    MultiKueueBatchJobWithManagedBy MultiKueueIncrementalDispatcherConfig
    MultiKueueIncrementalDispatcherRespectConfigOrder MultiKueueRedoAdmissionOnEvictionInWorker MultiKueueRemoteSpecSync
    MultiKueueWaitForWorkloadAdmitted MultiplePreemptions PartialAdmission PrioritySortingWithinCohort ProvisioningACC
    QuotaCheckStrategy ReclaimablePods SchedulingEquivalenceHashing SkipReassignmentForPodOwnedWorkloads
    TASFailedNodeReplacement TASFailedNodeReplacementFailFast TASHandleOverlappingFlavors TASMultiLayerTopology
    TASProfileMixed TASRecomputeAssignmentWithinSchedulingCycle TASReplaceNodeOnNodeTaints
    TASReplaceNodeOnPodTermination TopologyAwareScheduling""".split()  # noqa: SIM905
# Either way these change no decision, or only those about objects that show for themselves that they use the feature.
_GATES_EITHER_WAY = """AssignQueueLabelsForPods ConcurrentAdmission CustomMetricLabels
    DeferRayServiceFinalizationForRedisCleanup DynamicResourceAllocation ElasticJobsViaWorkloadSlices
    ElasticJobsViaWorkloadSlicesWithTAS FailureRecoveryPolicy KueueDRAIntegration KueueDRAIntegrationConsumableCapacity
    KueueDRAIntegrationExtendedResource KueueDRAIntegrationPartitionableDevices KueueDRARejectWorkloadsWhenDRADisabled
    LWSImmutableGroupSize LocalQueueMetrics MetricForWorkloadCreationLatency MetricsForCohorts
    MultiKueueAdaptersForCustomJobs MultiKueueAllowInsecureKubeconfigs MultiKueueClusterProfile ObjectRetentionPolicies
    PodIntegrationValidateGroupOwner PropagateBatchJobLabelsToWorkload QueueVisibility
    RejectUpdatesToCQWithInvalidOnFlavors SanitizePodSets ShortWorkloadNames SkipAncestorCheckForDeletedWorkloads
    SkipFinalizersForPodsSuspendedByParent SparkApplicationIntegration TASAssignmentsEncodingByHostnamePrefix
    TASCacheNodeMatchResults TASCacheTopologyTree TASCachingRemainingResources TASValidateWorkloadSliceSize TLSOptions
    UnadmittedWorkloadsExplicitStatus UnadmittedWorkloadsObservability ValidateRayAndSparkJobUpdates
    VectorizedResourceRequests VisibilityOnDemand WorkloadIdentifierAnnotations WorkloadRequestUseMergePatch
    WorkloadResourceRequestsSummary WorkloadValidateResourcesAreNonNegative""".split()  # noqa: SIM905

_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Positive = Annotated[int, Field(ge=1, lt=2**31)]


class _Requeuing(Section):
    timestamp: Literal["Eviction", "Creation"] = "Eviction"
    backoff_limit_count: _Count | None = None
    backoff_base_seconds: _Count = 60
    backoff_max_seconds: _Count = 3600


class _PodsReady(Section):
    # Only v1beta1 has this field.
    enable: bool = False
    timeout: Duration = 0.0
    block_admission: bool | None = None
    recovery_timeout: Duration | None = None
    requeuing_strategy: _Requeuing = Field(default_factory=_Requeuing)


class _FairSharing(Section):
    # Only v1beta1 has this field.
    enable: bool = False
    preemption_strategies: list[Literal["LessThanOrEqualToFinalShare", "LessThanInitialShare"]] = []


class _AdmissionFairSharing(Section):
    usage_half_life_time: Duration = 0.0
    usage_sampling_interval: Duration = 0.0
    resource_weights: dict[ResourceName, Annotated[float, Field(ge=0, le=1e18)]] = {}


class _Transformation(Section):
    input: ResourceName
    strategy: Literal["Retain", "Replace"] = "Retain"
    multiply_by: str = ""
    outputs: Quantities = {}


class _Resources(Section):
    # These matter only to pods that claim devices, which say so themselves.
    harmless = frozenset({"deviceClassMappings"})

    quota_check_strategy: Literal["BlockUndeclared", "IgnoreUndeclared"] = "BlockUndeclared"
    exclude_resource_prefixes: list[str] = []
    transformations: list[_Transformation] = []


class _Integrations(Section):
    harmless = frozenset({"labelKeysToCopy"})
    unmodelled = frozenset({"podOptions"})

    frameworks: list[str] = []
    external_frameworks: list[str] = []


class _Incremental(Section):
    step_size: _Positive | None = None


class _MultiKueue(Section):
    harmless = frozenset({"origin", "externalFrameworks", "clusterProfile"})

    gc_interval: Duration | None = None
    worker_lost_timeout: Duration | None = None
    dispatcher_name: str = ""
    incremental_dispatcher_config: _Incremental = Field(default_factory=_Incremental)


class _Controller(Section):
    harmless = frozenset({"cacheSyncTimeout"})

    group_kind_concurrency: dict[str, _Positive] = {}


class _Connection(Section):
    qps: Annotated[float, Field(ge=-1e9, le=1e9)] | None = None
    burst: _Count | None = None


class _Configuration(Section):
    harmless = frozenset(
        """kind metadata health internalCertManagement leaderElection metrics objectRetentionPolicies pprofBindAddress
        queueVisibility tls visibilityServer webhook""".split()  # noqa: SIM905
    )

    api_version: str = ""
    namespace: str = "kueue-system"
    manage_jobs_without_queue_name: bool = False
    managed_jobs_namespace_selector: LabelSelector | None = None
    wait_for_pods_ready: _PodsReady = Field(default_factory=_PodsReady)
    client_connection: _Connection = Field(default_factory=_Connection)
    controller: _Controller = Field(default_factory=_Controller)
    integrations: _Integrations = Field(default_factory=_Integrations)
    multi_kueue: _MultiKueue = Field(default_factory=_MultiKueue)
    fair_sharing: _FairSharing | None = None
    admission_fair_sharing: _AdmissionFairSharing | None = None
    resources: _Resources = Field(default_factory=_Resources)
    feature_gates: dict[str, bool] = {}

    @property
    def is_v1beta1(self) -> bool:
        return self.api_version.endswith("v1beta1")

    def workers(self, kind: str) -> int:
        return self.controller.group_kind_concurrency.get(kind, 1)

    def strategies(self) -> tuple[str, ...]:
        if (fair := self.fair_sharing) is None or (self.is_v1beta1 and not fair.enable):
            return ()
        strategies = tuple(fair.preemption_strategies) or (FINAL_SHARE, INITIAL_SHARE) * self.is_v1beta1
        if strategies not in ((FINAL_SHARE,), (INITIAL_SHARE,), (FINAL_SHARE, INITIAL_SHARE)):
            problem = f"should be [{FINAL_SHARE}], [{INITIAL_SHARE}] or both in that order, or Kueue will not start"
            raise FieldError(["fairSharing", "preemptionStrategies"], problem)
        return strategies


def _parse(reading: Reading) -> Json:
    config, unmodelled = section(reading.manifest, _Configuration, remarks=reading.remarks), reading.remarks.unmodelled
    for gate, is_on in config.feature_gates.items():
        if gate not in (_ORCHESTRATED, _NO_PODS_READY, *_GATES_EITHER_WAY) and is_on != (gate in _GATES_ON):
            unmodelled[f"feature gate {gate:.80}"] = None
    if (dispatcher := config.multi_kueue.dispatcher_name) and dispatcher not in DISPATCHERS:
        unmodelled[f"dispatcher {dispatcher:.80}"] = None
    ready, resources, usage = config.wait_for_pods_ready, config.resources, config.admission_fair_sharing
    requeuing, namespaces = ready.requeuing_strategy, config.managed_jobs_namespace_selector
    # Before v1beta2 there was no limit on recovery unless one was given, and a limit of zero still means none.
    recovery = math.inf if config.is_v1beta1 and not ready.recovery_timeout else ready.recovery_timeout
    return {
        "frameworks": (*(config.integrations.frameworks or ["batch/job"]), *config.integrations.external_frameworks),
        "manage_jobs_without_queue_name": config.manage_jobs_without_queue_name,
        "managed_namespaces": namespaces.build() if namespaces else all_namespaces_but("kube-system", config.namespace),
        "recovery_timeout": math.inf if recovery == 0 else recovery,
        "requeuing": configuration.RequeuingStrategy(
            by_creation=requeuing.timestamp == "Creation",
            backoff_limit=requeuing.backoff_limit_count,
            backoff_base=float(requeuing.backoff_base_seconds),
            backoff_max=float(requeuing.backoff_max_seconds),
        ),
        "preemption_strategies": config.strategies(),
        "admission_fair_sharing": usage
        and configuration.AdmissionFairSharing(
            usage.usage_half_life_time, usage.usage_sampling_interval or 300.0, usage.resource_weights
        ),
        "exclude_resource_prefixes": tuple(resources.exclude_resource_prefixes),
        "transformations": tuple(
            configuration.ResourceTransformation(
                each.input,
                each.strategy == "Replace",
                each.multiply_by,
                {name: float(parse_quantity(text)) for name, text in each.outputs.items()},
            )
            for each in resources.transformations
        ),
        "ignore_undeclared": resources.quota_check_strategy == "IgnoreUndeclared",
        "job_workers": config.workers("Job.batch"),
        "pod_workers": config.workers("Pod"),
        "orchestrated_preemption": config.feature_gates.get(_ORCHESTRATED, False),
    }


def settings_of(manifest: Json) -> Iterator[tuple[str, str]]:
    """The settings that a Configuration stands for, as a scenario would write them."""
    config = section(manifest, _Configuration, remarks=Remarks(invalid={}))
    ready, multi, client = config.wait_for_pods_ready, config.multi_kueue, config.client_connection
    # A file in v1beta1 was written for a Kueue in which this wait was off until it was enabled, and then blocked.
    if config.feature_gates.get(_NO_PODS_READY) or (config.is_v1beta1 and not ready.enable):
        yield "wait-for-pods-ready", "never"
    else:
        yield "wait-for-pods-ready", str(ready.timeout or (300 if config.is_v1beta1 else 1800))
        yield "block-admission", str(config.is_v1beta1 if ready.block_admission is None else ready.block_admission)
    yield "workload-workers", str(config.workers(f"Workload.{GROUP}"))
    stated = {
        # A negative rate turns the limit off.
        "kueue-qps": client.qps and (client.qps if client.qps > 0 else 1e9),
        "kueue-burst": client.burst,
        "dispatcher": DISPATCHERS.get(multi.dispatcher_name),
        "dispatcher-step": multi.incremental_dispatcher_config.step_size,
        "gc-interval": "never" if multi.gc_interval == 0 else multi.gc_interval,
        "worker-lost-timeout": multi.worker_lost_timeout,
    }
    yield from ((key, str(value)) for key, value in stated.items() if value)


def _show(config: Configuration) -> Json:
    """It lacks what the settings hold."""
    requeuing, usage, recovery = config.requeuing, config.admission_fair_sharing, config.recovery_timeout
    strategy = {
        "timestamp": "Creation" if requeuing.by_creation else "Eviction",
        "backoffBaseSeconds": int(requeuing.backoff_base),
        "backoffMaxSeconds": int(requeuing.backoff_max),
    }
    if requeuing.backoff_limit is not None:
        strategy["backoffLimitCount"] = requeuing.backoff_limit
    transformations = [
        {
            "input": each.input,
            "strategy": "Replace" if each.replace else "Retain",
            "outputs": {name: format_decimal(amount) for name, amount in each.outputs.items()},
            **present(multiplyBy=each.multiply_by),
        }
        for each in config.transformations
    ]
    return show_selectors(managedJobsNamespaceSelector=config.managed_namespaces) | present(
        integrations={"frameworks": list(config.frameworks)},
        manageJobsWithoutQueueName=config.manage_jobs_without_queue_name,
        controller={"groupKindConcurrency": {"Job.batch": config.job_workers, "Pod": config.pod_workers}},
        waitForPodsReady=present(
            requeuingStrategy=strategy,
            recoveryTimeout=recovery and ("0s" if recovery == math.inf else f"{format_decimal(recovery)}s"),
        ),
        fairSharing=present(preemptionStrategies=list(config.preemption_strategies)),
        admissionFairSharing=usage
        and {
            "usageHalfLifeTime": f"{format_decimal(usage.half_life)}s",
            "usageSamplingInterval": f"{format_decimal(usage.sampling_interval)}s",
            **present(resourceWeights=dict(usage.resource_weights)),
        },
        resources=present(
            quotaCheckStrategy=config.ignore_undeclared and "IgnoreUndeclared",
            excludeResourcePrefixes=list(config.exclude_resource_prefixes),
            transformations=transformations,
        ),
        featureGates=present(**{_ORCHESTRATED: config.orchestrated_preemption}),
    )


CONFIGURATION = Converter(
    f"config.{GROUP}/v1beta2",
    "Configuration",
    Configuration,
    _parse,
    _show,
    older_versions=(f"config.{GROUP}/v1beta1",),
    has_spec=False,
    only_name=Configuration().name,
)
