"""Phrases that findings share."""

from clusters import log


def subject(record: log.SchedulerRecord | log.WorkloadWritten) -> str:
    """The submitted pod, or the pod that stands for it in a target."""
    return record.pod if record.name == record.pod else f"{record.pod}'s candidate"


def span(since: float, until: float, *, unfinished: bool) -> str:
    return f"for {'at least ' * unfinished}{until - since:.1f} s from {since:.1f} s"
