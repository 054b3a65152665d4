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
    for name in (*KUBERNETES_PROGRAMS, "admiralty-agent", "admiralty-scheduler", "kueue"):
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
    [("reserve-loop", "ledger"), ("examples/seats.yaml", "Python")],
)
def test_so_it_does_for_plugins(programs, source, message):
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


def test_a_job_cannot_go_through_a_real_admiralty(programs):
    with pytest.raises(InputError, match="web is a Job whose pods are placed one by one"):
        plan_real(plan(scenario(FLEET.replace("{name: web}", "{name: web, gang: 2}"))), "source", programs)


def with_kueue(job="", cluster="", more=""):
    return f"""
targets:
  - {{name: c, nodes: [{{name: node, allocatable: {{cpu: 4}}}}], queues: [{{name: q, quota: {{cpu: 4}}}}], {cluster}}}
workload: [{{name: train, queue: q, {job}}}]
{more}"""


def holding(kind, spec):
    return (
        f"manifests: [{{apiVersion: kueue.x-k8s.io/v1beta2, kind: {kind}, metadata: {{name: default}}, spec: {spec}}}]"
    )


MANAGED = "system: multikueue\n"


@pytest.mark.parametrize(
    ("text", "real", "message"),
    [
        (with_kueue("cluster: c, podSets: [{name: a}, {name: b}]"), "c", "train has several `podSets`"),
        (with_kueue("cluster: c, framework: kubeflow.org/mpijob"), "c", "of the framework kubeflow.org/mpijob"),
        (with_kueue("cluster: c, age: 1h"), "c", "train has `age`"),
        (with_kueue("cluster: c, running: {admittedAgo: 1h}"), "c", "train has `running`"),
        (with_kueue("cluster: c").replace("train", "v1.2"), "c", "v1.2 has a name that cannot be its pods' hostname"),
        (
            with_kueue(
                "cluster: c", holding("AdmissionCheck", "{controllerName: kueue.x-k8s.io/provisioning-request}")
            ),
            "c",
            "AdmissionCheck default, which is for kueue.x-k8s.io/provisioning-request",
        ),
        (
            with_kueue("cluster: c", holding("ResourceFlavor", "{nodeLabels: {a: b}}")),
            "c",
            "two different flavours named default",
        ),
        (with_kueue("cluster: c, jobLabels: {kueue.x-k8s.io/priority-class: top}"), "c", "WorkloadPriorityClass top"),
        (with_kueue("cluster: c, kind: StatefulSet"), "c", "the Workload of train from its StatefulSet"),
        (
            with_kueue(
                "cluster: c",
                holding("ProvisioningRequestConfig", "{provisioningClassName: check-capacity.autoscaling.x-k8s.io}"),
            ),
            "c",
            "the ProvisioningRequestConfig default, which only the model can play",
        ),
        (with_kueue("kind: Pod"), "all", "it has admiralty and kueue"),
        (with_kueue(more=MANAGED), "source", "the real source cannot use the emulated c, because"),
        (with_kueue(more=MANAGED), "c", "only a real source can reach the real c"),
        (with_kueue(more=MANAGED + "settings: {remote-qps: 50}"), "all", "remote-qps is fixed in the programs' code"),
        (with_kueue(more=MANAGED + "with: [offer-on-reconnect]"), "all", "the switch offer-on-reconnect changes only"),
        (with_kueue(more=MANAGED).replace("{name: c,", "{name: c, count: 21,"), "all", "it has 21 workers"),
    ],
    ids=lambda value: "" if "\n" in value else None,
)
def test_it_names_what_a_real_kueue_cannot_play(programs, text, real, message):
    with pytest.raises(InputError, match=message):
        plan_real(plan(scenario(text)), real, programs)


def test_kueue_needs_its_program_and_the_config_folder_of_its_source(programs):
    def check(message):
        with pytest.raises(InputError, match=message):
            plan_real(plan(scenario(with_kueue("cluster: c"))), "c", programs)

    check("make kueue-config a link to the folder `config`")
    for name in ("manager/controller_manager_config.yaml", "webhook/manifests.yaml"):
        (path := programs / "kueue-config/components" / name).parent.mkdir(parents=True)
        path.write_text("kind: Any")
    check("does not store Workloads as kueue.x-k8s.io/v1beta2")
    (programs / "kueue").unlink()
    check("no executable kueue")


def test_kueues_program_is_not_needed_where_kueue_is_emulated(programs):
    (programs / "kueue").unlink()
    assert plan_real(plan(scenario(with_kueue("kind: Pod"))), "source", programs).emulated == ["c"]
