import json
import os
import sys

import pytest
from click.testing import CliRunner

from tests.support import checks_of, run, scenario
from towtank.cli.search import command
from towtank.errors import InputError
from towtank.scenario.load import load_scenario
from towtank.searching import search
from towtank.searching.shrink import Size

SMALL = """
    targets: [{name: t, count: 2, nodes: [{name: node, allocatable: {cpu: 4}}]}]
    workload: [{name: web, requests: {cpu: 1}}]
"""
LOST_POD = ["forget-original-pod", "drop-pod-on-forget-error"]


def files(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def with_users_code(tmp_path, code, section):
    (tmp_path / "mine.py").write_text(code)
    (tmp_path / "mine.yaml").write_text(f"    apiVersion: towtank/v1{SMALL}    {section}\n")
    return scenario(tmp_path / "mine.yaml")


@pytest.mark.parametrize(("check", "switches"), [("prebind-race", []), ("double-bind", []), ("lost-pod", LOST_POD)])
def test_it_finds_a_known_race_in_a_healthy_fleet_and_shrinks_it(check, switches, tmp_path):
    healthy = scenario("healthy").changed(with_=switches)
    assert run(healthy).findings == []

    case = search(healthy, 20, checks=[check], out=tmp_path).cases[check]

    size = Size.of(scenario(tmp_path / f"{check}.yaml"))
    assert case.shrunk
    assert size.targets <= 2 and size.pods <= 2 and size.events <= 4
    assert run(case.path).found(check)[0] == case.finding
    assert run(case.path, fixed=True).found(check) == [] if case.scenario.remedy else check == "lost-pod"


def test_a_seed_means_the_same_wherever_the_search_begins():
    whole = search(scenario(SMALL), 20, shrink=False)
    rest = search(scenario(SMALL).changed(seed=11), 10, shrink=False)
    later = {check: [seed for seed in case.seeds if seed > 10] for check, case in whole.cases.items()}
    assert rest.cases
    assert {check: case.seeds for check, case in rest.cases.items()} == {
        k: seeds for k, seeds in later.items() if seeds
    }


@pytest.mark.ray
def test_neither_the_number_of_workers_nor_the_death_of_one_changes_the_result(local_ray, tmp_path):
    killer = f"""
import os, pathlib, signal
from towtank import Check

class Killer(Check):
    name = "killer"

    def on_drained(self, record):
        mark = pathlib.Path({str(tmp_path / "killed")!r})
        if os.getpid() != {os.getpid()} and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
"""
    subject = with_users_code(tmp_path, killer, "checks: [{use: 'mine.py:Killer'}]")
    for workers in (1, 2, 3):
        result = search(subject, 25, checks=["prebind-race"], out=tmp_path / f"on-{workers}", workers=workers)
        assert result.done == 25

    assert (tmp_path / "killed").exists()
    assert "prebind-race.yaml" in files(tmp_path / "on-1")
    assert files(tmp_path / "on-1") == files(tmp_path / "on-2") == files(tmp_path / "on-3")


def test_an_interrupted_search_keeps_what_it_found(tmp_path):
    def interrupt(result):
        if result.cases:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(scenario(SMALL), 1000, out=tmp_path, progress=interrupt)

    summary = json.loads((tmp_path / "search.json").read_text())
    assert summary["partial"] and 0 < summary["done"] < 1000
    assert summary["cases"]
    for case in summary["cases"]:
        assert case["check"] in checks_of(run(tmp_path / case["file"]))


def test_a_plugin_that_leaks_leaves_a_stuck_pod_and_the_case_replays_without_its_file(tmp_path):
    leaky = """
from towtank import Plugin, Status

class OneAtATime(Plugin):
    busy = False

    def filter(self, state, pod, node):
        return Status.unschedulable("busy") if self.busy else None

    def reserve(self, state, pod, node):
        self.busy = True

    def post_bind(self, state, pod, node):
        self.busy = False
"""
    section = "plugins: [{use: 'mine.py:OneAtATime', scheduler: proxy}]\n    search: {kinds: [failed-binds]}"
    case = search(with_users_code(tmp_path, leaky, section), 15, checks=["stuck-pod"], out=tmp_path / "out").cases[
        "stuck-pod"
    ]
    (tmp_path / "mine.py").unlink()
    assert Size.of(case.scenario) == (1, 1, 1)
    assert "busy" in run(load_scenario(case.path, trust_code=True)).found("stuck-pod")[0].detail


def test_a_plugin_that_raises_under_a_fault_is_a_case_of_its_own(tmp_path):
    brittle = """
from towtank import Plugin

class Brittle(Plugin):
    def unreserve(self, state, pod, node):
        raise KeyError(pod.name)
"""
    section = "plugins: [{use: 'mine.py:Brittle', scheduler: proxy}]\n    search: {kinds: [failed-binds]}"
    result = search(with_users_code(tmp_path, brittle, section), 10, checks=["orphan"])
    assert result.done == 10
    assert "Brittle" in result.cases["crash"].finding.detail
    assert Size.of(result.cases["crash"].scenario) == (1, 1, 1)


def test_shrinking_keeps_a_plugin_even_if_the_finding_does_not_need_it(tmp_path):
    idle = """
from towtank import Plugin

class Idle(Plugin):
    def score(self, state, pod, node):
        return 0
"""
    section = "plugins: [{use: 'mine.py:Idle', scheduler: candidate, clusters: [t]}]\n    search: {kinds: [outage]}"
    result = search(with_users_code(tmp_path, idle, section), 10, checks=["unresponsive-target"])
    small = result.cases["unresponsive-target"].scenario
    assert [use.clusters for use in small.plugins] == [[small.targets[0].name]]


def test_the_command_says_how_to_replay_and_exits_with_one(tmp_path):
    arguments = ["healthy", "--seeds", "8", "--workers", "0", "--no-shrink", "--out", str(tmp_path)]
    found = CliRunner().invoke(command, arguments, standalone_mode=False)
    assert found.return_value == 1
    assert f"towtank run {tmp_path}/prebind-race.yaml" in found.stdout

    clean = CliRunner().invoke(command, [*arguments, "--with", "hardened", "--check", "orphan"], standalone_mode=False)
    assert (clean.return_value, clean.stdout.splitlines()[-1]) == (0, "No findings.")
    assert list(files(tmp_path)) == ["search.json"]


def test_it_overwrites_nothing_of_anothers(tmp_path):
    (tmp_path / "orphan.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"holds orphan\.yaml"):
        search(scenario(SMALL), 1, out=tmp_path)
    assert files(tmp_path) == {"orphan.yaml": "mine"}


@pytest.mark.parametrize(
    ("section", "options", "message"),
    [
        ("", {"seeds": 0}, "--seeds"),
        ("", {"seeds": sys.maxsize}, "--seeds"),
        ("", {"checks": ["double-bnd"]}, 'did you mean "double-bind"'),
        ("search: {checks: [orfan]}", {}, r"test\.yaml:4: search\.checks.*orphan"),
        ("search: {clusters: [x]}", {}, r"test\.yaml:4: search\.clusters.*no cluster or group"),
        ("search: {kinds: [outages]}", {}, "outage"),
    ],
)
def test_bad_input_is_named(section, options, message):
    with pytest.raises(InputError, match=message):
        search(scenario(f"{SMALL}    {section}"), **options)
