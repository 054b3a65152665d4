"""towtank emulates multi-cluster Kubernetes scheduling.

The names in `__all__` are the public API, which docs/python.md and docs/plugins.md describe. Each is imported when
it is first used, so that `import towtank` costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clusters import log
    from clusters.api.errors import ApiError
    from clusters.api.messages import Selector
    from clusters.api.workqueue import Controller
    from clusters.objects import Node, Patch, Pod, PodChaperon, Taint
    from clusters.objects.marks import submitted_name
    from clusters.process import Process
    from clusters.scheduler.cache import NodeInfo
    from clusters.scheduler.handle import Handle
    from clusters.scheduler.plugin import CycleState, Event, Plugin, Status
    from towtank.api import build, run, search
    from towtank.checks.check import Check, Finding
    from towtank.errors import InputError, RunError
    from towtank.parts import Part, check, controller, event, plugin, pod, target
    from towtank.results.pods import PodResult, PodTable
    from towtank.results.run import Run
    from towtank.scenario.model import Scenario
    from towtank.searching import Case, SearchResult
    from towtank.searching.checks import KilledPod, StuckPod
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
    "check",
    "controller",
    "event",
    "log",
    "plugin",
    "pod",
    "run",
    "search",
    "submitted_name",
    "target",
]

_HOMES = {
    "clusters.api.errors": ("ApiError",),
    "clusters.api.messages": ("Selector",),
    "clusters.api.workqueue": ("Controller",),
    "clusters.objects": ("Node", "Patch", "Pod", "PodChaperon", "Taint"),
    "clusters.objects.marks": ("submitted_name",),
    "clusters.process": ("Process",),
    "clusters.scheduler.cache": ("NodeInfo",),
    "clusters.scheduler.handle": ("Handle",),
    "clusters.scheduler.plugin": ("CycleState", "Event", "Plugin", "Status"),
    "towtank.api": ("build", "run", "search"),
    "towtank.checks.check": ("Check", "Finding"),
    "towtank.errors": ("InputError", "RunError"),
    "towtank.parts": ("Part", "check", "controller", "event", "plugin", "pod", "target"),
    "towtank.results.pods": ("PodResult", "PodTable"),
    "towtank.results.run": ("Run",),
    "towtank.scenario.model": ("Scenario",),
    "towtank.searching": ("Case", "SearchResult"),
    "towtank.searching.checks": ("KilledPod", "StuckPod"),
    "towtank.testing": ("Tank",),
}

# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "log":
            return importlib.import_module("clusters.log")
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = found = getattr(importlib.import_module(home), name)
                return found
        raise AttributeError(f"module 'towtank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
