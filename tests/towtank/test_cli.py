"""`towtank run` and `towtank list`, as a user meets them."""

import csv
import json
import socket
import subprocess
import sys

import pytest

from towtank import cli

GOOD = """\
apiVersion: towtank/v1
targets:
  - name: eu
    count: 2
    nodes:
      - {name: node, allocatable: {cpu: 4, memory: 16Gi}}
workload:
  - name: web
    requests: {cpu: 1}
events:
  - {at: 5s, cluster: eu, failBinds: 1}
"""


@pytest.fixture
def towtank(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.yaml").write_text(GOOD)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["towtank", *words])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, *capsys.readouterr()

    return call


def test_a_run_prints_one_screen_and_writes_the_contracts_files(towtank, tmp_path):
    status, screen, _ = towtank("run", "s.yaml")
    assert status == 0
    assert "scheduling latency" in screen
    assert "runs/s-1" in screen
    summary = json.loads((tmp_path / "runs/s-1/summary.json").read_text())
    assert (summary["format"], summary["engine"], summary["targets"], summary["findings"]) == (1, "virtual", 2, [])
    assert "live" not in summary
    [row] = csv.DictReader((tmp_path / "runs/s-1/pods.csv").read_text().splitlines())
    contract = "name created first_attempt attempts scheduled cluster node first_bind binds running deleted message"
    assert " ".join(row).startswith(contract)
    assert (row["node"], row["binds"], row["deleted"]) == ("node", "1", "")
    assert summary["schedulingLatency"]["max"] == float(row["scheduled"])


def test_a_pod_that_still_waits_counts_with_its_wait_so_far(towtank, tmp_path):
    (tmp_path / "s.yaml").write_text(GOOD.replace("cpu: 1}", "cpu: 5}") + "until: 20s")
    towtank("run", "s.yaml", "--out", "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["pods"]["pending"], summary["schedulingLatency"]["p50"]) == (1, 20)


def test_strict_fails_on_findings_and_fixed_clears_them(towtank):
    assert [towtank("run", "prebind-race", *flags)[0] for flags in ([], ["--strict"], ["--strict", "--fixed"])] == [
        0,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("count: 2", "cuont: 2", 's.yaml:4: targets[0].cuont: unknown key; did you mean "count"?'),
        ("count: 2", "count: 2\n    count: 2", "s.yaml:5: count: this key is repeated"),
        ("count: 2", "count: two", "s.yaml:4: targets[0].count: should be a whole number"),
        ("16Gi", "16GB", "s.yaml:6: targets[0].nodes[0].allocatable.memory: '16GB' is not a quantity"),
        ("at: 5s", "at: soon", "s.yaml:11: events[0].at: 'soon' is not a duration"),
        ("cluster: eu,", "cluster: eu-2,", "s.yaml:11: events[0].cluster: no cluster or group is named 'eu-2'; did"),
        ("cluster: eu, failBinds: 1", "deletePod: wbe", "s.yaml:11: events[0].deletePod: the workload has no pod"),
        ("failBinds: 1", "failBinds: 1, apiServer: hung", "s.yaml:11: events[0].failBinds: an event does one thing"),
        ("failBinds: 1", "apiServer: hang", "s.yaml:11: events[0].apiServer: cannot be 'hang'; did you mean \"hung\"?"),
        ("failBinds: 1", "restart: proxy-scheduler", "s.yaml:11: events[0].restart: eu-0 has no 'proxy-scheduler'"),
        ("name: web", "name: web\n    after: [web]", "s.yaml:9: workload[0].after: web never finishes"),
        ("events:", "  - name: web\nevents:", "s.yaml:10: workload[1].name: another group is named web"),
        ("events:", "with: [hardend]\nevents:", "s.yaml:10: with[0]: 'hardend' is no switch; did you mean"),
        ("events:", "settings:\n  hartbeat: never\nevents:", "s.yaml:11: settings.hartbeat: unknown setting; did"),
        ("towtank/v1", "towtank/v2", "s.yaml:1: apiVersion: cannot be 'towtank/v2'"),
        ("{cpu: 1}", "{cpu: 1", "not valid YAML"),
    ],
)
def test_a_bad_scenario_gets_one_line_with_its_place_and_fix(towtank, tmp_path, old, new, expected):
    (tmp_path / "s.yaml").write_text(GOOD.replace(old, new))
    status, screen, message = towtank("run", "s.yaml")
    assert (status, screen, message.count("\n")) == (2, "", 1)
    assert expected in message
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("flet", 'did you mean "fleet"?'),
        ("s.yaml --with nonsense", "--with: 'nonsense' is no switch"),
        ("s.yaml --with hardened --with prebind-keeps-polling", "turn one off"),
        ("s.yaml --set heartbeat", "KEY=VALUE"),
        ("s.yaml --set poll-interval=0", "--set poll-interval: should be at least"),
        ("s.yaml --set proxy-qps=nan", "--set proxy-qps: should be a number"),
        ("s.yaml --speed 0", "--speed"),
        ("s.yaml --engine rai", "--engine"),
        ("s.yaml --fixed", "declares no remedy"),
        ("fleet --targets 1", "at least 2"),
        ("s.yaml --out s.yaml", "cannot be used as a folder"),
    ],
)
def test_a_bad_flag_gets_one_line(towtank, words, expected):
    status, _, message = towtank("run", *words.split())
    assert (status, message.count("\n")) == (2, 1)
    assert expected in message


