"""Splits a cycle of the proxy scheduler among the targets that it waited for."""

from collections.abc import Callable, Iterable

from towtank.analysis.causes.cycles import Cycle, Stretch
from towtank.analysis.causes.kinds import Cause, ticks
from towtank.clusters.fleet import log
from towtank.systems.admiralty.analysis.kinds import THROTTLED


def split_wait(wait: log.Waited, start: int, end: int, cause: Cause) -> list[Stretch]:
    """The rate limit's share is put first. It counts only if the answer came: a timeout would have run anyway."""
    held = min(end - start, ticks(wait.throttled)) if wait.outcome in ("reserved", "refused", "allowed", "bound") else 0
    both = (Stretch(start, start + held, THROTTLED, wait.target), Stretch(start + held, end, cause, wait.target))
    return [stretch for stretch in both if stretch.end > stretch.start]


def critical_path(
    cycle: Cycle, waits: Iterable[log.Waited], end: int, cause_of: Callable[[log.Waited], Cause]
) -> list[Stretch]:
    """Filter waits on many targets at once. The cycle's time belongs to the chain of waits that ended last."""
    stretches: list[Stretch] = []
    cursor = end
    for wait in sorted(waits, key=lambda wait: (-wait.at, wait.since)):
        start, finish = max(cycle.start, ticks(wait.since)), ticks(wait.at)
        if start < finish <= cursor:
            if finish < cursor:
                stretches.append(Stretch(finish, cursor, cycle.otherwise))
            stretches += reversed(split_wait(wait, start, finish, cause_of(wait)))
            cursor = start
    if cursor > cycle.start:
        stretches.append(Stretch(cycle.start, cursor, cycle.otherwise))
    return stretches[::-1]
