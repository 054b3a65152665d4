"""What Kueue manages: the default LocalQueue, the enabled integrations, and the managed namespaces."""

import pytest

from tests.clusters.systems.kueue.manifests import (
    cluster_queue,
    configuration,
    flavor,
    in_one_cluster,
    local_queue,
)
from tests.support import records, run
from towtank.clusters.fleet import log

ALL = "integrations: {frameworks: [batch/job, pod, deployment]}"
WITHOUT_NAME = f"{ALL}, manageJobsWithoutQueueName: true"
ONLY_OTHER = "managedJobsNamespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}"
JOB, POD, DEPLOYMENT = "gang: 1", "kind: Pod", "kind: Deployment"


def outcome(work, config=ALL, queue="q"):
    """The queue of each Workload that was made, and whether the work started."""
    queues = [local_queue(name=queue, namespace=namespace) for namespace in ("default", "kube-system")]
    manifests = [flavor(), cluster_queue(), *queues, configuration(config)]
    result = in_one_cluster(manifests, [f"{{name: a, cluster: c, requests: {{cpu: 1}}, {work}}}"], until="5s")
    return [each.queue for each in records(result, log.WorkloadWritten, verb="create")], not result.waiting


@pytest.mark.parametrize("kind", [JOB, POD, DEPLOYMENT])
def test_work_without_a_queue_joins_the_local_queue_named_default_of_its_own_namespace(kind):
    assert outcome(kind, queue="default") == (["default"], True)
    assert outcome(f"{kind}, namespace: other", queue="default") == ([], True)


def test_work_escapes_kueue_while_the_default_queue_is_stopped():
    manifests = [flavor(), cluster_queue(), local_queue("stopPolicy: Hold", name="default")]
    result = in_one_cluster(manifests, ["{name: a, cluster: c, gang: 1, requests: {cpu: 9}}"], until="5s")
    assert (records(result, log.WorkloadWritten), result.waiting) == ([], [])


def test_work_that_names_a_queue_does_not_fall_back_on_the_default_one():
    assert outcome(f"{JOB}, queue: q", queue="default") == (["q"], False)


@pytest.mark.parametrize("kind", [JOB, POD])
def test_work_without_a_queue_runs_freely_unless_kueue_is_told_to_manage_it(kind):
    assert outcome(kind) == ([], True)
    assert outcome(kind, WITHOUT_NAME) == ([""], False)


@pytest.mark.parametrize(
    ("work", "frameworks", "workloads"),
    [
        (JOB, "batch/job", ["q"]),
        (JOB, "pod", []),
        (f"{JOB}, framework: kubeflow.org/pytorchjob", "batch/job", []),
        (f"{JOB}, framework: kubeflow.org/pytorchjob", "kubeflow.org/pytorchjob", ["q"]),
        (POD, "batch/job", []),
        (DEPLOYMENT, "batch/job", []),
        (DEPLOYMENT, "deployment", ["q"]),
        (DEPLOYMENT, "pod", ["q"]),
    ],
)
def test_only_the_enabled_integrations_hold_work_back(work, frameworks, workloads):
    assert outcome(f"{work}, queue: q", f"integrations: {{frameworks: [{frameworks}]}}") == (workloads, True)


def test_the_pods_of_a_kind_that_is_not_enabled_join_the_default_queue_one_by_one():
    work = "gang: 2, framework: kubeflow.org/pytorchjob"
    assert outcome(work, queue="default") == (["default", "default"], True)


@pytest.mark.parametrize("work", [JOB, POD, f"{POD}, queue: default"])
def test_work_outside_the_managed_namespaces_is_left_alone(work):
    assert outcome(work, f"{WITHOUT_NAME}, {ONLY_OTHER}", queue="default") == ([], True)


def test_a_job_that_names_a_queue_outside_the_managed_namespaces_is_suspended_and_never_started():
    assert outcome(f"{JOB}, queue: q", f"{ALL}, {ONLY_OTHER}") == ([], False)


@pytest.mark.parametrize("kind", [JOB, POD])
def test_the_system_namespaces_never_meet_the_webhooks(kind):
    assert outcome(f"{kind}, queue: q, namespace: kube-system") == ([], True)


@pytest.mark.parametrize(("queues", "waiting"), [("queues: [{name: default, quota: {cpu: 1}}]", 1), ("", 0)])
def test_a_shorthand_queue_named_default_catches_work_but_a_supplied_one_does_not(queues, waiting):
    result = run(
        f"""
        system: multikueue
        until: 5s
        targets: [{{name: c, nodes: [{{name: n, allocatable: {{cpu: 8}}}}], {queues}}}]
        workload: [{{name: a, cluster: c, count: 2, requests: {{cpu: 1}}}}]
        """
    )
    assert len(result.waiting) == waiting
    assert len(records(result, log.WorkloadWritten, verb="create")) == 2 * waiting
