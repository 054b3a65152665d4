"""Why an attempt failed, in upstream's words and for the log."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from towtank.clusters.kube import log
from towtank.clusters.kube.objects.pod import SCHEDULER_ERROR, UNSCHEDULABLE
from towtank.clusters.kube.scheduler.rejections import Tally
from towtank.clusters.kube.scheduler.status import Refusal


def no_nodes_message(total: int, reasons: Iterable[str]) -> str:
    return counted_message(total, Counter(reasons))


def counted_message(total: int, nodes_by_reason: Mapping[str, int]) -> str:
    """`0/3 nodes are available: 1 Too many pods, 2 Insufficient cpu.`, sorted as text like upstream's."""
    return _counted_message(total, tuple(nodes_by_reason.items()))


@lru_cache(maxsize=256)
def _counted_message(total: int, nodes_by_reason: tuple[tuple[str, int], ...]) -> str:
    counts = sorted([f"{count} {reason}" for reason, count in nodes_by_reason if count])
    return f"0/{total} nodes are available:" + (f" {', '.join(counts)}." if counts else "")


def count_reasons(tallies: Sequence[Tally]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for each in tallies:
        for reason in each.status.reasons:
            counts[reason] = counts.get(reason, 0) + each.nodes
    return counts


def fold(tallies: Sequence[Tally]) -> tuple[log.Rejection, ...]:
    return tuple([log.Rejection(each.plugin, each.status.message, each.nodes, each.first_names) for each in tallies])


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
