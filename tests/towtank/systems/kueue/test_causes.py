"""Each way in which Kueue stops a job is named as its cause, and the remedy that is given starts the job."""

import pytest
from msgspec.structs import replace

from tests.clusters.systems.kueue.manifests import (
    ONE_QUEUE,
    applied,
    cluster_queue,
    configuration,
    flavor,
    in_one_cluster,
    job,
    local_queue,
    manifest,
    with_checks,
)
from tests.support import run
from tests.support import run as towtank_run
from towtank import log
from towtank.analysis.analyzer import SavedLogAnalyzer
from towtank.clusters.systems.kueue.quota import QuotaNode
from towtank.systems.kueue.analysis.checks import QuotaExceeded

PROVISIONING = manifest(
    "AdmissionCheck",
    "nodes",
    "controllerName: kueue.x-k8s.io/provisioning-request, "
    "parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: room}",
)
ROOM = manifest("ProvisioningRequestConfig", "room", "provisioningClassName: check-capacity.autoscaling.x-k8s.io")
CHECKED = cluster_queue(with_checks("{name: nodes}"))
RACKED = manifest("ResourceFlavor", "plain", "topologyName: racks, nodeLabels: {kubernetes.io/hostname: n}")
RACKS = manifest("Topology", "racks", "levels: [{nodeLabel: kubernetes.io/hostname}]")
IN_COHORT = (flavor(), cluster_queue("cohortName: a"), local_queue(), manifest("Cohort", "a", "parentName: b"))


def top_cause(run):
    cause = run.summary["causes"][0]
    return cause["cause"], cause["detail"]


@pytest.mark.parametrize(
    ("manifests", "words", "remedy"),
    [
        ((flavor(), cluster_queue("stopPolicy: Hold"), local_queue()), "ClusterQueue cq is on hold", cluster_queue()),
        ((flavor(), cluster_queue(), local_queue("stopPolicy: Hold")), "LocalQueue q is on hold", local_queue()),
        ((cluster_queue(), local_queue()), "the ResourceFlavor plain, which does not exist", flavor()),
        ((RACKED, cluster_queue(), local_queue()), "the Topology racks, which does not exist", RACKS),
        ((flavor(), CHECKED, local_queue()), "the AdmissionCheck nodes, which does not exist", cluster_queue()),
        ((flavor(), CHECKED, local_queue(), PROVISIONING), "AdmissionCheck nodes of the ClusterQueue cq is inac", ROOM),
        ((*IN_COHORT, manifest("Cohort", "b", "parentName: a")), "each other's parents", manifest("Cohort", "b")),
        (
            (flavor(), cluster_queue().replace("namespaceSelector: {}, ", ""), local_queue()),
            "does not select the job's namespace",
            cluster_queue(),
        ),
    ],
)
@pytest.mark.parametrize("kind", ["Job", "Pod"])
def test_a_closed_queue_is_the_cause_until_its_remedy_is_applied(manifests, words, remedy, kind):
    run = in_one_cluster(manifests, [job("j", 1, f"runFor: 10s, kind: {kind}")], [applied(100, remedy)])
    cause, detail = top_cause(run)
    assert cause == "closed-queue" and words in detail
    assert 100 < run.pod("j").scheduled < 125


def test_a_job_of_a_namespace_that_is_selected_is_not_blamed_for_its_neighbour():
    selective = cluster_queue().replace("{}", "{matchLabels: {kubernetes.io/metadata.name: default}}")
    manifests = [flavor(), selective, local_queue(), local_queue(namespace="other")]
    jobs = [job("shut-out", more="namespace: other"), job("first", more="runFor: 60s"), job("next", more="at: 5s")]
    seconds = {
        each["cause"]: each["seconds"] for each in in_one_cluster(manifests, jobs, until="80s").summary["causes"]
    }
    assert (round(seconds["closed-queue"], -1), round(seconds["queue-quota"], -1)) == (80, 60)


def test_a_job_that_must_have_a_queue_and_names_none_is_told_so():
    manifests = [*ONE_QUEUE, configuration("manageJobsWithoutQueueName: true")]
    jobs = ["{name: j, cluster: c, gang: 1, requests: {cpu: 1}}"]
    assert top_cause(in_one_cluster(manifests, jobs, until="50s"))[1].startswith("it names no queue")
    assert in_one_cluster([*manifests, local_queue(name="default")], jobs).pod("j").scheduled < 2


def test_two_teams_whose_local_queues_share_a_name_are_told_apart():
    manifests = [*ONE_QUEUE, cluster_queue(name="theirs"), local_queue(to="theirs", namespace="other")]
    jobs = [job("theirs", more="namespace: other, at: 1s"), job("first", more="runFor: 60s"), job("j", more="at: 5s")]
    run = in_one_cluster(manifests, jobs)
    assert top_cause(run) == ("queue-quota", "the quota of the queue cq for cpu is in use")


