import pytest

from tests.clusters.kube.controllers.autoscaler.rig import (
    MINUTE,
    SCAN,
    Rig,
    group,
    members,
    near,
    node,
    pod,
    pods,
)
from towtank.clusters.kube.objects import Node, Pod, Taint
from towtank.clusters.kube.objects.provisioning import (
    ACCEPTED,
    ATOMIC,
    BOOKING_EXPIRED,
    CAPACITY_REVOKED,
    CHECK_CAPACITY,
    CONSUMES,
    FAILED,
    PROVISIONED,
    QUEUED,
    QUEUED_LABEL,
    QUEUED_TAINT,
    ProvisioningRequest,
    RequestedPods,
)

DAY = 86400


def request(name, kind, *pod_sets, **parameters):
    """Each pod set is a count and an example."""
    sets = tuple(RequestedPods(example.name, count, example.spec, example.labels) for count, example in pod_sets)
    return ProvisioningRequest(
        name=name, namespace="default", provisioning_class=kind, parameters=parameters, pod_sets=sets
    )


def status(rig, name="r"):
    return rig.get(ProvisioningRequest, name).status


def consumers(count, cpu, **options):
    return pods("consumer", count, cpu, annotations={CONSUMES: "r"}, **options)


@pytest.mark.parametrize(
    ("pod_sets", "state"),
    [
        # The two nodes have 4 and 3 CPUs free.
        ([(2, pod("w", 3))], PROVISIONED),
        ([(3, pod("w", 2))], PROVISIONED),
        ([(2, pod("w", 4))], ACCEPTED),
        ([(2, pod("w", 3)), (1, pod("launcher", 1))], PROVISIONED),
        ([(2, pod("w", 3)), (1, pod("launcher", 2))], ACCEPTED),
        ([(3, pod("w", 1, app="w", anti_affinity=near("w")))], ACCEPTED),
    ],
)
def test_check_capacity_needs_room_for_every_pod_and_orders_nothing(pod_sets, state):
    present = [node("a", 4), node("b", 4), pod("runs", 1, on="b")]
    with Rig(group("n"), holding=[*present, request("r", CHECK_CAPACITY, *pod_sets)]) as rig:
        rig.wait()
        assert (status(rig).state, rig.ordered) == (state, {})


@pytest.mark.parametrize(
    ("freed", "found"),
    [
        # It waits 1, 2, 4, 8 and then 10 minutes between its tries, which so fall at these minutes.
        (0.5, 1),
        (2, 3),
        (4, 7),
        (9, 15),
        (17, 25),
        (27, 35),
    ],
)
def test_a_request_without_room_is_tried_again_after_a_backoff(freed, found):
    with Rig(holding=[node("a", 4), pod("runs", 4, on="a"), request("r", CHECK_CAPACITY, (1, pod("w", 4)))]) as rig:
        rig.wait(freed * MINUTE)
        rig.delete(Pod, "runs")
        rig.wait(11 * MINUTE)
        # Each try waits for a scan.
        assert found * MINUTE <= status(rig).provisioned_at <= found * MINUTE + 70


@pytest.mark.parametrize(
    ("kind", "value", "state"),
    [(CHECK_CAPACITY, "true", FAILED), (CHECK_CAPACITY, "True", ACCEPTED), (ATOMIC, "true", ACCEPTED)],
)
def test_no_retry_fails_a_check_of_capacity_at_once(kind, value, state):
    with Rig(holding=[request("r", kind, (1, pod("w")), noRetry=value)]) as rig:
        rig.wait()
        assert status(rig).state == state


def test_a_request_fails_after_a_week_without_room():
    with Rig(holding=[request("r", ATOMIC, (1, pod("w")))], autoscaler_scan=3600) as rig:
        rig.wait(7 * DAY - 1)
        assert status(rig).state == ACCEPTED
        rig.wait(3602)
        assert (status(rig).state, status(rig).message) == (FAILED, "ProvisioningRequest is expired")


