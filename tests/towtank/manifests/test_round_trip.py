"""Random manifests go into the model and back, and lose nothing that the model knows."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from towtank.clusters.kube.objects import Job, Pod, PodSpec
from towtank.manifests.fields import Remarks
from towtank.manifests.kinds import read, read_all, show, to_apply

FEW = settings(max_examples=25)


def mapping(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def one_of(*values):
    return st.sampled_from(values)


def some(items, least=0):
    return st.lists(items, min_size=least, max_size=2)


KEYS, VALUES = one_of("zone", "example.com/tier"), one_of("a", "1.30", "B_2")
LABELS = st.dictionaries(KEYS, VALUES)
EFFECTS, WEIGHTS = one_of("NoSchedule", "PreferNoSchedule", "NoExecute"), st.integers(1, 100)
AMOUNTS = {"cpu": one_of("0", "250m", "1.5"), "memory": one_of("129M", "2Gi"), "example.com/gpu": one_of("1", "8")}
RESOURCES = mapping(**AMOUNTS)
TAINTS = st.lists(mapping({"key": KEYS, "effect": EFFECTS}, value=VALUES), unique_by=lambda taint: taint["key"])
TOLERATIONS = some(mapping({"key": KEYS}, value=VALUES, effect=EFFECTS) | st.just({"operator": "Exists"}))
EXPRESSIONS = some(
    mapping({"key": KEYS, "operator": one_of("In", "NotIn"), "values": some(VALUES, 1)})
    | mapping({"key": KEYS, "operator": one_of("Exists", "DoesNotExist")})
)
SELECTOR, NODE_TERM = mapping(matchLabels=LABELS, matchExpressions=EXPRESSIONS), mapping(matchExpressions=EXPRESSIONS)
POD_TERM = mapping(
    {"topologyKey": KEYS}, labelSelector=SELECTOR, namespaceSelector=SELECTOR, namespaces=some(st.just("team"))
)


def affinity(required, preferred):
    return mapping(
        requiredDuringSchedulingIgnoredDuringExecution=required,
        preferredDuringSchedulingIgnoredDuringExecution=some(mapping({"weight": WEIGHTS, **preferred})),
    )


def containers(name, **optional):
    resources = mapping(requests=RESOURCES, limits=RESOURCES)
    each = mapping({"name": st.just(name), "image": st.just("app")}, resources=resources, **optional)
    return some(each, 1)


POD_AFFINITY = affinity(some(POD_TERM), {"podAffinityTerm": POD_TERM})
SPREAD = mapping(
    {"topologyKey": KEYS, "maxSkew": WEIGHTS, "whenUnsatisfiable": one_of("DoNotSchedule", "ScheduleAnyway")},
    labelSelector=SELECTOR,
    nodeAffinityPolicy=one_of("Honor", "Ignore"),
    nodeTaintsPolicy=one_of("Honor", "Ignore"),
)
PORT = mapping({"containerPort": st.just(80)}, hostPort=st.integers(1, 65535), protocol=one_of("TCP", "UDP"))
POD_SPEC = mapping(
    {"containers": containers("app", ports=st.lists(PORT, max_size=1)), "restartPolicy": one_of("Never", "OnFailure")},
    initContainers=containers("init", restartPolicy=st.just("Always")),
    overhead=mapping(cpu=AMOUNTS["cpu"]),
    nodeSelector=LABELS,
    tolerations=TOLERATIONS,
    affinity=mapping(
        nodeAffinity=affinity(mapping({"nodeSelectorTerms": some(NODE_TERM, 1)}), {"preference": NODE_TERM}),
        podAffinity=POD_AFFINITY,
        podAntiAffinity=POD_AFFINITY,
    ),
    topologySpreadConstraints=st.lists(SPREAD, max_size=1),
    priority=one_of(-5, 7, 2_000_001_000),
    preemptionPolicy=one_of("Never", "PreemptLowerPriority"),
    schedulerName=st.just("other"),
    schedulingGates=st.just([{"name": "wait"}]),
    volumes=st.just([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
)
ANNOTATIONS = mapping(
    **{
        "towtank/run-for": one_of("1m30s", "0.25"),
        "multicluster.admiralty.io/proxy-pod-scheduling-constraints": st.just("nodeSelector: {zone: a}"),
    }
)


def manifests(kind, annotations=ANNOTATIONS, **parts):
    metadata = mapping({"name": st.just("a.b")}, labels=LABELS, annotations=annotations)
    return mapping({"kind": st.just(kind), "metadata": metadata, **parts})


PODS = manifests("Pod", spec=POD_SPEC)
JOBS = manifests(
    "Job",
    spec=mapping(
        {"template": mapping({"spec": POD_SPEC, "metadata": mapping(labels=LABELS, annotations=ANNOTATIONS)})},
        parallelism=WEIGHTS,
        suspend=st.booleans(),
        managedBy=st.just("example.com/other"),
        ttlSecondsAfterFinished=one_of(0, 60),
    ),
)
NODES = manifests(
    "Node",
    mapping(**{"towtank/price": one_of("0", "0.1"), "towtank/mean-lifetime": st.just("6h")}),
    spec=mapping(taints=TAINTS, unschedulable=st.booleans()),
    status=mapping(allocatable=RESOURCES),
)


SHARED = {"stopPolicy": one_of("None", "HoldAndDrain"), "fairSharing": mapping(weight=one_of("0", "750m", "10"))}


@st.composite
def queues(draw):
    """A ClusterQueue, last, after its ResourceFlavors, its Cohort and a LocalQueue."""
    version, cohort = draw(one_of(("v1beta1", "cohort"), ("v1beta2", "cohortName")))
    names = draw(st.permutations(["default", "spot", "gpu"]))
    groups = []
    for covered, flavors in ((["cpu", "memory"], names[:2]), (["example.com/gpu"], names[2:]))[: draw(one_of(1, 2))]:
        quotas = [
            mapping(
                {"name": st.just(name), "nominalQuota": AMOUNTS[name]},
                borrowingLimit=AMOUNTS[name],
                lendingLimit=st.just(0),
            )
            for name in covered
        ]
        listed = [{"name": name, "resources": list(map(draw, quotas))} for name in flavors]
        groups.append({"coveredResources": covered, "flavors": listed})
    preemption = mapping(
        {"reclaimWithinCohort": one_of("LowerPriority", "Any")},
        withinClusterQueue=one_of("LowerPriority", "LowerOrNewerEqualPriority"),
        borrowWithinCohort=mapping({"policy": st.just("LowerPriority")}, maxPriorityThreshold=one_of(0, 9)),
    )
    fungibility = mapping(whenCanBorrow=st.just("TryNextFlavor"), whenCanPreempt=st.just("MayStopSearch"))
    spec = draw(
        mapping(
            queueingStrategy=st.just("StrictFIFO"),
            preemption=preemption,
            namespaceSelector=SELECTOR,
            flavorFungibility=fungibility,
            admissionScope=st.just({"admissionMode": "UsageBasedAdmissionFairSharing"}),
            admissionChecksStrategy=st.just({"admissionChecks": [{"name": "nodes", "onFlavors": names[:1]}]}),
            **SHARED,
        )
    )
    flavor = mapping(nodeLabels=LABELS, nodeTaints=TAINTS, tolerations=TOLERATIONS)
    written = [
        *(("ResourceFlavor", name, draw(flavor)) for name in names),
        (
            "Cohort",
            "all",
            draw(mapping(fairSharing=SHARED["fairSharing"])) | {"parentName": "a", "resourceGroups": groups},
        ),
        ("LocalQueue", "team", draw(mapping({"clusterQueue": st.just("main")}, **SHARED))),
        ("ClusterQueue", "main", spec | {cohort: "all", "resourceGroups": groups}),
    ]
    return [
        {"apiVersion": f"kueue.x-k8s.io/{version}", "kind": kind, "metadata": {"name": name}, "spec": spec}
        for kind, name, spec in written
    ]


def read_whole(manifests):
    remarks = Remarks()
    things = [thing for _, thing in read_all(manifests, remarks)]
    assert remarks == Remarks()
    return things


def without_extras(thing):
    """These annotations only repeat the object's fields."""
    if isinstance(thing, Job):
        thing = thing.with_template(without_extras(thing.template))
    return replace(thing, annotations={key: text for key, text in thing.annotations.items() if "towtank/" not in key})


