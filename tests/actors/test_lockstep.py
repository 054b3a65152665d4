"""`--speed max` gives the virtual engine's results. Most cases run without Ray, whose actors take seconds to start."""

import os
import signal
from collections import Counter

import pytest

import towtank
from tests.actors.in_process import InProcessGroup
from tests.actors.running import Running, alive
from tests.support import checks_of, records, run, scenario
from tests.towtank.results import commands
from towtank.actors.lockstep import engine
from towtank.clusters.fleet.log import Calls
from towtank.errors import RunError
from towtank.scenario.load import built_in
from towtank.scenario.systems import system_names

# Without jitter, many messages are due at the same instant. Troubles send some that take only the link's latency.
TROUBLED = """
until: 100s
settings: {jitter: 0}
sources: [{name: east}, {name: west}]
targets:
  - {name: near, count: 3, latency: LATENCY, nodes: [{name: n, allocatable: {cpu: 4}}]}
  - {name: far, count: 2, latency: 30ms, nodes: [{name: n, allocatable: {cpu: 4}}]}
workload:
  - {name: b, source: west, count: 3, every: 8s, requests: {cpu: 3}, runFor: 10s}
  - {name: a, source: east, count: 3, every: 8s, requests: {cpu: 3}, runFor: 10s}
  - {name: local, cluster: near-1, requests: {cpu: 2}}
events:
  - {at: 2s, cluster: near, breakWatches: {}}
  - {at: 6s, cluster: near-0, apiServer: down, for: 3s}
  - {at: 9s, cluster: east, restart: admiralty-agent, for: 1s}
  - {at: 12s, cluster: far-1, apiServer: hung, for: 50s}
  - {at: 17s, cluster: west, restart: proxy-scheduler, for: 1s}
"""


@pytest.fixture
def without_ray(monkeypatch):
    monkeypatch.setattr(engine, "ActorGroup", InProcessGroup)


def split_log(result):
    """The central scheduler's calls count as a target's, so their place among its other counts depends on the actor."""
    return [each for each in result.records if not isinstance(each, Calls)], Counter(records(result, Calls))


def assert_same(source, shards, **changes):
    virtual = run(source, **changes)
    together = run(source, engine="ray", speed="max", shards=shards, **changes)
    assert split_log(together) == split_log(virtual)
    assert list(together.pods.values()) == list(virtual.pods.values())
    assert together.summary["modelSeconds"] == virtual.summary["modelSeconds"]
    return together


@pytest.mark.parametrize("system", system_names())
@pytest.mark.parametrize("name", built_in())
def test_every_built_in_scenario_and_system_gives_the_same_log(without_ray, name, system):
    source = scenario(name)
    # These are large, and only repeat themselves.
    is_long = name.startswith(("busy-", "capacity", "multikueue-"))
    assert_same(towtank.build(source, until="10s") if is_long else source, 3, system=system)


@pytest.mark.parametrize("name", ["prebind-race", "lost-pod", "admitted-but-gated", "gpu-workflow"])
def test_a_remedy_gives_the_same_log_too(without_ray, name):
    assert_same(name, 1, fixed=True)


@pytest.mark.parametrize(("latency", "shards"), [("0s", 1), ("0s", 2), ("3ms", 9), ("1s", 2)])
def test_ties_and_troubles_come_out_the_same_on_any_number_of_shards(without_ray, latency, shards):
    assert_same(TROUBLED.replace("LATENCY", latency), shards)


@pytest.mark.parametrize("settle", ["0s", "4ms", "300ms", "1m"])
def test_no_actor_runs_past_the_end(without_ray, settle):
    assert_same("healthy", 2, settings={"settle": settle})


@pytest.mark.parametrize("system", system_names())
@pytest.mark.parametrize("quickest", [{"read-time": "1ms"}, {"write-time": "1ms"}, {"watch-lag": "1ms"}, {"jitter": 0}])
def test_a_calm_fleet_looks_ahead_only_as_far_as_its_quickest_server_allows(without_ray, quickest, system):
    slow = {"read-time": "80ms", "write-time": "80ms", "watch-lag": "80ms"}
    targets = towtank.target("slow", count=3), towtank.target("quick", settings=quickest)
    fleet = towtank.build(*targets, towtank.pod("web", count=4), {"settings": slow}, system=system)
    assert_same(fleet, 2)


def test_a_calm_fleet_needs_fewer_rounds(without_ray):
    def rounds(*events):
        fleet = towtank.build(towtank.target("t", count=20), towtank.pod("web", count=3), *events, until="1m")
        return assert_same(fleet, 1).summary["live"]["rounds"]

    assert rounds() < 0.8 * rounds(towtank.event(at="1s", cluster="t-0", restart="kubelet"))


def test_an_idle_hour_costs_only_the_turns_of_its_heartbeats(without_ray):
    def with_gap(gap):
        return assert_same(
            towtank.build(towtank.target("eu"), towtank.pod("a"), towtank.pod("b", at=gap), until="2h"), 1
        )

    assert with_gap("1h").summary["live"]["rounds"] <= with_gap("1m").summary["live"]["rounds"] + 300


class Fails(towtank.Plugin):
    def filter(self, state, pod, node):
        raise ValueError("no")


def test_a_failure_in_a_spoke_keeps_what_happened_before_it(without_ray):
    parts = towtank.target("eu"), towtank.pod("web", at="3s"), towtank.plugin(Fails, "candidate")
    with pytest.raises(RunError, match=r"Fails, in eu/.*ValueError") as raised:
        towtank.run(*parts, engine="ray", speed="max")
    assert raised.value.run.pod("web").attempts == 1


def test_a_served_fleet_refuses_it(tmp_path):
    status, _, errors = commands.towtank("serve", "idle", "--speed", "max", "--out", tmp_path)
    assert status == 2 and "a served fleet needs a limit" in errors


@pytest.mark.ray
def test_on_ray_the_results_are_the_same_byte_for_byte(local_ray, tmp_path):
    run("fleet", out=tmp_path / "virtual")
    together = run("fleet", engine="ray", speed="max", shards=2, out=tmp_path / "ray")
    assert (tmp_path / "ray/pods.csv").read_bytes() == (tmp_path / "virtual/pods.csv").read_bytes()
    assert checks_of(together) >= {"missing-status", "prebind-race"}
    live = together.summary["live"]
    assert (live["actors"], live["speed"], live["trusted"], live["repeatable"]) == (6, "max", True, True)
    assert live["grpcMessages"] > live["rounds"] > 0


@pytest.mark.ray
def test_sigterm_to_the_process_group_leaves_partial_results_and_does_not_reach_ray(tmp_path):
    running = Running(tmp_path, speed="max")
    groups = {os.getpgid(child.pid) for child in alive(running.children)}
    os.killpg(running.process.pid, signal.SIGTERM)
    assert "interrupted" in running.ending()
    assert running.process.pid not in groups
