"""The Grafana dashboard, and the cost metrics that it draws."""

import json
import re
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry

from tests.support import scenario
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.serving.metrics import CostMetrics, FleetMetrics, SchedulerMetrics

DASHBOARD = json.loads((Path(__file__).parents[3] / "docs/grafana.json").read_text())
QUERIES = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
FLEET = """
until: 30s
targets: [{name: eu, count: 2, nodes: [{name: node, price: 9, allocatable: {cpu: 4, nvidia.com/gpu: 2}}]}]
workload:
  - {name: job, runFor: 5s, requests: {cpu: 1, nvidia.com/gpu: 1}}
  - {name: huge, cluster: eu-0, requests: {cpu: 99}}
"""


@pytest.fixture(scope="module")
def exported():
    """The run, and its registry."""
    session, registry = Session(plan(scenario(FLEET))), CollectorRegistry()
    recorder = session.recorder
    cost = CostMetrics(registry, recorder.hours, recorder.pods)
    for observer in (SchedulerMetrics(registry, session.plan.fleet), FleetMetrics(registry, recorder.pods), cost):
        recorder.observers.add(observer)
    run = complete(session, lambda _: cost.refresh(session.now))
    return run, registry


def has_series(registry, name, labels, values):
    samples = (sample for family in registry.collect() for sample in family.samples if sample.name == name)
    return any(labels <= sample.labels.keys() and values.items() <= sample.labels.items() for sample in samples)


def test_every_metric_and_label_that_it_queries_is_exported(exported):
    assert QUERIES
    for query in QUERIES:
        text = query["expr"]
        [name] = re.findall(r"\b(?:towtank|scheduler)_\w+", text)
        grouped = {label for listed in re.findall(r"by \((.*?)\)", text) for label in listed.split(", ")}
        matched = set(re.findall(r'(\w+)=~?"', text))
        assert has_series(exported[1], name, grouped | matched, dict(re.findall(r'(\w+)="(.*?)"', text))), text
        assert set(re.findall(r"{{(\w+)}}", query["legendFormat"])) <= grouped
    name, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", DASHBOARD["templating"]["list"][1]["query"]).groups()
    assert has_series(exported[1], name, {label}, {})


def test_cost_metrics_are_the_summarys_figures_however_often_they_are_read(exported):
    run, registry = exported
    unwatched = complete(Session(plan(run.scenario))).summary["cost"]
    for cluster, figures in unwatched["byCluster"].items():
        for state, hours in figures["gpuHours"].items():
            shown = registry.get_sample_value(f"towtank_{state}_hours", {"cluster": cluster, "resource": "gpu"})
            assert shown == pytest.approx(hours, abs=2e-6)
        money = registry.get_sample_value("towtank_idle_money", {"cluster": cluster})
        assert money == pytest.approx(figures["money"]["idle"], abs=2e-6)
    assert registry.get_sample_value("towtank_completion_seconds_count", {"group": "job"}) == 1
