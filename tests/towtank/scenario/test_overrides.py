"""A setting that the clusters override."""

from pathlib import Path

import pytest
from click.testing import CliRunner

import towtank
from tests.support import run, scenario
from towtank.cli import towtank as cli
from towtank.clusters.kube.log import NodesConfigured
from towtank.errors import InputError
from towtank.scenario.overrides import readers
from towtank.scenario.tuning import SETTINGS
from towtank.searching.vary import Baseline, variant

CASE = Path(__file__).parents[2] / "cases" / "figures" / "set-overridden.yaml"
FLEET = """
sources: [{name: hub}]
targets:
  - {name: eu, count: 2, nodes: [{name: n, count: 2, allocatable: {cpu: 2}}]}
  - {name: us, nodes: [{name: n, allocatable: {cpu: 2}, autoscale: {max: 1, provisioningTime: 5s}}]}
workload: [{name: job, count: 7, requests: {cpu: 2}, runFor: 8s}]
until: 70s
"""
ODD = {"duration": "3s", "interval": "3s", "period": "3s", "rate": "0.5", "count": "1", "percent": "1"}
ODD |= {"fraction": "0", "flag": "true", "strategy": "MostAllocated", "weights": "cpu=2", "dispatcher": "Incremental"}


def overriding(settings, system="admiralty"):
    """`settings` are by cluster."""
    data = scenario(FLEET).to_data() | {"system": system}
    for entry in (*data["sources"], *data["targets"]):
        entry["settings"] = settings.get(entry["name"], {})
    return towtank.build(data)


@pytest.mark.parametrize(
    "line",
    [
        "run --set write-time=500ms",
        "advise --set write-time=500ms",
        "search --set write-time=500ms",
        "systems --set write-time=500ms",
        "compare --seeds 2 --set write-time=500ms",
        "compare --seeds 2 --set settings.write-time=500ms",
        "sweep --vary write-time=20ms,500ms",
        "sweep --vary settings[write-time]=1s",
    ],
)
def test_a_change_that_every_cluster_overrides_is_an_error(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"--(set|vary) write-time\S*: it would change nothing.*\(hub, eu\)"):
        CliRunner().invoke(cli, [*line.split(), str(CASE)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("system", "key", "clusters"),
    [
        ("admiralty", "proxy-qps", ["hub"]),
        ("admiralty", "parallelism", ["hub"]),
        ("admiralty", "candidate-timeout", ["eu", "us"]),
        ("admiralty", "autoscaler-scan", ["us"]),
        ("multikueue", "remote-qps", ["hub"]),
        ("central", "pod-start-time", ["eu", "us"]),
    ],
)
def test_only_the_clusters_in_which_it_counts_need_override_it(system, key, clusters):
    with pytest.raises(InputError, match="would change nothing"):
        towtank.build(overriding({name: {key: "3"} for name in clusters}, system), settings={key: 5})
    others = {"hub", "eu", "us"} - set(clusters)
    assert not towtank.build(overriding({name: {key: "3"} for name in others}, system), settings={key: 5}).warnings


def test_a_source_that_gets_no_work_does_not_count():
    fleet = {
        "targets": [{"name": "eu", "settings": {"write-time": "1s"}}],
        "workload": [{"name": "a", "cluster": "eu"}],
    }
    with pytest.raises(InputError, match="would change nothing"):
        towtank.build(fleet, settings={"write-time": "2s"})


def test_a_change_that_some_clusters_override_is_warned_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fleet, warning = (
        overriding({"eu": {"read-time": "9ms"}}),
        "does not reach the clusters that have their own read-time",
    )
    with pytest.warns(UserWarning, match=warning):
        towtank.build(fleet, settings={"read-time": "1ms"})
    Path("s.yaml").write_text(fleet.to_yaml())
    for line in ("run --set", "compare --seeds 2 --workers 1 --set", "sweep --seeds 1 --workers 1 --vary"):
        result = CliRunner().invoke(cli, [*line.split(), "read-time=1ms", "s.yaml"], catch_exceptions=False)
        assert result.stderr.count(f"{warning} (eu)") == 1


@pytest.mark.parametrize("system", ["admiralty", "multikueue", "central"])
def test_a_setting_changes_nothing_in_a_cluster_that_is_said_not_to_read_it(system):
    plain, unread = overriding({}, system), {"hub": {}, "eu": {}, "us": {}}
    for key in SETTINGS:
        for name in unread.keys() - {entry.name for entry in readers(plain, key)}:
            unread[name][key] = ODD[SETTINGS[key].metadata["unit"]]
    assert all(unread.values())
    # That record only repeats the settings of the score.
    changed = [each for each in run(overriding(unread, system)).records if not isinstance(each, NodesConfigured)]
    assert changed == [each for each in run(plain).records if not isinstance(each, NodesConfigured)]


def test_a_search_varies_the_clusters_own_times_too():
    variants = [variant(Baseline(scenario(CASE), ()), seed) for seed in range(12)]
    assert len({each.sources[0].settings["write-time"] for each in variants}) > 2
