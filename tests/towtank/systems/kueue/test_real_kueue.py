"""What a real Kueue is given, and how its Workloads and messages are read. No program is needed."""

from dataclasses import fields

import pytest

from tests.support import scenario
from towtank.clusters.kube.objects import INSTANCE, Job, Namespace, Pod, PodSpec, Taint, submitted_name
from towtank.clusters.kube.settings import KubeSettings
from towtank.clusters.systems.kueue import keys, reasons
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue
from towtank.clusters.systems.kueue.objects.topology import DomainAssignment
from towtank.clusters.systems.kueue.objects.workload import Eviction
from towtank.clusters.systems.kueue.reasons import Reason, message_of
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings
from towtank.running.real.objects import Reader
from towtank.scenario.fleet import plan
from towtank.systems.kueue.installation import NOT_HOOKED
from towtank.systems.kueue.real.messages import read_inactivity, read_reasons
from towtank.systems.kueue.real.objects import KueueMarks
from towtank.systems.multikueue.real.manager import Manager, ManagerMarks

ZERO = 1_000_000_000
IN_USE = Reason(reasons.WAITING_FOR_QUOTA, "q", "a100", "nvidia.com/gpu", missing=2)
TAINTED = Reason(reasons.UNTOLERATED_TAINT, "q", "spot.eu", taint=Taint("spot", "", "NoSchedule"))
NO_RACK = 'topology "t" allows to fit only 1 out of 2 pod(s). Total nodes: 3; excluded: affinity: 1, resource "cpu": 1'
ALONE = """OVERLAPPING_TARGETS NO_LONGER_FITS PREEMPTION_GATED WAITING_FOR_PODS_READY NAMESPACE_MISMATCH FAILED_CHECKS
    CLUSTER_QUEUE_INACTIVE CLUSTER_QUEUE_MISSING CLUSTER_QUEUE_STOPPED LOCAL_QUEUE_MISSING LOCAL_QUEUE_INACTIVE
    LOCAL_QUEUE_STOPPED"""


@pytest.mark.parametrize(
    "told",
    [
        *([Reason(getattr(reasons, name), "q")] for name in ALONE.split()),
        [Reason(reasons.RESOURCE_UNAVAILABLE, "q", resource="memory")],
        [Reason(reasons.NODE_AFFINITY_MISMATCH, "q", "l4"), IN_USE, TAINTED],
        [IN_USE, Reason(reasons.WAITING_FOR_PREEMPTED, "q", targets=3)],
        [IN_USE, Reason(reasons.EXCEEDS_MAX_QUOTA, "q", "f", "cpu", 0, 1500, 4000, pod_set="worker", assumed=3000)],
        [Reason(code, "q", "f") for code in (reasons.FLAVOR_ONLY_TOPOLOGY, reasons.FLAVOR_WITHOUT_TOPOLOGY)],
        [Reason(reasons.TOPOLOGY_LEVEL_MISSING, "q", "f")],
        [Reason(reasons.TOPOLOGY_NO_FIT, "q", requested=2, capacity=1, detail=NO_RACK), TAINTED],
        [
            Reason(
                reasons.TOPOLOGY_NO_FIT, "q", requested=4, detail='topology "t" doesn\'t allow to fit any of 4 pod(s)'
            )
        ],
        [Reason(reasons.TOPOLOGY_FLAVORS, "q", detail="more than one TAS flavor assigned: a, b")],
        [Reason(reasons.OTHER, "q", detail="a patch says {this}")],
        [Reason(reasons.OTHER, "q", detail="couldn't assign flavors to pod set main: flavor f is too dear")],
    ],
    ids=lambda told: "+".join(reason.code for reason in told),
)
def test_a_message_gives_back_the_reasons_that_it_was_made_of(told):
    assert list(read_reasons(message_of(told), "q")) == told


@pytest.mark.parametrize(("text", "amount"), [("2k", 2000), ("1500M", 1_500_000_000), ("1e3", 1000), ("3Gi", 3 << 30)])
def test_an_amount_may_be_any_quantity(text, amount):
    message = (
        f"couldn't assign flavors to pod set main: insufficient unused quota for memory in flavor f, {text} more needed"
    )
    assert read_reasons(message, "q")[0].missing == amount


