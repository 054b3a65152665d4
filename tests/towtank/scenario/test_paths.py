import re

import pytest

from tests.support import scenario
from towtank.scenario.paths import with_fields

FLEET = scenario("""
targets:
  - {name: eu.west, nodes: [{name: gpu, allocatable: {nvidia.com/gpu: 8}, autoscale: {max: 2}}]}
  - {name: us, namespaces: [ml, etl]}
workload: [{name: train, runFor: 1m}]
events: [{at: 1s, cluster: us, failBinds: 1}, {at: 2s, cluster: us, failBinds: 1}]
checks: [{use: "mine:Check", args: {limits: {a.b: 1}, steps: [1, 2]}}]
""")


@pytest.mark.parametrize(
    ("path", "value", "read", "expected"),
    [
        ("until", "5m", lambda new: new.until, 300),
        ("targets.eu.west.nodes.gpu.autoscale.max", "4", lambda new: new.targets[0].nodes[0].autoscale.max, 4),
        (
            "targets[0].nodes[gpu].allocatable.nvidia.com/gpu",
            "4",
            lambda new: new.targets[0].nodes[0].allocatable,
            {"nvidia.com/gpu": "4"},
        ),
        ("targets.*.latency", "2s", lambda new: [target.latency for target in new.targets], [2, 2]),
        ("targets.us.namespaces", "[a, b]", lambda new: new.targets[1].namespaces, ["a", "b"]),
        ("targets.us.namespaces.ml", "null", lambda new: new.targets[1].namespaces, ["etl"]),
        ("workload.train.labels.example.com/v", "1.30", lambda new: new.workload[0].labels, {"example.com/v": "1.30"}),
        ("workload.train.spec.nodeSelector[a.b]", "c", lambda new: new.workload[0].spec.node_selector, {"a.b": "c"}),
        ("workload.train.runFor", "null", lambda new: new.workload[0].run_for, None),
        ("events.1.at", "9s", lambda new: [event.at for event in new.events], [1, 9]),
        ("checks.Check.args.limits.a.b", "2.5", lambda new: new.checks[0].args["limits"], {"a.b": 2.5}),
        ("checks.0.args.steps.1", '"7"', lambda new: new.checks[0].args["steps"], [1, "7"]),
        ("checks.0.args.new.depth", "true", lambda new: new.checks[0].args["new"], {"depth": True}),
    ],
)
def test_a_path_reaches_its_field_and_leaves_the_original(path, value, read, expected):
    before = FLEET.to_yaml()
    assert read(with_fields(FLEET, {path: value})) == expected
    assert FLEET.to_yaml() == before


def test_fields_that_limit_each_other_move_together():
    scale = "targets.0.nodes.0.autoscale"
    assert with_fields(FLEET, {f"{scale}.min": "5", f"{scale}.max": "6"}).targets[0].nodes[0].autoscale.min == 5


@pytest.mark.parametrize(
    ("path", "value", "problem"),
    [
        ("targets.uss.count", "1", "targets has no entry 'uss'; did you mean \"us\"?"),
        ("targets.2.count", "1", "targets has no entry '2'; choose from eu.west, us"),
        ("targets.us.cont", "1", "targets[us] has no field 'cont'; did you mean \"count\"?"),
        ("targets.us.count", "many", "targets[1].count: should be a whole number"),
        ("targets.us.nodes.0.count", "1", "targets[us].nodes has no entries"),
        ("events.us.at", "1s", "events has 2 entries called 'us'; use an index"),
        ("until.seconds", "1", "until is a single value"),
        ("targets[us.count", "1", "cannot read '[us.count'"),
        ("targets.us.namespaces", "[a", "is not valid YAML"),
    ],
)
def test_a_mistake_is_named(path, value, problem):
    with pytest.raises(ValueError, match=re.escape(problem)):
        with_fields(FLEET, {path: value})
