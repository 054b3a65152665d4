"""What a run's page shows of queues: each one's use against its quota over time, and the work that waited in it."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from towtank.analysis.usage import Share, Steps, Usage
from towtank.clusters.kube.objects.quantity import counts_in_thousandths
from towtank.report.packing import Shelf, packed
from towtank.report.series import Bins

# A series with more steps than this is averaged. Its peak stays exact.
_MOST_STEPS = 400

# These are a start, an end, and the amount in between.
_Level = tuple[float, float, float]


def queues_page_data(usage: Usage, clusters: Sequence[str], end: float) -> dict[str, Any] | None:
    """The page shows each queue's clusters in the order of `clusters`."""
    shelf, rows = Shelf(), []
    for (cluster, name), queue in usage.queues.items():
        if not queue.existed or end <= 0:
            continue
        waiting = _levels(queue.waiting, end)
        shares = [
            {"flavor": flavor, "resource": resource, **_figures(share, resource, end)}
            for (flavor, resource), share in queue.shares.items()
        ]
        series = [share.pop("series") for share in shares]
        drawn = _means(waiting, end) if len(waiting) > _MOST_STEPS else _exact(waiting)
        shelf.put(f"{cluster}/{name}", {"waiting": drawn, "shares": series})
        facts = {"cohort": queue.cohort, "waited": _area(waiting), "mostWaiting": _peak(waiting), "shares": shares}
        rows.append({"cluster": cluster, "name": name, **facts})
    if not rows:
        return None
    present = {cluster for cluster, _ in usage.queues}
    return {"clusters": [name for name in clusters if name in present], "rows": packed(rows), "shelf": shelf.finish()}


def _figures(share: Share, resource: str, end: float) -> dict[str, Any]:
    size, unit = _unit(resource)
    used, quota, limit, borrowed = (
        _levels(steps, end, size) for steps in (share.used, share.quota, share.limit, _borrowed(share))
    )
    averaged = len(used) > _MOST_STEPS
    return {
        "unit": unit,
        "peak": _peak(used),
        "mostBorrowed": _peak(borrowed),
        "meanUse": _area(used) / end,
        "meanQuota": _area(quota) / end,
        "averaged": averaged,
        "series": {
            "used": _means(used, end) if averaged else _exact(used),
            "borrowed": _means(borrowed, end) if averaged else _exact(borrowed),
            "quota": _exact(quota),
            "limit": _exact(limit),
        },
    }


def _unit(resource: str) -> tuple[int, str]:
    if counts_in_thousandths(resource):
        return 1000, ""
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    return (2**30, "GiB") if is_bytes else (1, "")


def _borrowed(share: Share) -> Steps:
    borrowed, now = Steps(), [0.0, 0.0]
    changes = [(at, which, amount) for which, steps in enumerate((share.used, share.quota)) for at, amount in steps]
    for at, which, amount in sorted(changes):
        now[which] = amount
        borrowed.set(at, max(0.0, now[0] - now[1]))
    return borrowed


def _levels(steps: Steps, end: float, size: int = 1) -> list[_Level]:
    """They cover the run. A fleet is set up before time zero."""
    levels, start, level = [], 0.0, 0.0
    for at, amount in steps:
        if at >= end:
            break
        if at > start:
            levels.append((start, at, level))
            start = at
        level = amount / size
    return [*levels, (start, end, level)]


def _area(levels: Iterable[_Level]) -> float:
    return sum((until - start) * amount for start, until, amount in levels)


def _peak(levels: Iterable[_Level]) -> float:
    return max(map(itemgetter(2), levels), default=0.0)


def _exact(levels: Iterable[_Level]) -> list[tuple[float, float]]:
    return [(round(start, 3), round(amount, 3)) for start, _, amount in levels]


def _means(levels: Iterable[_Level], end: float) -> list[tuple[float, float]]:
    bins: Bins[None] = Bins(_MOST_STEPS)
    edges = bins.edges(end)
    for start, until, amount in levels:
        bins.spread(None, start, until, amount)
    return list(zip(edges, bins.means(None, end), strict=False))
