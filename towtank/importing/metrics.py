"""Takes an API server's mean times for reads and writes from the output of `kubectl get --raw /metrics`."""

import math
from collections.abc import Iterator
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from towtank.errors import InputError
from towtank.files.limits import MAX_IMPORT_BYTES
from towtank.files.text import read_text
from towtank.importing.notes import Notes

_METRIC = "apiserver_request_duration_seconds"
_VERBS = {"read-time": ("GET", "LIST"), "write-time": ("POST", "PUT", "PATCH", "APPLY", "DELETE")}
# What schedulers call. Leases and health checks are far more frequent, and would hide these.
_RESOURCES = ("pods", "podchaperons", "nodes", "workloads", "jobs")
# The others, such as log and exec, stream for as long as their user likes.
_SUBRESOURCES = ("", "status", "binding")


def api_times(path: str, notes: Notes) -> dict[str, str]:
    """The settings `read-time` and `write-time`, as far as the file has calls to take them from. Raises InputError."""
    samples = list(_samples(path))
    if not samples:
        raise InputError(f"{path}: has no {_METRIC}; save the output of `kubectl get --raw /metrics`")
    settings = {}
    for setting, verbs in _VERBS.items():
        totals: dict[str, float] = {"sum": 0.0, "count": 0.0}
        for sample in samples:
            if sample.labels.get("verb") in verbs and _is_like_a_schedulers(sample.labels):
                totals[sample.name.rpartition("_")[2]] += sample.value
        if totals["count"]:
            settings[setting] = f"{max(0.1, 1000 * totals['sum'] / totals['count']):.1f}ms"
        else:
            notes.warn(f"the metrics show no calls about pods or nodes to take {setting} from", path)
    return settings


def _samples(path: str) -> Iterator[Sample]:
    # Nearly all of the file is other metrics and buckets, which need not be parsed.
    for number, line in enumerate(read_text(Path(path), MAX_IMPORT_BYTES).splitlines(), 1):
        if line.lstrip().startswith((f"{_METRIC}_sum", f"{_METRIC}_count")):
            try:
                [family] = text_string_to_metric_families(line.strip())
                [sample] = family.samples
                if not 0 <= sample.value < math.inf:
                    raise ValueError(f"{sample.value} is no time or count")
            except (ValueError, IndexError) as error:
                raise InputError(f"{path}:{number}: the line is damaged ({error}); save the metrics again") from None
            if sample.name in (f"{_METRIC}_sum", f"{_METRIC}_count"):
                yield sample


def _is_like_a_schedulers(labels: dict[str, str]) -> bool:
    # A list of a whole cluster is made once by each informer, and says little about the calls that a pod waits for.
    whole_cluster = labels.get("verb") == "LIST" and labels.get("scope") == "cluster"
    return labels.get("resource") in _RESOURCES and labels.get("subresource", "") in _SUBRESOURCES and not whole_cluster
