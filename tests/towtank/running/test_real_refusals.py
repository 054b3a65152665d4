"""What `--real` refuses before it starts anything."""

import pytest

from tests.support import scenario
from towtank.errors import InputError
from towtank.running.real.session import plan_real
from towtank.running.real.system import KUBERNETES_PROGRAMS
from towtank.scenario.fleet import plan

FLEET = """
targets: [{name: t, count: 2, nodes: [{name: node, allocatable: {cpu: 4}}]}]
workload: [{name: web}]
"""


@pytest.fixture
def programs(tmp_path):
    for name in (*KUBERNETES_PROGRAMS, "admiralty-agent", "admiralty-scheduler"):
        (tmp_path / name).write_text("#!/bin/sh\necho Kubernetes v1.30.3\n")
        (tmp_path / name).chmod(0o755)
    return tmp_path


@pytest.mark.parametrize(
    ("more", "real", "message"),
    [
        ("", "sorce", "source"),
        ("", "t-0", "only a real source can reach the real t-0; add source"),
        ("system: central", "t-0", "t-0 cannot be real, because central cannot reach a real cluster"),
        ("with: [prebind-keeps-polling]", "source", "the switch prebind-keeps-polling changes only the model"),
        ("with: [chaperon-failure-status]", "all", "t-0 cannot be real, because the switch chaperon-failure-status"),
        ("settings: {filter-timeout: 5s}", "source", "filter-timeout is fixed in the programs' code"),
        ("settings: {write-time: 50ms}", "source", "write-time describes an emulated cluster"),
        ("settings: {initial-backoff: 100ms}", "source", "whole seconds"),
        ("settings: {uptime: 1h}", "source", "wait for all of `uptime`"),
        ("events: [{at: 3s, cluster: t-0, extenderRejects: [node]}]", "all", "the event at 3 s is extenderRejects"),
        ("events: [{at: 3s, removeTarget: t-0}]", "source", "addTarget or removeTarget"),
        ("events: [{cluster: t-0, restart: kubelet}]", "all", "restarts its kubelet"),
    ],
)
def test_it_names_what_a_real_cluster_cannot_honour(programs, more, real, message):
    with pytest.raises(InputError, match=message):
        plan_real(plan(scenario(FLEET + more)), real, programs)


@pytest.mark.parametrize(
    ("source", "message"),
    [("reserve-loop", "ledger"), ("admitted-but-gated", "kueue"), ("examples/seats.yaml", "Python")],
)
def test_so_it_does_for_plugins_and_other_systems(programs, source, message):
    with pytest.raises(InputError, match=message):
        plan_real(plan(scenario(source)), "all", programs)


def test_what_concerns_only_emulated_targets_is_allowed(programs):
    more = "with: [chaperon-failure-status, proxy-filter-last]\nsettings: {candidate-timeout: 5s, parallelism: 64}"
    planned = plan_real(plan(scenario(FLEET + more)), "source", programs)
    assert (planned.real, planned.emulated) == (["source"], ["t-0", "t-1"])


def test_admiraltys_programs_are_needed_only_if_a_pod_asks_for_admiralty(programs):
    (programs / "admiralty-agent").unlink()
    with pytest.raises(InputError, match="no executable admiralty-agent; build"):
        plan_real(plan(scenario(FLEET)), "all", programs)
    direct = plan_real(plan(scenario(FLEET.replace("web", "web, cluster: t-0"))), "all", programs)
    assert (direct.real, direct.emulated) == (["t-0", "t-1"], [])


def test_another_release_of_the_scheduler_is_refused(programs):
    (programs / "kube-scheduler").write_text("#!/bin/sh\necho Kubernetes v1.34.1\n")
    with pytest.raises(InputError, match=r"v1\.34\.1"):
        plan_real(plan(scenario(FLEET)), "all", programs)


def test_a_real_cluster_cannot_be_sent_a_job(programs):
    with pytest.raises(InputError, match="no real Job controller"):
        plan_real(plan(scenario(FLEET.replace("{name: web}", "{name: web, gang: 2}"))), "source", programs)
