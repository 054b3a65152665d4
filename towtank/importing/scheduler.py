"""A KubeSchedulerConfiguration, or Kueue's Configuration, as a scenario's settings."""

from collections.abc import Iterable, Iterator

from towtank.clusters.systems.admiralty import keys as admiralty_keys
from towtank.importing.kubernetes import Manifest, PartialModel, Raw
from towtank.importing.kueue.manager import stated_settings
from towtank.importing.notes import Notes
from towtank.scenario.tuning import parse_setting


class _Weighted(PartialModel):
    name: str = ""
    weight: int = 1


class _Strategy(PartialModel):
    type: str = "LeastAllocated"
    resources: list[_Weighted] = []


class _FitArguments(PartialModel):
    scoring_strategy: _Strategy | None = None
    ignored_resources: list[str] = []
    ignored_resource_groups: list[str] = []


class _PluginConfig(PartialModel):
    name: str
    args: Raw = {}


class _PluginSet(PartialModel):
    enabled: list[_Weighted] = []
    disabled: list[_Weighted] = []


class _Profile(PartialModel):
    scheduler_name: str = "default-scheduler"
    percentage_of_nodes_to_score: str = ""
    plugins: dict[str, _PluginSet | None] = {}
    plugin_config: list[_PluginConfig] = []


class _Connection(PartialModel):
    qps: str = ""
    burst: str = ""


class _Configuration(PartialModel):
    parallelism: str = ""
    percentage_of_nodes_to_score: str = ""
    pod_initial_backoff_seconds: str = ""
    pod_max_backoff_seconds: str = ""
    client_connection: _Connection = _Connection()
    profiles: list[_Profile] = []
    extenders: list[Raw] = []


def settings_from(configurations: Iterable[Manifest], notes: Notes) -> dict[str, str]:
    settings: dict[str, str] = {}
    for manifest in configurations:
        for key, text in (stated_settings if manifest.kind == "Configuration" else _stated)(manifest, notes):
            try:
                parse_setting(key, text)
            except ValueError as error:
                raise manifest.error([], f"{key}: {error}") from None
            if settings.setdefault(key, text) != text:
                notes.warn("all schedulers share their settings, so the first of two different values is used", key)
    return settings


def _stated(manifest: Manifest, notes: Notes) -> Iterator[tuple[str, str]]:
    config = manifest.read(_Configuration)
    if config.extenders:
        notes.unmodelled("a scheduler's list of extenders")
    # A profile's percentage overrides the general one.
    percentages = [each.percentage_of_nodes_to_score for each in config.profiles if each.percentage_of_nodes_to_score]
    yield from (("percentage-of-nodes-to-score", text) for text in percentages)
    general = {
        "parallelism": config.parallelism,
        "percentage-of-nodes-to-score": "" if percentages else config.percentage_of_nodes_to_score,
        "initial-backoff": config.pod_initial_backoff_seconds and f"{config.pod_initial_backoff_seconds}s",
        "max-backoff": config.pod_max_backoff_seconds and f"{config.pod_max_backoff_seconds}s",
        "scheduler-qps": config.client_connection.qps,
        "scheduler-burst": config.client_connection.burst,
    }
    yield from ((key, text) for key, text in general.items() if text)
    for profile in config.profiles:
        for plugins in filter(None, profile.plugins.values()):
            for plugin in plugins.enabled:
                if plugin.name not in ("proxy", "candidate"):
                    notes.unmodelled("enabling or weighting a scheduler plugin", plugin.name)
            for plugin in plugins.disabled:
                notes.unmodelled("disabling a scheduler plugin", plugin.name)
        for each in profile.plugin_config:
            if each.name != "NodeResourcesFit":
                notes.unmodelled("a scheduler plugin's pluginConfig", each.name)
            elif strategy := _strategy(manifest.check(_FitArguments, each.args, ["profiles"]), notes):
                yield (
                    "proxy-" * (profile.scheduler_name == admiralty_keys.PROXY_SCHEDULER) + "scoring-strategy",
                    strategy,
                )


def _strategy(arguments: _FitArguments, notes: Notes) -> str:
    if arguments.ignored_resources or arguments.ignored_resource_groups:
        notes.unmodelled("NodeResourcesFit's ignoredResources")
    if (strategy := arguments.scoring_strategy) is None:
        return ""
    weights = {each.name: each.weight for each in strategy.resources}
    if weights and (weights.keys() != {"cpu", "memory"} or weights["cpu"] != weights["memory"]):
        notes.unmodelled("scoringStrategy.resources", outcome="CPU and memory weigh the same")
    if strategy.type == "RequestedToCapacityRatio":
        notes.unmodelled("the scoring strategy RequestedToCapacityRatio")
        return ""
    return strategy.type