def test_booked_room_is_promised_to_no_other_request_for_ten_minutes():
    both = [request(name, CHECK_CAPACITY, (1, pod("w", 3))) for name in ("first", "later")]
    with Rig(holding=[node("a", 4), *both]) as rig:
        rig.wait(9 * MINUTE)
        assert (status(rig, "first").state, status(rig, "later").state) == (PROVISIONED, ACCEPTED)
        rig.wait(8 * MINUTE)
        assert (status(rig, "first").state, status(rig, "later").state) == (BOOKING_EXPIRED, PROVISIONED)


def test_a_request_that_fails_to_find_room_books_none():
    both = request("first", CHECK_CAPACITY, (2, pod("w", 3))), request("later", CHECK_CAPACITY, (1, pod("w", 3)))
    with Rig(holding=[node("a", 4), *both]) as rig:
        rig.wait()
        assert (status(rig, "first").state, status(rig, "later").state) == (ACCEPTED, PROVISIONED)


def test_a_booking_ends_when_all_of_its_pods_have_room():
    with Rig(holding=[node("a", 4), request("r", CHECK_CAPACITY, (2, pod("w", 1)))]) as rig:
        rig.wait()
        first, second = consumers(2, 1, on="a")
        rig.add(first)
        rig.wait()
        assert status(rig).state == PROVISIONED
        rig.add(second)
        rig.wait()
        assert (status(rig).state, status(rig).message) == (
            BOOKING_EXPIRED,
            "Capacity booking consumed: all pods scheduled",
        )


def test_a_booking_keeps_an_empty_node():
    some = group("n", 4)
    with Rig(some, holding=members(some, 2)) as rig:
        rig.wait(5 * MINUTE)
        rig.add(request("r", CHECK_CAPACITY, (1, pod("w", 4))))
        # The booking lasts until minute 15, and the node is unneeded from then.
        rig.wait(19 * MINUTE)
        assert rig.nodes == ["n-0"]
        rig.wait(2 * MINUTE)
        assert rig.nodes == []


def test_an_atomic_request_orders_what_is_lacking_and_succeeds_before_it_comes():
    with Rig(group("n", 4), holding=[node("a", 4), request("r", ATOMIC, (3, pod("w", 4)))]) as rig:
        rig.wait()
        assert (status(rig).state, rig.nodes) == (PROVISIONED, ["a"])
        assert [(each.node, each.group, each.request, each.pods) for each in rig.orders] == [
            ("n-0", "n", "default/r", ()),
            ("n-1", "n", "default/r", ()),
        ]


@pytest.mark.parametrize(
    ("groups", "pod_sets", "ordered"),
    [
        ([group("n", 4, most=2)], [(3, pod("w", 4))], []),
        ([group("a", 4, most=2), group("b", 4, most=2)], [(3, pod("w", 4))], []),
        ([group("exact", 4, most=2), group("big", 16)], [(3, pod("w", 4))], ["big-0"]),
        ([group("cpu", 8), group("gpu", 4, gpu=1)], [(1, pod("w", 4, gpu=1)), (1, pod("head", 8))], []),
        ([group("cpu", 8), group("gpu", 8, gpu=1)], [(1, pod("w", 4, gpu=1)), (1, pod("head", 8))], ["gpu-0", "gpu-1"]),
        ([group("pool", 4, consolidate_after=0)], [(1, pod("w", 4))], []),
        ([], [(1, pod("w", 4))], []),
    ],
)
def test_an_atomic_request_gets_all_of_its_nodes_from_one_group_or_gets_none(groups, pod_sets, ordered):
    with Rig(*groups, holding=[request("r", ATOMIC, *pod_sets)]) as rig:
        rig.wait(2 * SCAN)
        assert (list(rig.ordered), status(rig).state) == (ordered, PROVISIONED if ordered else ACCEPTED)


def test_two_atomic_requests_do_not_share_the_nodes_that_are_on_their_way():
    with Rig(group("n", 4, delay=600), holding=[request("r", ATOMIC, (2, pod("w", 4)))]) as rig:
        rig.wait()
        rig.add(*consumers(2, 4))
        rig.wait()
        rig.add(request("later", ATOMIC, (1, pod("w", 4))))
        rig.wait()
        assert [each.request for each in rig.orders] == ["default/r", "default/r", "default/later"]