@pytest.mark.parametrize(
    ("manifests", "jobs", "cause", "detail"),
    [
        ((RACKED, RACKS, cluster_queue(plain=99), local_queue()), [job("j", 65)], "topology", "in the queue cq"),
        (
            (flavor(), cluster_queue(with_checks("{name: nodes}"), plain=99), local_queue(), PROVISIONING, ROOM),
            [job("j", 65)],
            "admission-check",
            "the check nodes waits for the autoscaler",
        ),
        (
            ONE_QUEUE,
            [job("j", 2, "gang: 3, jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: '1'}")],
            "admitted-in-part",
            "",
        ),
        (
            ONE_QUEUE,
            [job("j", 1, "jobAnnotations: {kueue.x-k8s.io/admission-gated-by: example.com/budget}")],
            "admission-check",
            "it is gated by example.com/budget",
        ),
        (
            ONE_QUEUE,
            [job("j", 1, "runFor: 1h, jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: '5'}"), job("k", 1, "at: 50s")],
            "failed",
            "Deactivated: MaximumExecutionTimeExceeded",
        ),
        (
            (*ONE_QUEUE, configuration("integrations: {frameworks: [pod]}")),
            [job("j", 1, "suspend: true")],
            "unmanaged",
            "",
        ),
        (
            ONE_QUEUE,
            [job("db", 2, "kind: StatefulSet, count: 3")],
            "queue-quota",
            "it asks for more cpu than the whole",
        ),
    ],
)
def test_what_else_holds_a_job_back_is_named(manifests, jobs, cause, detail):
    run = in_one_cluster(manifests, jobs, until="55s")
    assert top_cause(run)[0] == cause and top_cause(run)[1].startswith(detail)
    assert run.findings == []


def test_a_job_that_can_never_have_one_resource_is_not_said_to_wait_for_another():
    both = cluster_queue().replace("[cpu]", "[cpu, memory]").replace("4}", "4}, {name: memory, nominalQuota: 1Gi}")
    large = "{name: j, cluster: c, queue: q, at: 2s, requests: {cpu: 4, memory: 2Gi}}"
    run = in_one_cluster([flavor(), both, local_queue()], [job("first"), large], until="60s")
    assert "more memory than the whole quota" in top_cause(run)[1]


@pytest.mark.parametrize(
    ("cohort", "change", "owner"),
    [
        ("root", {"quota": {"cpu": 1000}}, "the cohort root to 6 of 5"),
        ("department", {"borrowing_limit": {"cpu": 1000}}, "the cohort department to 6 of 5"),
    ],
)
def test_the_check_of_quota_covers_every_limit_up_the_tree(cohort, change, owner):
    def quota(cpu):
        return f"resourceGroups: [{{flavors: [{{name: plain, resources: [{{name: cpu, nominalQuota: {cpu}}}]}}]}}]"

    tree = [manifest("Cohort", "root", quota(2)), manifest("Cohort", "department", f"parentName: root, {quota(0)}")]
    run = in_one_cluster([flavor(), cluster_queue("cohortName: department"), local_queue(), *tree], [job("j", 6)])
    assert run.pod("j").scheduled is not None and run.findings == []
    smaller = [
        replace(each, flavors=(replace(each.flavors[0], **change),))
        if isinstance(each, log.CohortWritten) and each.name == cohort
        else each
        for each in run.records
    ]
    analyzer = SavedLogAnalyzer()
    analyzer.observers.add(check := QuotaExceeded(analyzer.replay))
    [finding] = check.finish(analyzer.read(smaller).end)
    assert owner in finding.detail


def test_a_queue_that_borrows_all_that_the_nodes_have_is_not_told_that_quota_alone_would_help():
    shared = manifest(
        "Cohort", "all", "resourceGroups: [{flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 4}]}]}]"
    )
    manifests = [flavor(), cluster_queue("cohortName: all", plain=0), local_queue(), shared]
    run = in_one_cluster(manifests, [job("j", 2, "count: 5, runFor: 30s")], cpu=4)
    assert top_cause(run)[0] == "cohort-quota"
    details = {each["detail"] for each in run.summary["causes"][0]["parts"]}
    assert details == {"the queue cq needs to borrow cpu in the cohort all, and the nodes have no room either"}


def test_a_worker_that_does_not_manage_the_kind_is_the_cause():
    run = towtank_run(f"""
        system: multikueue
        until: 3m
        targets:
          - name: w
            nodes: [{{name: n, allocatable: {{cpu: 4}}}}]
            queues: [{{name: q, quota: {{cpu: 4}}}}]
            manifests: [{configuration("integrations: {frameworks: [batch/job]}")}]
        workload: [{{name: j, queue: q, gang: 1, framework: jobset.x-k8s.io/jobset, requests: {{cpu: 1}}}}]
        """)
    assert top_cause(run)[0] == "unmanaged"


def test_the_check_finds_a_fault_in_the_models_own_sums(monkeypatch):
    text = """
        targets:
          - name: c
            nodes: [{name: n, allocatable: {cpu: 64}}]
            queues:
              - {name: a, cohort: all, quota: {cpu: 1}}
              - {name: b, cohort: all, quota: {cpu: 4}, lendingLimit: {cpu: 1}}
        workload: [{name: j, cluster: c, queue: a, gang: 1, count: 3, runFor: 10s, requests: {cpu: 1}}]
    """
    assert run(text).findings == []
    right = QuotaNode._balance
    monkeypatch.setattr(QuotaNode, "_balance", lambda node, key: right(node, key) + 1000)
    assert "took the cohort all to 3 of 2 cpu" in run(text).findings[0].detail
