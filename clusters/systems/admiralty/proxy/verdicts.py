"""What Filter and PreBind make of a chaperon. None means that there is no answer yet, and they look again."""

from towtank.clusters.kube.objects.pod import SCHEDULING_GATED, UNSCHEDULABLE
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import PodChaperon

# Only a patched chaperon controller writes the last.
REFUSALS = (UNSCHEDULABLE, SCHEDULING_GATED, keys.POD_FAILED_CREATE)


def is_bound(chaperon: PodChaperon) -> bool:
    return chaperon.status.scheduled is not None and chaperon.status.scheduled.status


class FilterVerdict:
    def __init__(self, handle: Handle) -> None:
        self.handle = handle

    def has_room(self, chaperon: PodChaperon) -> bool | None:
        """Nothing clears a condition, so an old refusal is believed even after the candidate has found room."""
        if chaperon.status.reason in REFUSALS:
            return False
        return True if keys.IS_RESERVED in chaperon.annotations else None


class TrustReservation(FilterVerdict):
    def has_room(self, chaperon: PodChaperon) -> bool | None:
        """Each attempt starts by taking the reservation off, so one that is there is newer than any refusal."""
        return True if keys.IS_RESERVED in chaperon.annotations else super().has_room(chaperon)


class PreBindVerdict:
    def __init__(self, handle: Handle) -> None:
        self.handle = handle

    def is_bound(self, chaperon: PodChaperon) -> bool | None:
        """A condition left by an earlier attempt reads the same as a new one. This is the prebind race."""
        return None if chaperon.status.scheduled is None else is_bound(chaperon)


class KeepPolling(PreBindVerdict):
    def is_bound(self, chaperon: PodChaperon) -> bool | None:
        """It never gives up, so a target without room costs PreBind's whole timeout."""
        return is_bound(chaperon) or None


class IgnoreStale(PreBindVerdict):
    def is_bound(self, chaperon: PodChaperon) -> bool | None:
        """It gives up only on a refusal that no reservation has overtaken. After an error the target tries again."""
        if is_bound(chaperon):
            return True
        return False if chaperon.status.reason in REFUSALS and keys.IS_RESERVED not in chaperon.annotations else None
