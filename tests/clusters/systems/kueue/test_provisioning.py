import pytest
from msgspec.structs import replace

from tests.support import records, run
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Placement, Toleration
from towtank.clusters.kube.objects.provisioning import (
    ACCEPTED,
    ATOMIC,
    BOOKING_EXPIRED,
    CAPACITY_REVOKED,
    CHECK_CAPACITY,
    CLASS_NAME,
    CONSUMES,
    FAILED,
    PROVISIONED,
    QUEUED,
    ProvisioningRequest,
    ProvisioningStatus,
    RequestedPods,
)
from towtank.clusters.systems.kueue.objects.checks import PENDING, READY, REJECTED, RETRY, CheckState
from towtank.clusters.systems.kueue.objects.provisioning import (
    SAME_REQUIREMENTS,
    SAME_TEMPLATES,
    ProvisioningRequestConfig,
)
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.clusters.systems.kueue.objects.workload import PodSet, PodSetAssignment, Reservation, Workload
from towtank.clusters.systems.kueue.provisioning import next_state, requested_pods

GPU = "nvidia.com/gpu"
CONFIG = ProvisioningRequestConfig(name="config", provisioning_class=ATOMIC)


def answered(state, attempt=1, **status):
    status = ProvisioningStatus(state, "why", **status)
    return ProvisioningRequest(
        name=f"w-check-{attempt}", provisioning_class=ATOMIC, pod_sets=(RequestedPods("workers", 2),), status=status
    )


@pytest.mark.parametrize(
    ("before", "answer", "admitted", "after"),
    [
        (PENDING, "", False, PENDING),
        (PENDING, ACCEPTED, False, PENDING),
        (PENDING, PROVISIONED, False, READY),
        (PENDING, FAILED, False, RETRY),
        (READY, FAILED, True, RETRY),
        (READY, BOOKING_EXPIRED, False, RETRY),
        (READY, BOOKING_EXPIRED, True, READY),
        (READY, CAPACITY_REVOKED, True, REJECTED),
    ],
)
def test_the_check_follows_its_request(before, answer, admitted, after):
    workload = Workload(name="w").with_status(admitted_at=1.0 if admitted else None)
    assert next_state(CheckState("check", before), workload, CONFIG, answered(answer)).state == after


@pytest.mark.parametrize(
    ("strategy", "attempt", "state", "delay"),
    [
        ({}, 1, RETRY, 60),
        ({}, 2, RETRY, 120),
        ({}, 3, RETRY, 240),
        ({}, 4, REJECTED, 0),
        ({"most_retries": 0}, 1, REJECTED, 0),
        # 60 * 2**5 = 1920 is above the longest backoff.
        ({"most_retries": 9}, 6, RETRY, 1800),
        ({"first_backoff": 0}, 3, RETRY, 0),
    ],
)
def test_retries_back_off_until_they_run_out(strategy, attempt, state, delay):
    check, config = CheckState("check", retries=attempt - 1), replace(CONFIG, **strategy)
    after = next_state(check, Workload(name="w"), config, answered(FAILED, attempt))
    assert (after.state, after.requeue_after) == (state, delay)


def test_a_request_that_has_had_its_retry_causes_no_second():
    after = next_state(CheckState("check", retries=1), Workload(name="w"), CONFIG, answered(FAILED, attempt=1))
    assert (after.state, after.message) == (PENDING, "Retrying after failure: why")


def test_a_ready_check_points_the_requested_pods_to_what_was_provided():
    config = replace(CONFIG, selector_details={"example.com/pool": "Pool", "example.com/other": "Absent"})
    after = next_state(CheckState("check"), Workload(name="w"), config, answered(PROVISIONED, details={"Pool": "a"}))
    assert (after.node_selector, after.pod_sets) == ({"example.com/pool": "a"}, ("workers",))
    assert after.annotations == {CONSUMES: "w-check-1", CLASS_NAME: ATOMIC}


SPOT = Flavor("spot", node_labels={"kind": "spot"}, tolerations=(Toleration("spot"),))
FLAVORS = (Flavor("plain", node_labels={"kind": "plain"}), SPOT)


def reserved(*pod_sets, **counts):
    assignments = (PodSetAssignment(each.name, counts.get(each.name, each.count), {"cpu": "spot"}) for each in pod_sets)
    return Workload(name="w", pod_sets=pod_sets).with_status(reservation=Reservation("q", tuple(assignments)))


