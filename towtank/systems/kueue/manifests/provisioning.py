"""The manifest of a ProvisioningRequestConfig."""

from typing import Literal

from pydantic import Field

from towtank.clusters.kube.objects.provisioning import CLASSES, LONGEST_RUN, MAX_RUN_DURATION, QUEUED, run_duration
from towtank.clusters.systems.kueue.objects.provisioning import ProvisioningRequestConfig
from towtank.manifests.converter import Reading
from towtank.manifests.fields import FieldError, Json, Section, present, section
from towtank.manifests.names import LabelKey, ResourceName
from towtank.systems.kueue.manifests.referenced import kueue_converter


class _RetryStrategy(Section):
    backoff_limit_count: int = Field(default=3, ge=0, lt=2**31)
    backoff_base_seconds: int = Field(default=60, ge=0, lt=2**31)
    backoff_max_seconds: int = Field(default=1800, ge=0, lt=2**31)


class _Selector(Section):
    key: LabelKey
    value_from_provisioning_class_detail: str = Field(min_length=1)


class _Updates(Section):
    node_selector: list[_Selector] = Field(default=[], max_length=8)


class _Spec(Section):
    provisioning_class_name: str
    parameters: dict[str, str] = Field(default={}, max_length=100)
    managed_resources: list[ResourceName] = Field(default=[], max_length=100)
    retry_strategy: _RetryStrategy = _RetryStrategy()
    pod_set_updates: _Updates = _Updates()
    pod_set_merge_policy: Literal["IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements"] | None = None


def _parse(reading: Reading) -> Json:
    spec = section(reading.manifest, _Spec, "spec", remarks=reading.remarks)
    if (name := spec.provisioning_class_name) not in CLASSES:
        problem = f"the class {name:.253} is not modelled; use one of {', '.join(CLASSES)}"
        raise FieldError(["spec", "provisioningClassName"], problem)
    if name == QUEUED:
        if run_duration(spec.parameters) is None:
            problem = f"should be a whole number of seconds from 1 to {LONGEST_RUN}"
            raise FieldError(["spec", "parameters", MAX_RUN_DURATION], problem)
        # GKE has more parameters. Cluster Autoscaler ignores those that it does not know, and so does the model.
        reading.remarks.unmodelled |= {
            f"parameter {key:.80}": None for key in spec.parameters if key != MAX_RUN_DURATION
        }
    retry, selectors = spec.retry_strategy, spec.pod_set_updates.node_selector
    return {
        "provisioning_class": name,
        "parameters": spec.parameters,
        "managed_resources": tuple(spec.managed_resources),
        "most_retries": retry.backoff_limit_count,
        "first_backoff": retry.backoff_base_seconds,
        "longest_backoff": retry.backoff_max_seconds,
        "selector_details": {each.key: each.value_from_provisioning_class_detail for each in selectors},
        "merge_policy": spec.pod_set_merge_policy or "",
    }


def _show(config: ProvisioningRequestConfig) -> Json:
    selectors = [
        {"key": key, "valueFromProvisioningClassDetail": each} for key, each in config.selector_details.items()
    ]
    spec = present(
        provisioningClassName=config.provisioning_class,
        parameters=dict(config.parameters),
        managedResources=list(config.managed_resources),
        retryStrategy={
            "backoffLimitCount": config.most_retries,
            "backoffBaseSeconds": config.first_backoff,
            "backoffMaxSeconds": config.longest_backoff,
        },
        podSetUpdates=present(nodeSelector=selectors),
        podSetMergePolicy=config.merge_policy,
    )
    return {"spec": spec}


CONFIG = kueue_converter("ProvisioningRequestConfig", ProvisioningRequestConfig, _parse, _show)