def test_a_queue_says_why_it_is_inactive():
    message = "Can't admit new workloads: is stopped, references missing ResourceFlavor(s): a,b.c, "
    message += "references inactive AdmissionCheck(s): k."
    assert [(each.code, each.flavor, each.name) for each in read_inactivity(message, "q")] == [
        (reasons.QUEUE_ON_HOLD, "", ""),
        (reasons.FLAVOR_NOT_FOUND, "a", ""),
        (reasons.FLAVOR_NOT_FOUND, "b.c", ""),
        (reasons.CHECK_INACTIVE, "", "k"),
    ]


def at(seconds):
    return f"2001-09-09T01:46:{40 + seconds}Z"


def condition(kind, status="True", reason="", message="", since=0):
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": at(since)}


def metadata(name, **more):
    return {
        "name": name,
        "namespace": "ml",
        "uid": f"uid-{name}",
        "resourceVersion": "7",
        "creationTimestamp": at(1),
        **more,
    }


CONTAINERS = {"containers": [{"name": "main", "image": "none", "resources": {"requests": {"cpu": "500m"}}}]}


@pytest.fixture
def reader():
    made = Reader([KueueMarks([])])
    made.zero = ZERO
    made.read("LocalQueue", {"metadata": metadata("team"), "spec": {"clusterQueue": "q"}})
    return made


def workload(reader, name, *conditions, annotations={}, **status):  # noqa: B006
    spec = {
        "queueName": "team",
        "priority": 5,
        "podSets": [{"name": "main", "count": 3, "template": {"spec": CONTAINERS}}],
    }
    manifest = {"metadata": metadata(name, annotations=annotations), "spec": spec}
    return reader.read("Workload", manifest | {"status": {"conditions": list(conditions), **status}})


@pytest.mark.parametrize(
    ("name", "annotations", "job"),
    [
        ("job-train-0-1a2b3", {}, ("Job", "train-0")),
        ("pod-web.1-00000", {}, ("Pod", "web.1")),
        ("job-like-12345", {"kueue.x-k8s.io/is-group-workload": "true"}, ("PodGroup", "job-like-12345")),
    ],
)
def test_a_workload_stands_for_its_job(reader, name, annotations, job):
    read = workload(reader, name, annotations=annotations)
    assert (read.job_kind, submitted_name(read)) == job


def test_an_admitted_workload_has_its_flavours_usage_and_domains(reader):
    hosts = {"individual": {"prefix": "node-", "roots": ["0", "1"]}}
    part = {"domainCount": 2, "valuesPerLevel": [{"universal": "r1"}, hosts], "podCounts": {"individual": [2, 1]}}
    assignment = {"name": "main", "count": 3, "flavors": {"cpu": "f"}, "resourceUsage": {"cpu": "1500m"}}
    assignment["topologyAssignment"] = {"levels": ["rack", "host"], "slices": [part]}
    read = workload(
        reader,
        "job-a-00000",
        condition("QuotaReserved", since=2),
        condition("Admitted", since=4),
        admission={"clusterQueue": "q", "podSetAssignments": [assignment]},
        reclaimablePods=[{"name": "main", "count": 1}],
    )
    reservation = read.status.reservation
    assert (read.created, reservation.at, read.status.admitted_at, read.status.reasons) == (1, 2, 4, ())
    assert (reservation.flavors, reservation.assignments[0].usage) == ({"cpu": "f"}, {"cpu": 1500})
    assert reservation.assignments[0].topology.domains == (
        DomainAssignment(("r1", "node-0"), 2),
        DomainAssignment(("r1", "node-1"), 1),
    )
    assert read.total_requests == {"cpu": 2 * 500, "pods": 2}


def test_a_preempted_workload_names_the_job_that_took_its_place_until_it_is_tried_again(reader):
    workload(reader, "job-urgent-00000")
    why = "Preempted to accommodate a workload (UID: uid-job-urgent-00000, JobUID: 1) due to prioritization"
    evicted = [condition("Evicted", "True", "Preempted", why, 9), condition("Preempted", reason="InClusterQueue")]
    status = workload(reader, "job-a-00000", *evicted, condition("QuotaReserved", "False", "Pending", why)).status
    assert status.eviction == Eviction("Preempted", why, 9, "urgent", "InClusterQueue")
    assert status.reasons == (Reason(reasons.EVICTED),)
    tried = condition("QuotaReserved", "False", "Pending", message_of([IN_USE]))
    assert workload(reader, "job-a-00000", *evicted, tried).status.reasons == (IN_USE,)


