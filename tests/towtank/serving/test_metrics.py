import pytest
from prometheus_client import CollectorRegistry

import towtank
from tests.support import scenario
from towtank import Plugin, Status, plugin, pod, target
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.serving.metrics import FleetMetrics, SchedulerMetrics


def measure(text):
    session, registry = Session(plan(scenario(text))), CollectorRegistry()
    session.recorder.observers.add(SchedulerMetrics(registry, session.plan.fleet))
    session.recorder.observers.add(FleetMetrics(registry, session.recorder.pods))
    run = complete(session)
    samples = [sample for family in registry.collect() for sample in family.samples]

    def total(name, **labels):
        found = [each.value for each in samples if each.name == name and labels.items() <= each.labels.items()]
        assert found, f"no series {name} {labels}"
        return sum(found)

    total.values_of = lambda label: {each.labels[label] for each in samples if label in each.labels}
    return run, total


def test_one_cluster_counts_its_queues_attempts_and_victims():
    _, total = measure("""
        until: 20s
        targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 2}}]}]
        workload:
          - {name: low, cluster: eu, count: 2, requests: {cpu: 1}}
          - {name: high, cluster: eu, at: 2s, priority: 9, requests: {cpu: 2}}
          - {name: huge, cluster: eu, at: 10s, count: 3, requests: {cpu: 9}}
          - {name: held, cluster: eu, spec: {schedulingGates: [{name: a}]}}
        events: [{at: 15s, deletePod: huge-0}]
    """)
    assert total("scheduler_schedule_attempts_total", result="scheduled", profile="default-scheduler") == 3
    assert total("scheduler_pod_scheduling_sli_duration_seconds_count", attempts="1") == 2
    assert total("scheduler_preemption_victims_sum") == 2
    assert total("scheduler_pending_pods", queue="gated") == 1
    assert total("scheduler_pending_pods", queue="unschedulable") == 2
    assert total("scheduler_pending_pods", queue="active") == 0
    assert total("scheduler_unschedulable_pods", plugin="NodeResourcesFit") == 2
    assert total("scheduler_unschedulable_pods", plugin="SchedulingGates") == 1


def test_the_proxy_schedulers_metrics_agree_with_the_results_through_a_restart():
    run, total = measure("""
        targets: [{name: eu, count: 2, nodes: [{name: n, allocatable: {cpu: 16}}]}]
        workload: [{name: job, count: 6, requests: {cpu: 1}}]
        events: [{at: 1500ms, cluster: source, restart: proxy-scheduler}]
    """)
    pods = run.pods.values()
    assert total("scheduler_queue_incoming_pods_total", scheduler="proxy", event="PodAdd") > 6
    assert total("scheduler_schedule_attempts_total", scheduler="proxy", result="scheduled") == 6
    assert total("scheduler_pending_pods") == 0
    assert total("towtank_queue_latency_seconds_sum", group="job") == sum(row.queue_latency(0) for row in pods)
    assert total("towtank_scheduling_latency_seconds_count") == 6


def with_plugin(**methods):
    mine = type("Mine", (Plugin,), methods)
    return towtank.build(target("eu"), pod("web", cluster="eu"), plugin(mine, "default"), until=20)


def reject(*_):
    return Status.unschedulable("no")


async def reject_in_binding_cycle(*_):
    return reject()


@pytest.mark.parametrize(
    ("point", "method", "label"),
    [
        ("reserve", reject, "Mine"),
        ("permit", reject, "Mine"),
        ("permit", reject_in_binding_cycle, "Mine"),
        ("pre_enqueue", reject, "PreEnqueue"),
    ],
)
def test_a_pod_that_is_held_outside_filter_is_unschedulable(point, method, label):
    _, total = measure(with_plugin(**{point: method}))
    assert total("scheduler_unschedulable_pods", plugin=label) == total("scheduler_unschedulable_pods") == 1


def test_the_algorithms_duration_stops_before_reserve():
    async def wait(self, *_):
        await self.handle.process.clock.sleep(2)

    _, total = measure(with_plugin(pre_filter=wait, reserve=wait, permit=wait))
    assert total("scheduler_scheduling_algorithm_duration_seconds_sum") == pytest.approx(2)
    assert total("scheduler_scheduling_attempt_duration_seconds_sum") > 6


def test_the_queues_events_have_upstreams_names():
    _, total = measure("""
        with: [hardened]
        targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 2}}]}]
        workload:
          - {name: job, count: 2, every: 3s, runFor: 9s, requests: {cpu: 2}}
          - {name: held, cluster: eu, spec: {schedulingGates: [{name: a}]}}
        events: [{cluster: eu, failBinds: 1}]
        until: 40s
    """)
    incoming = "scheduler_queue_incoming_pods_total"
    assert total(incoming, scheduler="candidate", queue="backoff", event="ScheduleAttemptFailure") >= 1
    assert total(incoming, scheduler="proxy", queue="active", event="ForceActivate") >= 1
    assert not total.values_of("event") & {"Error", "EventDuringCycle", "CandidateReserved", "PodUpdate"}
    assert total(incoming, event="PodAdd") == total(incoming, event="PodAdd", queue="active") == 4
