"""What Filter and PreBind make of a chaperon. None means: no answer yet, look again."""

from collections.abc import Callable

from clusters.objects import PodChaperon, marks
from clusters.objects.pod import SCHEDULING_GATED, UNSCHEDULABLE

Verdict = Callable[[PodChaperon], bool | None]

# Only a patched chaperon controller writes the last.
_REFUSALS = (UNSCHEDULABLE, SCHEDULING_GATED, marks.POD_FAILED_CREATE)


def has_room(chaperon: PodChaperon) -> bool | None:
    """Filter as released. Nothing clears a condition, so a refusal outlasts the room that has come since."""
    if chaperon.status.reason in _REFUSALS:
        return False
    return True if marks.IS_RESERVED in chaperon.annotations else None


def has_room_trusting_reservation(chaperon: PodChaperon) -> bool | None:
    """Each attempt starts by taking the reservation off, so one that is there is newer than any refusal."""
    return True if marks.IS_RESERVED in chaperon.annotations else has_room(chaperon)


def is_bound(chaperon: PodChaperon) -> bool | None:
    """PreBind as released. A condition left by an earlier attempt reads as a new one: the prebind race."""
    condition = chaperon.status.scheduled
    return None if condition is None else condition.status


def is_bound_or_may_be(chaperon: PodChaperon) -> bool | None:
    """Never gives up, so a target without room costs PreBind's whole timeout."""
    return is_bound(chaperon) or None


def is_bound_ignoring_stale(chaperon: PodChaperon) -> bool | None:
    """Gives up only on a refusal that no reservation has overtaken. After an error the target tries again."""
    if is_bound(chaperon):
        return True
    return False if has_room_trusting_reservation(chaperon) is False else None
