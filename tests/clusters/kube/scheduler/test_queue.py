import math

import pytest
from msgspec.structs import replace

from towtank.clusters.fleet.spec import Settings
from towtank.clusters.kube.api.network import Network
from towtank.clusters.kube.objects import Pod, PodSpec, PodStatus
from towtank.clusters.kube.process import Machine, Process
from towtank.clusters.kube.scheduler.queue import SchedulingQueue
from towtank.clusters.kube.scheduler.status import Event
from towtank.clusters.sim.loop import ModelLoop

WEB = Pod(name="web")


class Bench:
    """A queue on a clock of its own, whose one plugin cares only for deleted pods."""

    def __init__(self):
        self.clock, self.moves = ModelLoop(), []
        process = Process(Machine(self.clock, Network(self.clock), 1, Settings(), self.moves.append), "c", "scheduler")
        self.queue = SchedulingQueue(process, "default", lambda pod: pod.spec.gates, {"fit": Event.POD_DELETED}, 300)

    def pop(self):
        with self.clock.running():
            task = self.clock.create_task(self.queue.pop())
            task.add_done_callback(lambda _: setattr(self, "popped_at", self.clock.now))
            self.clock.run_due(math.inf)
        return task.result()

    def put_to_sleep(self, pod):
        self.queue.add(pod)
        self.queue.add_failed(self.pop(), ["fit"])

    @property
    def part(self):
        return self.moves[-1].queue


@pytest.fixture
def bench():
    return Bench()


def test_pods_leave_by_priority_and_then_by_age(bench):
    for name, priority in (("first", 0), ("second", 0), ("urgent", 5)):
        bench.queue.add(Pod(name=name, spec=PodSpec(priority=priority)))
    assert [bench.pop().pod.name for _ in range(3)] == ["urgent", "first", "second"]


def test_errors_back_off_twice_as_long_each_time_up_to_ten_seconds(bench):
    bench.queue.add(WEB)
    queued = bench.pop()
    for backoff in (1, 2, 4, 8, 10, 10):
        failed = bench.clock.now
        bench.queue.add_failed(queued, [])
        queued = bench.pop()
        assert backoff <= round(bench.popped_at - failed, 6) <= backoff + 1


def test_a_sleeper_wakes_only_for_its_plugins_events_and_only_if_worth_trying(bench):
    bench.put_to_sleep(WEB)
    bench.queue.on_event(Event.NODE_ADDED, "NodeAdd")
    bench.queue.on_event(Event.POD_DELETED, "AssignedPodDelete", lambda pod: False)
    assert bench.part == "unschedulable"
    bench.queue.on_event(Event.POD_DELETED, "AssignedPodDelete")
    assert bench.part == "backoff"


def test_a_sleeper_is_tried_again_after_five_minutes(bench):
    bench.put_to_sleep(WEB)
    assert bench.pop().attempts == 2
    assert 300 < bench.popped_at <= 330


def test_any_event_during_its_cycle_keeps_a_pod_from_sleeping(bench):
    bench.queue.add(WEB)
    queued = bench.pop()
    bench.queue.on_event(Event.POD_ADDED, "AssignedPodAdd")
    bench.queue.add_failed(queued, ["fit"])
    assert bench.part == "backoff"


def test_a_change_of_status_wakes_nothing_but_one_of_labels_does(bench):
    bench.put_to_sleep(WEB)
    bench.queue.update(WEB, replace(WEB, status=PodStatus("Pending")))
    assert bench.part == "unschedulable"
    bench.queue.update(WEB, replace(WEB, labels={"new": "label"}))
    assert bench.part == "backoff"


def test_a_gated_pod_waits_for_its_last_gate(bench):
    gated = replace(WEB, spec=PodSpec(gates=("quota",)))
    bench.queue.add(gated)
    bench.queue.on_event(Event.ALL, "anything")
    assert bench.part == "gated"
    bench.queue.update(gated, WEB)
    assert bench.pop().pod == WEB


def test_a_deleted_pod_is_not_tried(bench):
    bench.queue.add(WEB)
    bench.queue.add(Pod(name="other"))
    bench.queue.delete(WEB)
    assert bench.pop().pod.name == "other"
