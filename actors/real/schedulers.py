"""The configuration of the real schedulers: Admiralty's two profiles, with the operator's settings."""

import math
from typing import Any

from towtank.actors.real.control_plane import ControlPlane
from towtank.actors.real.observing.proxy import ProxyTranslator
from towtank.actors.real.observing.scheduler import CandidateTranslator, SchedulerTranslator
from towtank.clusters.fleet.spec import Settings
from towtank.clusters.kube.objects.pod import DEFAULT_SCHEDULER
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings

DEFAULT, PROXY, CANDIDATE = "default-scheduler", "proxy-scheduler", "candidate-scheduler"
TRANSLATORS: dict[str, type[SchedulerTranslator]] = {
    DEFAULT: SchedulerTranslator,
    PROXY: ProxyTranslator,
    CANDIDATE: CandidateTranslator,
}
# The one switch that is a matter of configuration.
FILTER_LAST = "proxy-filter-last"
# What a scheduler logs, at verbosity 3, when it starts to schedule.
READY = "Handlers synced"

_NEVER = 10 * 365 * 86_400


def scheduler_flags(
    name: str, plane: ControlPlane, kubeconfig: str, settings: Settings, switches: frozenset[str]
) -> list[str]:
    strategy = AdmiraltySettings.of(settings).proxy_scoring_strategy if name == PROXY else settings.scoring_strategy
    resources = [{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}]
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": strategy, "resources": resources}}}
    profile: dict[str, Any] = {"schedulerName": DEFAULT_SCHEDULER, "pluginConfig": [fit]}
    if name != DEFAULT:
        plugin = {"enabled": [{"name": TRANSLATORS[name].plugin}]}
        # Naming a plugin at one point as well puts it first there.
        first = {"filter": plugin} if name == PROXY and FILTER_LAST not in switches else {}
        profile["schedulerName"] = keys.PROXY_SCHEDULER if name == PROXY else keys.CANDIDATE_SCHEDULER
        profile["plugins"] = {"multiPoint": plugin, **first}
    config = {
        "clientConnection": {
            "kubeconfig": kubeconfig,
            "qps": settings.scheduler_qps,
            "burst": settings.scheduler_burst,
        },
        "parallelism": settings.parallelism,
        "percentageOfNodesToScore": settings.percentage_of_nodes_to_score,
        "podInitialBackoffSeconds": round(settings.initial_backoff),
        "podMaxBackoffSeconds": round(settings.max_backoff),
        "profiles": [profile],
    }
    sleep = (
        AdmiraltySettings.of(settings).proxy_unschedulable_timeout if name == PROXY else settings.unschedulable_timeout
    )
    return [
        *plane.write_scheduler_config(name, config),
        f"--pod-max-in-unschedulable-pods-duration={_NEVER if math.isinf(sleep) else sleep:f}s",
        f"--vmodule={TRANSLATORS[name].VMODULE}",
    ]