def test_a_request_is_for_the_admitted_number_of_pods_on_their_flavour():
    workload = reserved(PodSet("main", 8, {"cpu": 1}, Placement(node_selector={"disk": "ssd"})), main=5)
    [pods] = requested_pods(workload, CONFIG, FLAVORS)
    assert (pods.count, pods.spec.requests) == (5, {"cpu": 1})
    assert pods.spec.placement == Placement({"disk": "ssd", "kind": "spot"}, tolerations=SPOT.tolerations)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"launcher": 1, "master": 1, "workers": 3}),
        ({"managed_resources": (GPU,)}, {"master": 1, "workers": 3}),
        ({"managed_resources": ("example.com/tpu",)}, {}),
        ({"merge_policy": SAME_REQUIREMENTS}, {"launcher": 1, "master": 4}),
        # The master and the workers differ in their labels.
        ({"merge_policy": SAME_TEMPLATES}, {"launcher": 1, "master": 1, "workers": 3}),
    ],
)
def test_which_pod_sets_a_request_has(settings, expected):
    workload = reserved(
        PodSet("launcher", 1, {"cpu": 1}),
        PodSet("master", 1, {GPU: 8}, labels={"role": "master"}),
        PodSet("workers", 3, {GPU: 8}, labels={"role": "worker"}),
        PodSet("idle", 0, {GPU: 1}),
    )
    assert {
        each.name: each.count for each in requested_pods(workload, replace(CONFIG, **settings), FLAVORS)
    } == expected


GROWING = "{name: gpu, allocatable: {cpu: 8, nvidia.com/gpu: 8}, autoscale: {max: 3, provisioningTime: 5m}}"
FIXED = "{name: gpu, count: 2, allocatable: {cpu: 8, nvidia.com/gpu: 8}}"


def config(kind, more=""):
    spec = f"{{provisioningClassName: {kind}, {more}}}"
    return f"{{kind: ProvisioningRequestConfig, metadata: {{name: config}}, spec: {spec}}}"


def job(name="train", gang=2, run_for="10m", more=""):
    return f"{{name: {name}, cluster: c, queue: q, gang: {gang}, runFor: {run_for}, requests: {{{GPU}: 8}}, {more}}}"


def play(configured, nodes, *jobs, events="", flavor="{}", beside="", system="admiralty"):
    """The queue has more quota than any cluster here has room."""
    return run(f"""
        until: 3h
        system: {system}
        targets:
          - name: c
            nodes: [{nodes}]
            manifests: [{configured and configured + ","} {beside}
              {{kind: ResourceFlavor, metadata: {{name: any}}, spec: {flavor}}},
              {{kind: LocalQueue, metadata: {{name: q}}, spec: {{clusterQueue: q}}}},
              {{kind: AdmissionCheck, metadata: {{name: nodes}}, spec: {{
                controllerName: kueue.x-k8s.io/provisioning-request,
                parameters: {{apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: config}}}}}},
              {{kind: ClusterQueue, metadata: {{name: q}}, spec: {{
                namespaceSelector: {{}},
                admissionChecksStrategy: {{admissionChecks: [{{name: nodes}}]}},
                resourceGroups: [{{coveredResources: [cpu, {GPU}], flavors: [{{name: any, resources: [
                  {{name: cpu, nominalQuota: 999}}, {{name: {GPU}, nominalQuota: 999}}]}}]}}]}}}}]
        workload: [{", ".join(jobs)}]
        events: [{events}]
    """)


def states(result, name="train"):
    return [each.state for each in records(result, log.CheckChanged, pod=name)]


def admitted_at(result, name="train"):
    return next((each.at for each in records(result, log.WorkloadWritten, pod=name, admitted=True)), None)


def requests(result, verb):
    """The attempts that were created, or deleted."""
    written = records(result, log.ObjectWritten, kind="ProvisioningRequest", verb=verb)
    return [int(each.name.rpartition("-")[2]) for each in written]


def test_an_atomic_scale_up_admits_the_job_once_its_nodes_are_ordered():
    result = play(config(ATOMIC), GROWING, job())
    assert (states(result), admitted_at(result) < 11) == ([PENDING, READY], True)
    # The pods wait for five minutes, and cause no order of their own.
    assert [(each.node, each.pods) for each in records(result, log.ScaledUp)] == [("gpu-0", ()), ("gpu-1", ())]
    assert all(300 < each.scheduled < 322 for each in result.pods.values())
    assert (requests(result, "create"), requests(result, "delete"), result.findings) == ([1], [1], [])


