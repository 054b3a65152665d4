"""Phrases that findings, causes, stories and advice share."""

from collections.abc import Sequence

from towtank.clusters.fleet import log

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def subject(record: log.SchedulerRecord | log.WorkloadWritten) -> str:
    """The submitted pod, or the pod that stands for it in a target."""
    return record.pod if record.name == record.pod else f"{record.pod}'s candidate"


def duration(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds < 10 else f"{seconds:,.1f} s"


def roughly(seconds: float) -> str:
    """For a headline, where hours are not given in seconds."""
    if seconds < 600:
        return duration(seconds)
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def span(since: float, until: float, *, unfinished: bool) -> str:
    return f"for {'at least ' * unfinished}{until - since:.1f} s from {since:.1f} s"


def spelled(count: int) -> str:
    return _NUMBERS[count] if count < len(_NUMBERS) else str(count)


def listed(names: Sequence[str], most: int = 8) -> str:
    """As in "a, b and c". A long list ends in "and 7 others"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
