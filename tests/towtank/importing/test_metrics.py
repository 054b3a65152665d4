"""`import --metrics` takes a cluster's API times from its own metrics."""

import pytest

from towtank.errors import InputError
from towtank.importing.assembly import Import
from towtank.importing.system import Request

NODES = "name,cpu,memory\nnode,4,16Gi\n"


def series(verb, resource, total, count, subresource="", scope="resource"):
    labels = (
        f'{{component="apiserver",resource="{resource}",scope="{scope}",subresource="{subresource}",verb="{verb}"}}'
    )
    return (
        f'apiserver_request_duration_seconds_bucket{labels[:-1]},le="+Inf"}} {count}\n'
        f"apiserver_request_duration_seconds_sum{labels} {total}\n"
        f"apiserver_request_duration_seconds_count{labels} {count}\n"
    )


METRICS = (
    "# TYPE apiserver_request_duration_seconds histogram\n"
    + series("GET", "pods", 1.0, 100)
    + series("LIST", "podchaperons", 5.0, 100, scope="namespace")
    + series("POST", "pods", 3.0, 50, "binding")
    + series("PATCH", "nodes", 5.0, 150, "status")
    # None of these is like a scheduler's call.
    + series("WATCH", "pods", 9e5, 10)
    + series("GET", "pods", 9e3, 10, "log")
    + series("LIST", "pods", 90, 10, scope="cluster")
    + series("PUT", "leases", 1, 1e6)
)


def imported(tmp_path, text, name="eu", **flags):
    (tmp_path / "nodes.csv").write_text(NODES)
    (tmp_path / "metrics").write_bytes(text)
    targets = {cluster: [str(tmp_path / "nodes.csv")] for cluster in ("eu", "us")}
    return Import(Request("test", targets, metrics={name: str(tmp_path / "metrics")}, **flags))


@pytest.mark.parametrize(
    "text", [METRICS.encode(), METRICS.replace("\n", "\r\n").encode("utf-16")], ids=["plain", "powershell"]
)
def test_the_means_of_a_schedulers_calls_become_that_clusters_settings(tmp_path, text):
    eu, us = imported(tmp_path, text).data["targets"]
    assert eu["settings"] == {"read-time": "30.0ms", "write-time": "40.0ms"}
    assert "settings" not in us


def test_the_source_may_have_metrics_too(tmp_path):
    assert imported(tmp_path, METRICS.encode(), "source").data["sources"][0]["settings"]["read-time"] == "30.0ms"


def test_a_server_that_has_seen_no_write_gives_a_warning(tmp_path):
    result = imported(tmp_path, series("GET", "pods", 1.0, 100).encode())
    assert result.data["targets"][0]["settings"] == {"read-time": "10.0ms"}
    assert any("write-time" in warning for warning in result.notes.warnings)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("kubelet_running_pods 3\n", "eu", "has no apiserver_request_duration_seconds"),
        (series("GET", "pods", "NaN", 1), "eu", "metrics:2: the line is damaged"),
        (METRICS[:-30], "eu", "the line is damaged"),
        (METRICS, "ue", "no cluster is named 'ue'"),
    ],
    ids=["another program", "NaN", "cut short", "unknown cluster"],
)
def test_a_wrong_file_or_name_is_refused(tmp_path, text, name, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, text.encode(), name)
