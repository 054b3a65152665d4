"""Latency distributions, reduced to a few hundred points for drawing."""

from collections.abc import Collection, Iterable, Sequence

from towtank.analysis.figures import one_row_each
from towtank.analysis.latency import percentile
from towtank.analysis.pods import PodResult

_POINTS = 500


def distributions(runs: Sequence[tuple[Collection[PodResult], float]]) -> dict[str, list[float]]:
    """The latencies of some runs' pods, each run with its end, as a few hundred points evenly spaced in rank."""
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