@pytest.mark.parametrize("kind", [PODS, JOBS, NODES], ids=["pods", "jobs", "nodes"])
@FEW
@given(st.data())
def test_what_is_shown_reads_back_the_same(kind, data):
    [thing] = read_whole([data.draw(kind)])
    assert without_extras(read(show(without_extras(thing)))) == without_extras(thing)


@FEW
@given(queues())
def test_queues_read_back_the_same_and_keep_all_that_was_written(written):
    *_, cohort, local, queue = read_whole(written)
    assert read_whole([*to_apply(cohort), *to_apply(local), *to_apply(queue)])[-3:] == [cohort, local, queue]

    def flavors(manifest):
        groups = manifest["spec"]["resourceGroups"]
        return sorted(
            [(flavor["name"], [sorted(each) for each in flavor["resources"]]) for flavor in group["flavors"]]
            for group in groups
        )

    assert flavors(show(queue)) == flavors(written[-1])
    assert (queue.cohort, local.cluster_queue, local.namespace) == ("all", "main", "default")


def test_a_pod_to_apply_has_its_priority_from_a_class_and_the_limits_that_a_server_demands():
    requests = {"cpu": 2000, "example.com/gpu": 1, "hugepages-2Mi": 2**21}
    spec = PodSpec(requests, {"cpu": 1000}, priority=-5, never_preempts=True)
    own_class, pod = to_apply(Pod(name="a", namespace="default", spec=spec))
    assert (own_class["value"], own_class["preemptionPolicy"]) == (-5, "Never")
    assert pod["spec"]["priorityClassName"] == own_class["metadata"]["name"] == "towtank-minus-5-never-preempts"
    assert not {"priority", "preemptionPolicy"} & pod["spec"].keys()
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {
        "cpu": "2",
        "example.com/gpu": "1",
        "hugepages-2Mi": "2Mi",
    }