def test_an_answer_that_could_not_be_written_is_written_later_without_a_second_order():
    with Rig(group("n", 4, delay=600), autoscaler_scan=100) as rig:
        rig.add(request("r", ATOMIC, (1, pod("w", 4))), request("queued", QUEUED, (1, pod("w", 4))))
        rig.wait(0.1)
        with rig.clock.running():
            rig.endpoint.set_state("down")
        rig.wait(300)
        assert status(rig).state == ""
        with rig.clock.running():
            rig.endpoint.set_state("up")
        rig.wait(200)
        assert (status(rig).state, status(rig, "queued").state, len(rig.orders)) == (PROVISIONED, ACCEPTED, 2)


QUEUED_POOL = group("dws", 4, taints=(Taint(QUEUED_TAINT, "true", "NoSchedule"),), most=3, delay=5 * MINUTE)


def test_a_queued_request_gets_new_nodes_and_succeeds_when_they_have_come():
    with Rig(QUEUED_POOL, holding=[node("idle", 64), request("r", QUEUED, (2, pod("w", 4)))]) as rig:
        rig.wait(4 * MINUTE)
        assert (status(rig).state, rig.nodes) == (ACCEPTED, ["idle"])
        rig.wait(2 * MINUTE)
        assert (status(rig).state, rig.nodes) == (PROVISIONED, ["idle", "dws-0", "dws-1"])
        assert status(rig).details["ResizeRequestName"] == rig.get(Node, "dws-1").labels[QUEUED_LABEL]


def test_a_queued_request_keeps_its_own_nodes_and_no_others():
    present = members(QUEUED_POOL, 1)
    with Rig(QUEUED_POOL, holding=[*present, request("r", QUEUED, (1, pod("w", 4)))]) as rig:
        # Its node comes at minute 5, is booked until minute 15, and has then to stand empty for ten more.
        rig.wait(24 * MINUTE)
        assert rig.nodes == ["dws-1"]
        rig.wait(2 * MINUTE)
        assert rig.nodes == []


def test_the_cloud_takes_queued_nodes_back_after_their_run_duration():
    with Rig(QUEUED_POOL, holding=[request("r", QUEUED, (1, pod("w", 4)), maxRunDurationSeconds="3600")]) as rig:
        rig.wait(6 * MINUTE)
        rig.add(*consumers(1, 4, on="dws-0"))
        rig.wait(58 * MINUTE)
        assert (status(rig).state, rig.nodes) == (BOOKING_EXPIRED, ["dws-0"])
        rig.wait(2 * MINUTE)
        assert (status(rig).state, rig.nodes) == (CAPACITY_REVOKED, [])


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (request("r", QUEUED, (4, pod("w", 4))), "No node group can add nodes for all of the pods"),
        (request("r", QUEUED, (1, pod("head")), (1, pod("w"))), "takes only one pod set"),
        (request("r", QUEUED, (1, pod("w")), maxRunDurationSeconds="1h"), "maxRunDurationSeconds must be"),
        (request("r", QUEUED, (1, pod("w")), maxRunDurationSeconds=str(8 * DAY)), "from 1 to 604800"),
    ],
)
def test_a_queued_request_that_cannot_be_met_fails(asked, message):
    with Rig(QUEUED_POOL, holding=[asked]) as rig:
        rig.wait()
        assert (status(rig).state, rig.ordered) == (FAILED, {})
        assert message in status(rig).message


def test_a_restart_does_not_order_for_a_queued_request_again():
    with Rig(QUEUED_POOL, holding=[request("r", QUEUED, (1, pod("w", 4)))]) as rig:
        rig.wait(MINUTE)
        rig.stop()
        rig.start()
        rig.wait(5 * MINUTE)
        assert (status(rig).state, list(rig.ordered)) == (PROVISIONED, ["dws-0"])


def test_the_nodes_of_a_request_that_was_deleted_come_and_then_go():
    with Rig(QUEUED_POOL, holding=[request("r", QUEUED, (1, pod("w", 4)))]) as rig:
        rig.wait(MINUTE)
        rig.delete(ProvisioningRequest, "r")
        rig.wait(5 * MINUTE)
        assert rig.nodes == ["dws-0"]
        rig.wait(10 * MINUTE)
        assert rig.nodes == []