def test_a_deactivation_has_its_cause_and_a_backoff_its_end(reader):
    evicted = condition("Evicted", reason="DeactivatedDueToRequeuingLimitExceeded")
    status = workload(reader, "job-a-00000", evicted, requeueState={"count": 2, "requeueAt": at(15)}).status
    assert (status.eviction.reason, status.eviction.cause) == ("Deactivated", "RequeuingLimitExceeded")
    assert (status.backoffs, status.requeue_at) == (2, 15)


def test_a_workers_copy_of_a_pod_is_an_instance_and_a_failed_pod_has_not_finished(reader):
    copy = {"metadata": metadata("web", labels={keys.ORIGIN: "hub"}), "spec": CONTAINERS, "status": {"phase": "Failed"}}
    pod = reader.read("Pod", copy)
    assert (submitted_name(pod), INSTANCE in pod.annotations, pod.status.finished) == ("web", True, False)


def test_the_log_shows_a_waiting_pod_and_its_workload_as_the_model_has_them(reader):
    assert reader.as_logged(workload(reader, "pod-web-00000")).name == "web"
    pod = Pod(name="web", spec=PodSpec(gates=(keys.ADMISSION_GATE, "kueue.x-k8s.io/topology", "own")))
    assert reader.as_logged(pod).spec.gates == (keys.ADMISSION_GATE, "own")


def created_with(reader, thing):
    return [(each["kind"], each["metadata"].get("namespace")) for each in reader.manifests(thing)[1]]


def test_a_queue_of_the_shorthand_gets_a_local_queue_in_each_namespace_whichever_comes_first(reader):
    assert created_with(reader, ClusterQueue(name="q", quota={"cpu": 1})) == [
        ("ResourceFlavor", None),
        ("ClusterQueue", None),
        ("LocalQueue", "default"),
    ]
    assert ("LocalQueue", "ml") in created_with(reader, Namespace(name="ml"))
    assert created_with(reader, ClusterQueue(name="own", needs_local_queue=True)) == [("ClusterQueue", None)]


def test_a_bare_priority_becomes_a_class(reader):
    manifest, _ = reader.manifests(Job(name="a", annotations={keys.WORKLOAD_PRIORITY: "-3"}))
    assert manifest["metadata"]["labels"] == {keys.PRIORITY_CLASS: "towtank-minus-3"}


def test_a_deployments_pod_gets_the_labels_that_its_template_would_have_got(reader):
    reader.manifests(ClusterQueue(name="default"))
    manifest, _ = reader.manifests(Pod(name="web", annotations={keys.SUSPENDING_PARENT: "deployment"}))
    assert manifest["metadata"]["labels"] == {keys.MANAGED: "true", keys.QUEUE_NAME: "default"}


def manager(more=""):
    fleet = plan(scenario(f"system: multikueue\ntargets: [{{name: w}}]\nworkload: [{{name: a}}]\n{more}")).fleet
    cluster = fleet.by_name["source"]
    return cluster, cluster.settings or fleet.settings


def test_a_supplied_queue_has_the_check_and_catches_no_work_that_names_no_queue():
    cluster, _ = manager()
    reader = Reader([ManagerMarks(cluster.objects)])
    [queue] = [thing for thing in cluster.objects if isinstance(thing, ClusterQueue)]
    assert reader.manifests(queue)[0]["spec"]["admissionChecksStrategy"] == {
        "admissionChecks": [{"name": "multikueue"}]
    }
    assert NOT_HOOKED in reader.manifests(Pod(name="direct"))[0]["metadata"]["labels"]
    assert (
        NOT_HOOKED not in reader.manifests(Pod(name="a", labels={keys.QUEUE_NAME: "default"}))[0]["metadata"]["labels"]
    )


def test_the_program_is_told_only_what_the_scenario_changes():
    assert Manager().configuration(*manager()) == {"multiKueue": {"origin": "source"}}
    changed = manager("settings: {wait-for-pods-ready: never, gc-interval: never, kueue-qps: 20}")
    assert Manager().configuration(*changed) == {
        "featureGates": {"DisableWaitForPodsReady": True},
        "clientConnection": {"qps": 20},
        "multiKueue": {"gcInterval": "0.000000s", "origin": "source"},
    }


def test_every_setting_that_an_operator_can_change_reaches_the_program():
    ours = {each.name for each in fields(MultiKueueSettings) if each.metadata["reach"] == "operator"}
    assert set(Manager().changes(MultiKueueSettings())) == ours - {each.name for each in fields(KubeSettings)}
