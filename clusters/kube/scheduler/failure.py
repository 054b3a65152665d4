"""Why an attempt failed, in upstream's words and for the log."""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from towtank.clusters.kube import log
from towtank.clusters.kube.objects.pod import SCHEDULER_ERROR, UNSCHEDULABLE
from towtank.clusters.kube.scheduler.status import Refusal, Rejections

_NAMED_NODES = 5


@lru_cache(maxsize=32)
def no_nodes_message(total: int, reasons: tuple[str, ...]) -> str:
    """`0/3 nodes are available: 1 Too many pods, 2 Insufficient cpu.`, sorted as text like upstream's."""
    counts = sorted(f"{count} {reason}" for reason, count in Counter(reasons).items())
    return f"0/{total} nodes are available:" + (f" {', '.join(counts)}." if counts else "")


def fold(rejections: Rejections) -> tuple[log.Rejection, ...]:
    nodes: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for node, (plugin, status) in rejections.items():
        nodes.setdefault((plugin, status.reasons), []).append(node)
    return tuple(
        [
            log.Rejection(plugin, ", ".join(reasons), len(names), tuple(names[:_NAMED_NODES]))
            for (plugin, reasons), names in nodes.items()
        ]
    )


@dataclass(slots=True)
class Failure:
    message: str
    point: str
    plugin: str = ""
    reason: str = SCHEDULER_ERROR
    # The plugins whose events should wake the pod. With none, it backs off instead of sleeping.
    rejecters: list[str] = field(default_factory=list)
    # The node to nominate, "" to take a nomination back, or None to leave it.
    nominated: str | None = ""

    @classmethod
    def at(cls, point: str, refusal: Refusal) -> "Failure":
        """A plugin refused outside Filter."""
        plugin, status = refusal
        if status.code != "error":
            return cls(no_nodes_message(1, status.reasons), point, plugin, UNSCHEDULABLE, [plugin])
        if point == "Bind":
            return cls(status.message, point, plugin)
        return cls(f'running {point} plugin "{plugin}": {status.message}', point, plugin)
