"""When a node counts as lost to a Workload, and when the Workload comes before the scheduler again."""

from heapq import heappop, heappush
from itertools import count
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.clusters.systems.kueue.topology.racks import GPUS, holding, in_flavor, node, pods, running, workload
from towtank.clusters.kube.objects import Placement, Taint, Toleration
from towtank.clusters.systems.kueue.objects.checks import PENDING, READY, CheckState
from towtank.clusters.systems.kueue.objects.topology import NODE_FAILURES
from towtank.clusters.systems.kueue.objects.workload import Eviction
from towtank.clusters.systems.kueue.topology.node_failures import hosts_of, shuts_out, with_failed_node
from towtank.clusters.systems.kueue.topology.second_pass import SecondPassQueue, needs_second_pass, no_replacement

HOLDER = running("ax1:2 ax2:1")
BROKEN = HOLDER.with_status(unhealthy_nodes=("ax2",))
DELAYED = holding(workload(pods(1)), [replace(in_flavor(pods(1)), topology_delayed=True)]).with_status(admitted_at=None)
PROVIDED = DELAYED.with_status(checks=(CheckState("nodes", READY),))
EVICTION = Eviction("Preempted", "", 0.0)


@pytest.mark.parametrize(
    ("holder", "needed"),
    [
        (HOLDER, False),
        (BROKEN, True),
        (HOLDER.with_status(unhealthy_nodes=("bx1",)), False),
        (BROKEN.with_status(finished=True), False),
        (BROKEN.with_status(eviction=EVICTION), False),
        (DELAYED, False),
        (DELAYED.with_status(checks=(CheckState("budget", PENDING), CheckState("nodes", READY))), False),
        (PROVIDED, True),
        (PROVIDED.with_status(reservation=None), False),
    ],
)
def test_who_needs_a_second_pass(holder, needed):
    assert needs_second_pass(holder) == needed


class Timers:
    """This stands in for Kueue's process."""

    def __init__(self):
        self.clock, self._timers, self._numbers = SimpleNamespace(now=0.0), [], count()

    def call_at(self, due, callback):
        heappush(self._timers, (due, next(self._numbers), callback))

    def fire(self):
        self.clock.now, _, callback = heappop(self._timers)
        callback()


def test_a_second_pass_that_keeps_failing_waits_twice_as_long_up_to_thirty_seconds():
    timers, woken = Timers(), []
    queue = SecondPassQueue(timers, lambda: woken.append(timers.clock.now))
    for _ in range(7):
        queue.update("train", PROVIDED)
        queue.update("train", PROVIDED)
        assert queue.take() == []
        timers.fire()
        assert queue.take() == ["train"]
    assert woken == [1, 3, 7, 15, 31, 61, 91]

    queue.update("train", HOLDER)
    queue.update("train", BROKEN)
    timers.fire()
    assert woken[-1] == 92


def test_a_workload_that_recovers_or_goes_leaves_the_queue():
    timers = Timers()
    queue = SecondPassQueue(timers, lambda: None)
    for key in ("recovers", "goes", "stays"):
        queue.update(key, BROKEN)
    queue.update("recovers", HOLDER)
    for _ in range(3):
        timers.fire()
    queue.update("goes", None)
    assert queue.take() == ["stays"]


DRAINING = Taint("draining", effect="NoExecute")
ANY = (Toleration(any_value=True),)


@pytest.mark.parametrize(
    ("fields", "of_pods", "of_flavor", "closed"),
    [
        ({}, (), (), False),
        ({"taints": (DRAINING,)}, (), (), True),
        ({"taints": (DRAINING,)}, ANY, (), False),
        ({"taints": (DRAINING,)}, (), ANY, False),
        ({"taints": (Taint("busy", effect="PreferNoSchedule"),)}, (), (), False),
        ({"unschedulable": True}, (), (), True),
        ({"unschedulable": True}, ANY, (), False),
        ({"taints": (Taint("node.kubernetes.io/unreachable", effect="NoExecute"),)}, ANY, (), True),
    ],
)
def test_which_nodes_shut_a_workload_out(fields, of_pods, of_flavor, closed):
    holder = running("ax1:2", placement=Placement(tolerations=of_pods))
    flavors = [replace(GPUS, tolerations=of_flavor), replace(GPUS, name="unused", tolerations=ANY)]
    assert shuts_out(node("ax1", 4, **fields), holder, flavors) == closed


def test_only_a_running_workload_has_nodes_to_lose():
    assert hosts_of(HOLDER) == ["ax1", "ax2"]
    for change in ({"admitted_at": None}, {"finished": True}, {"eviction": EVICTION}):
        assert hosts_of(HOLDER.with_status(**change)) == []


def test_the_first_lost_node_is_noted_and_a_second_evicts():
    assert with_failed_node(HOLDER, "ax2", 5.0) == BROKEN
    assert with_failed_node(BROKEN, "ax2", 5.0) == BROKEN
    status = with_failed_node(BROKEN, "ax1", 5.0).status
    message = "Workload eviction triggered due to multiple TAS assigned node failures, including: ax2, ax1"
    assert (status.eviction, status.unhealthy_nodes) == (Eviction(NODE_FAILURES, message, 5.0), ())


def test_the_eviction_for_want_of_a_replacement_names_the_node():
    message = "Workload was evicted as there was no replacement for unhealthy node(s): ax2"
    assert no_replacement(BROKEN, 5.0) == Eviction(NODE_FAILURES, message, 5.0)
