"""A scenario's settings, from the configurations of schedulers, and from an API server's metrics."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from towtank.errors import InputError
from towtank.files.limits import MAX_IMPORT_BYTES
from towtank.files.text import read_text
from towtank.importing.manifest import Manifest, Notes
from towtank.importing.system import systems
from towtank.manifests.fields import Json, Section
from towtank.scenario.tuning import format_weights, parse_setting

SCHEDULER_CONFIGURATION = "KubeSchedulerConfiguration"

_METRIC = "apiserver_request_duration_seconds"
_VERBS = {"read-time": ("GET", "LIST"), "write-time": ("POST", "PUT", "PATCH", "APPLY", "DELETE")}
# What schedulers call. Leases and health checks are far more frequent, and would hide these.
_RESOURCES = ("pods", "nodes", "jobs")
# The others, such as log and exec, stream for as long as their user likes.
_SUBRESOURCES = ("", "status", "binding")


class _Weighted(Section):
    name: str = ""
    weight: int = 1


class _Strategy(Section):
    type: str = "LeastAllocated"
    resources: list[_Weighted] = []


class _FitArguments(Section):
    scoring_strategy: _Strategy | None = None
    ignored_resources: list[str] = []
    ignored_resource_groups: list[str] = []


class _PluginConfig(Section):
    name: str
    args: Json = {}


class _PluginSet(Section):
    enabled: list[_Weighted] = []
    disabled: list[_Weighted] = []


class _Profile(Section):
    scheduler_name: str = "default-scheduler"
    percentage_of_nodes_to_score: str = ""
    plugins: dict[str, _PluginSet | None] = {}
    plugin_config: list[_PluginConfig] = []


class _ClientConnection(Section):
    qps: str = ""
    burst: str = ""


class _Configuration(Section):
    parallelism: str = ""
    percentage_of_nodes_to_score: str = ""
    pod_initial_backoff_seconds: str = ""
    pod_max_backoff_seconds: str = ""
    client_connection: _ClientConnection = _ClientConnection()
    profiles: list[_Profile] = []
    extenders: list[Json] = []


def settings_from(configurations: Sequence[Manifest], notes: Notes, *, of_source: bool = False) -> dict[str, str]:
    """Those of the whole fleet, or else those that hold in the source alone."""
    settings: dict[str, str] = {}
    in_source = {name for system in systems().values() for name in system.source_schedulers}
    is_sources = [
        {profile.scheduler_name for profile in each.read(_Configuration).profiles or [_Profile()]} <= in_source
        for each in configurations
    ]
    for manifest, is_source in zip(configurations, is_sources, strict=True):
        for key, text in _scheduler_settings(manifest, notes):
            # The targets' schedulers have backoffs of their own, if a file says how those are configured.
            if not text or of_source != (is_source and key.endswith("-backoff") and not all(is_sources)):
                continue
            try:
                parse_setting(key, text)
            except ValueError as error:
                raise manifest.error([], f"{key}: {error}") from None
            if settings.setdefault(key, text) != text:
                notes.warn("all schedulers share their settings, so the first of two different values is used", key)
    return settings


def _scheduler_settings(manifest: Manifest, notes: Notes) -> Iterator[tuple[str, str]]:
    config = manifest.read(_Configuration)
    if config.extenders:
        notes.unmodelled("a scheduler's list of extenders")
    # A profile's percentage overrides the general one.
    percentages = [each.percentage_of_nodes_to_score for each in config.profiles if each.percentage_of_nodes_to_score]
    yield from (("percentage-of-nodes-to-score", text) for text in percentages)
    yield "parallelism", config.parallelism
    yield "percentage-of-nodes-to-score", "" if percentages else config.percentage_of_nodes_to_score
    yield "initial-backoff", config.pod_initial_backoff_seconds and f"{config.pod_initial_backoff_seconds}s"
    yield "max-backoff", config.pod_max_backoff_seconds and f"{config.pod_max_backoff_seconds}s"
    yield "scheduler-qps", config.client_connection.qps
    yield "scheduler-burst", config.client_connection.burst
    strategy_settings = {name: key for system in systems().values() for name, key in system.schedulers.items()}
    for profile in config.profiles:
        for plugins in filter(None, profile.plugins.values()):
            for plugin in plugins.enabled:
                if not any(plugin.name in system.plugins for system in systems().values()):
                    notes.unmodelled("enabling or weighting a scheduler plugin", plugin.name)
            for plugin in plugins.disabled:
                notes.unmodelled("disabling a scheduler plugin", plugin.name)
        for each in profile.plugin_config:
            if each.name != "NodeResourcesFit":
                notes.unmodelled("a scheduler plugin's pluginConfig", each.name)
            else:
                setting = strategy_settings.get(profile.scheduler_name, "scoring-strategy")
                yield from _scoring(manifest.check(_FitArguments, each.args, ["profiles"]), setting, notes)


def _scoring(arguments: _FitArguments, setting: str, notes: Notes) -> Iterator[tuple[str, str]]:
    if arguments.ignored_resources or arguments.ignored_resource_groups:
        notes.unmodelled("NodeResourcesFit's ignoredResources")
    if (strategy := arguments.scoring_strategy) is None:
        return
    if strategy.type == "RequestedToCapacityRatio":
        notes.unmodelled("the scoring strategy RequestedToCapacityRatio")
        return
    yield setting, strategy.type
    weights = {each.name: each.weight or 1 for each in strategy.resources}
    if not weights or (weights.keys() == {"cpu", "memory"} and weights["cpu"] == weights["memory"]):
        return
    if setting == "scoring-strategy":
        yield "scoring-resources", format_weights(weights.items())
    else:
        notes.unmodelled("scoringStrategy.resources among clusters", outcome="CPU and memory weigh the same")


def api_times(path: str, notes: Notes) -> dict[str, str]:
    """The mean `read-time` and `write-time` in the output of `kubectl get --raw /metrics`. Raises InputError."""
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
    resources = [*_RESOURCES, *(name for system in systems().values() for name in system.resources)]
    return labels.get("resource") in resources and labels.get("subresource", "") in _SUBRESOURCES and not whole_cluster