def test_a_job_that_is_too_large_for_the_group_gets_no_node_and_holds_no_other_up():
    result = play(config(ATOMIC), GROWING, job("huge", gang=4), job(more="at: 1m"))
    assert (admitted_at(result, "huge"), states(result, "huge")) == (None, [PENDING])
    assert len(records(result, log.ScaledUp)) == 2
    assert result.pod("train-0").finished


@pytest.mark.parametrize("kind", [CHECK_CAPACITY, ATOMIC])
def test_without_a_node_group_a_job_is_held_until_there_is_room_for_all_of_it(kind):
    result = play(config(kind), FIXED, job("first", gang=1), job(more="at: 1m"))
    # The second job is tried at minutes 1, 2, 4, 8 and 16, and the first has ended by the last of these.
    assert admitted_at(result, "first") < 11
    assert 16 * 60 < admitted_at(result) < 17 * 60
    assert not any(each.reason for each in records(result, log.CycleEnded))


def test_jobs_that_arrive_together_share_the_groups_nodes_without_being_stranded():
    result = play(config(ATOMIC), GROWING, job(gang=2, more="count: 3"))
    # Each needs two of the three nodes, so they run one after another.
    starts = sorted(admitted_at(result, f"train-{index}") for index in range(3))
    assert starts[0] + 900 < starts[1] < starts[2] - 600
    assert (len(records(result, log.ScaledUp)), records(result, log.WorkloadEvicted)) == (2, [])


def test_a_job_whose_provided_node_is_lost_gets_another_only_through_a_new_request():
    result = play(config(ATOMIC), GROWING, job(run_for="1h"), events="{at: 10m, cluster: c, removeNodes: [gpu-0]}")
    # Its new pod consumes the old request, and so waits until Kueue gives up on the job's recovery.
    [eviction], (*_, last) = records(result, log.WorkloadEvicted), records(result, log.ScaledUp)
    assert (eviction.reason, last.at > eviction.at > 40 * 60) == ("PodsReadyTimeout", True)
    assert result.summary["ending"]["reason"] == "done"


def test_a_job_that_needs_no_managed_resource_needs_no_request():
    result = play(config(CHECK_CAPACITY, "managedResources: [example.com/tpu]"), FIXED, job())
    assert (admitted_at(result) < 1, requests(result, "create")) == (True, [])


def test_a_job_whose_requests_keep_failing_is_deactivated():
    result = play(config(CHECK_CAPACITY, "parameters: {noRetry: 'true'}"), FIXED, job(gang=3))
    assert [state for state in states(result) if state != PENDING] == [RETRY, RETRY, RETRY, REJECTED]
    assert requests(result, "create") == requests(result, "delete") == [1, 2, 3, 4]
    evictions = records(result, log.WorkloadEvicted)
    assert [each.reason for each in evictions] == ["AdmissionCheck"] * 3 + ["Deactivated"]
    # It waits 60 + 120 + 240 s, and each request waits for a scan.
    assert 420 < evictions[-1].at < 461
    assert result.summary["pods"]["scheduled"] == 0


def test_a_retry_succeeds_when_room_has_come_meanwhile():
    annotation = "at: 30s, jobAnnotations: {provreq.kueue.x-k8s.io/noRetry: 'true'}"
    result = play(config(CHECK_CAPACITY), FIXED, job("first", run_for="1m"), job(more=annotation))
    assert [state for state in states(result) if state != PENDING] == [RETRY, READY]
    assert result.pod("train-1").finished


def test_the_queue_is_inactive_until_its_check_has_a_config():
    result = play("", FIXED, job(), events=f"{{at: 5m, cluster: c, apply: [{config(CHECK_CAPACITY)}]}}")
    assert 300 < admitted_at(result) < 312


def test_a_change_of_class_replaces_a_waiting_request():
    result = play(config(CHECK_CAPACITY), GROWING, job(), events=f"{{at: 5m, cluster: c, apply: [{config(ATOMIC)}]}}")
    assert 300 < admitted_at(result) < 312
    assert requests(result, "create") == [1, 1]


