import json
from pathlib import Path

import pytest

from tests.support import run
from towtank.analysis.reader import SavedRun
from towtank.errors import InputError


@pytest.fixture
def incident(importing, dumps):
    def replay(*words, eu=dumps / "eu.yaml"):
        clusters = ("--source", dumps / "source.yaml", "--target", f"eu={eu}", f"us={dumps}/us.json")
        return importing(*clusters, "--incident", *words)

    return replay


def test_each_pod_counts_once_and_is_as_it_was_submitted(incident):
    imported = incident()
    assert list(imported.workload) == ["done", "twice", "stuck"]
    assert imported.workload["done"] == {
        "name": "done",
        "namespace": "ml",
        "runFor": "20s",
        "requests": {"cpu": 1, "memory": "1Gi"},
        "spec": {"nodeSelector": {"topology.kubernetes.io/region": "us"}},
    }
    groups = [group for target in imported.data["targets"] for group in target["nodes"]]
    assert [pods["name"] for group in groups for pods in group.get("running", ())] == ["database"]


def test_what_the_dumps_show_is_a_result_folder(incident):
    incident()
    observed = SavedRun(Path("out-observed"))
    done, twice, stuck = observed.pods.values()
    assert observed.observed
    assert (done.created, done.scheduled, done.running, done.finished, done.cluster) == (0, 2, 3, 23, "us")
    assert (twice.first_bind - twice.created, twice.scheduled - twice.created) == (31, 35)
    assert (twice.binds, twice.cluster, twice.node) == (2, "us", "us-worker")
    assert (stuck.scheduled, stuck.binds, stuck.message) == (None, 0, "0/2 nodes are available")
    assert [(finding.check, finding.pod) for finding in observed.findings] == [("double-bind", "twice")]


def test_the_replay_meets_the_missing_account(incident):
    imported = incident()
    observed, replay = SavedRun(Path("out-observed")), run(imported.path)
    assert [pod.created for pod in replay.pods.values()] == [pod.created for pod in observed.pods.values()]
    assert replay.pod("done").cluster == "us"
    assert {finding.pod for finding in replay.found("missing-status")} == {"stuck"}


def test_no_secret_reaches_anything_that_is_written(incident, dumps):
    imported = incident()
    assert "hunter2" in (dumps / "source.yaml").read_text()
    written = [path.read_text() for path in Path().rglob("*") if path.is_file()]
    assert len(written) > 3
    assert "hunter2" not in "".join([*written, imported.said, *imported.warnings])


def test_since_leaves_earlier_delegates_running(incident, dumps):
    items = json.loads((dumps / "us.json").read_text())["items"]
    [asked] = [item["metadata"] for item in items if item["metadata"]["name"].startswith("twice") and "spec" in item]
    imported = incident("--since", asked["creationTimestamp"].replace("Z", ".5Z"))
    assert list(imported.workload) == ["stuck"]
    assert imported.target("us")["nodes"][1]["running"][0]["requests"]["cpu"] == "500m"


def test_a_node_that_came_later_is_added_by_an_event(incident, dumps):
    dump = json.loads((dumps / "eu.json").read_text())
    [stuck] = [item for item in dump["items"] if item["kind"] == "Pod" and item["metadata"]["name"].startswith("stuck")]
    dump["items"][0]["metadata"]["creationTimestamp"] = stuck["metadata"]["creationTimestamp"]
    Path("eu.json").write_text(json.dumps(dump))
    [event] = incident(eu="eu.json").data["events"]
    assert (event["cluster"], event["addNodes"][0]["name"]) == ("eu", "eu-worker-0")


def test_a_source_without_proxy_pods_is_no_incident(importing, dumps):
    with pytest.raises(InputError, match="no proxy pod"):
        importing("--source", dumps / "eu.yaml", "--incident")
