from prometheus_client import CollectorRegistry

from tests.support import scenario
from towtank.runner import Session, complete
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
    assert total("towtank_queue_latency_seconds_sum", group="job") == sum(pod.queue_latency(0) for pod in pods)
    assert total("towtank_scheduling_latency_seconds_count") == 6
