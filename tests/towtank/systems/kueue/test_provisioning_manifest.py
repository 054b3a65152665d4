import pytest

from towtank.clusters.kube.objects.provisioning import ATOMIC, CHECK_CAPACITY, QUEUED
from towtank.manifests.fields import FieldError, Remarks
from towtank.manifests.kinds import read_all, show

GPU = "nvidia.com/gpu"


def read(remarks=None, version="v1beta2", **spec):
    head = {"apiVersion": f"kueue.x-k8s.io/{version}", "kind": "ProvisioningRequestConfig", "metadata": {"name": "c"}}
    [(_, config)] = read_all([head | {"spec": spec}], remarks)
    return config


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
def test_a_config_has_kueues_defaults(version):
    config = read(version=version, provisioningClassName=CHECK_CAPACITY, retryStrategy={"backoffBaseSeconds": 0})
    assert (config.most_retries, config.first_backoff, config.longest_backoff) == (3, 0, 1800)
    assert (config.managed_resources, config.merge_policy) == ((), "")


def test_a_config_is_shown_as_it_was_written():
    spec = {
        "provisioningClassName": QUEUED,
        "parameters": {"maxRunDurationSeconds": "600"},
        "managedResources": [GPU],
        "retryStrategy": {"backoffLimitCount": 0, "backoffBaseSeconds": 5, "backoffMaxSeconds": 50},
        "podSetUpdates": {"nodeSelector": [{"key": "a.b/c", "valueFromProvisioningClassDetail": "ResizeRequestName"}]},
        "podSetMergePolicy": "IdenticalPodTemplates",
    }
    assert show(read(**spec))["spec"] == spec


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({}, "is missing"),
        ({"provisioningClassName": "reserve.example.com"}, "the class reserve.example.com is not modelled"),
        ({"provisioningClassName": ATOMIC, "podSetMergePolicy": "Always"}, "cannot be 'Always'"),
        ({"provisioningClassName": ATOMIC, "retryStrategy": {"backoffLimitCount": -1}}, "greater than or equal to 0"),
        ({"provisioningClassName": QUEUED, "parameters": {"maxRunDurationSeconds": "1h"}}, "whole number of seconds"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(spec, message):
    with pytest.raises(FieldError, match=message):
        read(**spec)


@pytest.mark.parametrize(
    ("kind", "named"), [(ATOMIC, []), (QUEUED, ["a ProvisioningRequestConfig's parameter ValidUntilSeconds"])]
)
def test_a_parameter_that_only_gke_would_read_is_named_as_not_modelled(kind, named):
    remarks = Remarks()
    read(remarks, provisioningClassName=kind, parameters={"ValidUntilSeconds": "60"})
    assert list(remarks.unmodelled) == named
