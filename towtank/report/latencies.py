"""Latency distributions, reduced to a few hundred points for drawing."""

from collections.abc import Collection, Iterable, Sequence

from towtank.analysis.figures import one_row_each
from towtank.analysis.latency import percentile
from towtank.analysis.pods import PodResult

_POINTS = 500


def distributions(pods: Collection[PodResult], end: float) -> dict[str, list[float]]:
    """Each is sorted, and evenly spaced in rank."""
    return pooled_distributions([(pods, end)])


def pooled_distributions(runs: Sequence[tuple[Collection[PodResult], float]]) -> dict[str, list[float]]:
    """Over the pods of several runs, each given with its end."""
    accepted = [(row, end) for pods, end in runs for row in pods if row.refused is None]
    return {
        "wait": _percentiles(row.waited for pods, _ in runs for row in one_row_each(pods) if row.waited is not None),
        "queue": _percentiles(row.queue_latency(end) for row, end in accepted),
        "scheduling": _percentiles(row.scheduling_latency(end) for row, end in accepted),
    }


def _percentiles(waits: Iterable[float]) -> list[float]:
    ordered = sorted(waits)
    points = min(_POINTS, len(ordered))
    return [round(percentile(ordered, rank / points), 3) for rank in range(1, points + 1)]