def test_a_ray_address_where_nothing_answers_fails_with_its_cause(towtank):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        status, _, message = towtank("run", "s.yaml", "--ray-address", f"127.0.0.1:{ours.getsockname()[1]}")
    assert status == 3
    assert "no Ray cluster answers" in message


def test_out_replaces_an_earlier_result_and_nothing_else(towtank, tmp_path):
    assert [towtank("run", "s.yaml", "--out", "out")[0] for _ in range(2)] == [0, 0]
    (tmp_path / "out/notes.txt").write_text("mine")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/scenario.yaml").write_text(GOOD)
    assert [towtank("run", "s.yaml", "--out", folder)[0] for folder in ("out", "own")] == [2, 2]
    assert (tmp_path / "out/pods.csv").exists()
    assert (tmp_path / "own/scenario.yaml").read_text() == GOOD


def test_flags_are_folded_into_the_saved_scenario(towtank, tmp_path):
    towtank("run", "fleet", "--targets", "4", "--with", "hardened", "--without", "bounded-fan-out", "--out", "out")
    saved = (tmp_path / "out/scenario.yaml").read_text()
    assert "count: 3" in saved
    assert "impatient-filter" in saved
    assert "bounded-fan-out" not in saved


def test_an_unmodelled_field_that_bears_on_scheduling_gets_a_warning(towtank, tmp_path):
    (tmp_path / "s.yaml").write_text(GOOD.replace("requests: {cpu: 1}", "spec: {runtimeClassName: kata, dnsPolicy: x}"))
    status, _, message = towtank("run", "s.yaml")
    assert status == 0
    assert "runtimeClassName" in message
    assert "dnsPolicy" not in message


def test_list_names_scenarios_switches_settings_and_checks(towtank):
    status, screen, _ = towtank("list")
    assert status == 0
    assert all(name in screen for name in ("fleet", "chaperon-failure-status", "filter-timeout", "double-bind"))


def test_a_virtual_run_imports_neither_ray_nor_grpc(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "towtank", "run", "prebind-race"]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert {line.rpartition("| ")[2].strip() for line in imports.splitlines()} & {"ray", "grpc", "yaml"} == {"yaml"}


def test_an_event_that_finds_nothing_to_act_on_gets_a_warning(towtank, tmp_path):
    (tmp_path / "s.yaml").write_text(GOOD.replace("failBinds: 1", "removeNodes: [nod]"))
    assert 'an event could not delete in eu-0: nodes "nod" not found' in towtank("run", "s.yaml")[1]


def test_a_rejected_node_that_never_exists_gets_a_warning(towtank, tmp_path):
    added = "  - {at: 9s, cluster: eu-0, addNodes: [{name: late, allocatable: {cpu: 1}}]}\n"
    rejects = "eu-0, extenderRejects: [node, late, typo]"
    (tmp_path / "s.yaml").write_text(GOOD.replace("eu, failBinds: 1", rejects) + added)
    screen = towtank("run", "s.yaml")[1]
    assert "extenderRejects names 'typo', but eu-0 never had such a node" in screen
    assert screen.count("extenderRejects") == 1


def test_pods_that_would_come_after_the_end_get_a_warning(towtank, tmp_path):
    (tmp_path / "s.yaml").write_text(
        GOOD.replace("name: web", "name: web\n    count: 3\n    every: 45m") + "until: 1h\n"
    )
    assert "1 pod would come after `until` (3,600 s)" in towtank("run", "s.yaml")[1]