def test_a_workers_check_holds_the_managers_job_until_it_is_ready():
    result = play(config(QUEUED), GROWING, job().replace("cluster: c, ", ""), system="multikueue")
    ready = records(result, log.CheckChanged, state=READY)
    assert [(each.cluster, each.check) for each in ready] == [("c", "nodes"), ("source", "multikueue")]
    assert ready[0].at > 300
    assert sorted(each.node for each in result.pods.values()) == ["gpu-0", "gpu-1"]


def test_the_request_of_a_job_that_is_deleted_goes_with_it():
    deletion = "{at: 2m, cluster: c, delete: {kind: Job, name: train}}"
    result = play(config(CHECK_CAPACITY), FIXED, job(gang=3), events=deletion)
    [gone] = records(result, log.ObjectWritten, kind="ProvisioningRequest", gone=True)
    assert 120 < gone.at < 122


def test_a_restart_of_kueue_makes_no_second_request():
    result = play(config(QUEUED), GROWING, job(), events="{at: 1m, cluster: c, restart: kueue}")
    assert (requests(result, "create"), len(records(result, log.ScaledUp))) == ([1], 2)
    assert result.pod("train-0").finished


TAINTED = GROWING.replace("autoscale", "taints: [{key: cloud.google.com/gke-queued, effect: NoSchedule}], autoscale")


@pytest.mark.parametrize("kind", ["Job", "PodGroup"])
def test_queued_provisioning_admits_the_job_once_its_own_nodes_have_come(kind):
    result = play(config(QUEUED), f"{TAINTED}, {FIXED.replace('name: gpu', 'name: idle')}", job(more=f"kind: {kind}"))
    assert 300 < admitted_at(result) < 322
    assert sorted(each.node for each in result.pods.values()) == ["gpu-0", "gpu-1"]
    assert not any(each.reason for each in records(result, log.CycleEnded))


def test_each_queued_job_runs_on_the_nodes_that_were_ordered_for_it():
    result = play(config(QUEUED), TAINTED, job("first", gang=1, run_for="1m"), job(gang=1, more="at: 3m"))
    # The first job's node is free again by the time that the second job starts.
    assert (result.pod("first").node, result.pod("train").node) == ("gpu-0", "gpu-1")


def test_a_job_that_outlasts_its_queued_nodes_is_deactivated():
    result = play(config(QUEUED, "parameters: {maxRunDurationSeconds: '900'}"), TAINTED, job(run_for="1h"))
    [eviction] = records(result, log.WorkloadEvicted)
    assert (eviction.reason, 1200 < eviction.at < 1232) == ("Deactivated", True)
    assert not any(each.finished for each in result.pods.values())


def test_a_pod_set_without_a_managed_resource_gets_its_node_in_the_usual_way():
    pod_sets = f"[{{name: launcher, requests: {{cpu: 12}}}}, {{name: worker, count: 2, requests: {{{GPU}: 8}}}}]"
    result = play(
        config(QUEUED, f"managedResources: [{GPU}]"),
        TAINTED + ", {name: cpu, allocatable: {cpu: 16}, autoscale: {max: 1}}",
        f"{{name: train, cluster: c, queue: q, runFor: 10m, podSets: {pod_sets}}}",
    )
    assert sorted(each.node for each in result.pods.values()) == ["cpu-0", "gpu-0", "gpu-1"]


def test_pods_that_shun_each_other_are_provided_with_a_node_each():
    term = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: w}}}"
    apart = f"{{affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}}}"
    small = job(gang=3, more=f"labels: {{app: w}}, spec: {apart}").replace(f"{GPU}: 8", f"{GPU}: 1")
    assert sorted(each.node for each in play(config(ATOMIC), GROWING, small).pods.values()) == [
        f"gpu-{index}" for index in range(3)
    ]


def test_domains_are_chosen_once_the_provided_nodes_have_come():
    result = play(
        config(ATOMIC),
        GROWING.replace("autoscale", "labels: {pool: gpu, rack: a}, autoscale"),
        job(more="annotations: {kueue.x-k8s.io/podset-required-topology: rack}"),
        flavor="{nodeLabels: {pool: gpu}, topologyName: racks}",
        beside="{kind: Topology, metadata: {name: racks}, spec: {levels: [{nodeLabel: rack}]}},",
    )
    assert 300 < admitted_at(result) < 400
    assert all(each.finished for each in result.pods.values())
