"""towtank emulates multi-cluster Kubernetes scheduling.

The names in `__all__` are the public API, which docs/extend.md describes. Each is imported when
it is first used, so that `import towtank` costs nothing.
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from towtank import builtin
    from towtank.analysis.checks.check import Check, Finding
    from towtank.analysis.pods import PodResult, PodTable
    from towtank.api import build, replay, run, search
    from towtank.clusters.fleet import log
    from towtank.clusters.kube.api.errors import ApiError
    from towtank.clusters.kube.api.messages import Selector
    from towtank.clusters.kube.api.workqueue import Controller
    from towtank.clusters.kube.objects import Node, Patch, Pod, Taint, submitted_name
    from towtank.clusters.kube.process import Process
    from towtank.clusters.kube.scheduler.handle import Handle
    from towtank.clusters.kube.scheduler.node_info import NodeInfo
    from towtank.clusters.kube.scheduler.plugin import Plugin
    from towtank.clusters.kube.scheduler.status import CycleState, Event, Status
    from towtank.clusters.systems.admiralty.objects import PodChaperon
    from towtank.errors import InputError, RunError
    from towtank.parts import Part, check, controller, event, plugin, pod, target
    from towtank.running.run import Run
    from towtank.scenario.model import Scenario
    from towtank.searching import Case, SearchResult
    from towtank.searching.checks import StuckPod
    from towtank.systems.admiralty.analysis.checks.killed_pod import KilledPod
    from towtank.testing import Tank

__all__ = [
    "ApiError",
    "Case",
    "Check",
    "Controller",
    "CycleState",
    "Event",
    "Finding",
    "Handle",
    "InputError",
    "KilledPod",
    "Node",
    "NodeInfo",
    "Part",
    "Patch",
    "Plugin",
    "Pod",
    "PodChaperon",
    "PodResult",
    "PodTable",
    "Process",
    "Run",
    "RunError",
    "Scenario",
    "SearchResult",
    "Selector",
    "Status",
    "StuckPod",
    "Taint",
    "Tank",
    "build",
    "builtin",
    "check",
    "controller",
    "event",
    "log",
    "plugin",
    "pod",
    "replay",
    "run",
    "search",
    "submitted_name",
    "target",
]

_MODULES = {"builtin": "towtank.builtin", "log": "towtank.clusters.fleet.log"}
_HOMES = {
    "towtank.clusters.kube.api.errors": ("ApiError",),
    "towtank.clusters.kube.api.messages": ("Selector",),
    "towtank.clusters.kube.api.workqueue": ("Controller",),
    "towtank.clusters.kube.objects": ("Node", "Patch", "Pod", "Taint", "submitted_name"),
    "towtank.clusters.systems.admiralty.objects": ("PodChaperon",),
    "towtank.clusters.kube.process": ("Process",),
    "towtank.clusters.kube.scheduler.node_info": ("NodeInfo",),
    "towtank.clusters.kube.scheduler.handle": ("Handle",),
    "towtank.clusters.kube.scheduler.plugin": ("Plugin",),
    "towtank.clusters.kube.scheduler.status": ("CycleState", "Event", "Status"),
    "towtank.api": ("build", "replay", "run", "search"),
    "towtank.analysis.checks.check": ("Check", "Finding"),
    "towtank.errors": ("InputError", "RunError"),
    "towtank.parts": ("Part", "check", "controller", "event", "plugin", "pod", "target"),
    "towtank.analysis.pods": ("PodResult", "PodTable"),
    "towtank.running.run": ("Run",),
    "towtank.scenario.model": ("Scenario",),
    "towtank.searching": ("Case", "SearchResult"),
    "towtank.searching.checks": ("StuckPod",),
    "towtank.systems.admiralty.analysis.checks.killed_pod": ("KilledPod",),
    "towtank.testing": ("Tank",),
}

# A wheel has `actors` and `clusters` inside this folder. In a checkout they lie beside it.
if not Path(__file__).with_name("clusters").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return importlib.import_module(_MODULES[name])
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = found = getattr(importlib.import_module(home), name)
                return found
        raise AttributeError(f"module 'towtank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
