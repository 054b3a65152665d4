"""Kueue's Configuration among a cluster's manifests."""

import math

import pytest
import yaml

from tests.support import scenario
from towtank.clusters.systems.kueue.objects.configuration import FINAL_SHARE, INITIAL_SHARE, Configuration
from towtank.errors import InputError
from towtank.manifests.kinds import read_all, show
from towtank.scenario.fleet import plan


def written(fields, version="v1beta2", rest=""):
    manifest = f"{{apiVersion: config.kueue.x-k8s.io/{version}, kind: Configuration, {fields}}}"
    return scenario(f"targets: [{{name: c, queues: [], manifests: [{manifest}]}}]\n{rest}")


def configured(*arguments, **keywords):
    cluster = plan(written(*arguments, **keywords)).fleet.by_name["c"]
    return Configuration.among(cluster.objects), cluster.settings


def test_what_the_file_leaves_out_has_the_default_of_the_code_and_not_of_the_shipped_file():
    config, settings = configured("health: {}")
    assert (config.frameworks, config.job_workers, settings.workload_workers) == (("batch/job",), 1, 1)
    assert (settings.wait_for_pods_ready, settings.block_admission, settings.kueue_qps) == (1800, False, 300)


@pytest.mark.parametrize(
    ("version", "fields", "timeout", "blocks", "recovery"),
    [
        ("v1beta2", "waitForPodsReady: {timeout: 2m, blockAdmission: true}", 120, True, None),
        ("v1beta2", "waitForPodsReady: {recoveryTimeout: 0s}", 1800, False, math.inf),
        (
            "v1beta2",
            "waitForPodsReady: {timeout: 2m}, featureGates: {DisableWaitForPodsReady: true}",
            math.inf,
            0,
            None,
        ),
        ("v1beta1", "waitForPodsReady: {enable: true}", 300, True, math.inf),
        ("v1beta1", "waitForPodsReady: {timeout: 2m}", math.inf, False, math.inf),
    ],
)
def test_each_version_has_its_own_defaults_for_pods_ready(version, fields, timeout, blocks, recovery):
    config, settings = configured(fields, version)
    assert (settings.wait_for_pods_ready, settings.block_admission) == (timeout, blocks)
    assert config.recovery_timeout == recovery


def test_a_setting_counts_above_the_file():
    _, settings = configured("clientConnection: {qps: 50, burst: 60}", rest="settings: {kueue-qps: 7}")
    assert (settings.kueue_qps, settings.kueue_burst) == (7, 60)


def test_v1beta1_turns_fair_sharing_on_with_a_flag():
    assert configured("fairSharing: {enable: true}", "v1beta1")[0].preemption_strategies == (FINAL_SHARE, INITIAL_SHARE)
    assert (
        configured(f"fairSharing: {{preemptionStrategies: [{FINAL_SHARE}]}}", "v1beta1")[0].preemption_strategies == ()
    )


@pytest.mark.parametrize("strategies", ["", f"{INITIAL_SHARE}, {FINAL_SHARE}"])
def test_strategies_with_which_kueue_would_not_start_are_refused(strategies):
    with pytest.raises(InputError, match="preemptionStrategies: should be"):
        written(f"fairSharing: {{preemptionStrategies: [{strategies}]}}")


def test_only_a_gate_that_changes_decisions_is_reported():
    gates = "PartialAdmission: false, TASBalancedPlacement: true, ReclaimablePods: true, LocalQueueMetrics: false"
    assert [each.split()[4] for each in written(f"featureGates: {{{gates}}}").warnings] == [
        "PartialAdmission",
        "TASBalancedPlacement",
    ]


def test_what_is_shown_reads_back_the_same():
    [(_, config)] = read_all(
        yaml.safe_load(f"""
        - kind: Configuration
          namespace: queues
          manageJobsWithoutQueueName: true
          integrations: {{frameworks: [pod], externalFrameworks: [Train.v1.example.com]}}
          controller: {{groupKindConcurrency: {{Pod: 3}}}}
          waitForPodsReady: {{recoveryTimeout: 90s, requeuingStrategy: {{timestamp: Creation, backoffLimitCount: 0}}}}
          fairSharing: {{preemptionStrategies: [{INITIAL_SHARE}]}}
          admissionFairSharing: {{usageHalfLifeTime: 168h, resourceWeights: {{cpu: 0.5}}}}
          featureGates: {{MultiKueueOrchestratedPreemption: true}}
          resources:
            quotaCheckStrategy: IgnoreUndeclared
            excludeResourcePrefixes: [rdma/]
            transformations: [{{input: example.com/slice, strategy: Replace, outputs: {{example.com/memory: 5Gi}}}}]
        """)
    )
    assert not config.managed_namespaces.matches({"kubernetes.io/metadata.name": "queues"})
    assert config.transformations[0].outputs == {"example.com/memory": 5 * 2**30}
    assert (config.requeuing.backoff_limit, config.admission_fair_sharing.half_life) == (0, 7 * 86400)
    assert read_all([show(config)]) == [(0, config)]
