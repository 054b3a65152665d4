"""Estimates how far an actor's clock is from ours, so that actors on different machines can start together."""

from collections.abc import Sequence
from typing import NamedTuple


class Reading(NamedTuple):
    """An actor's clock read `remote` at some moment between `asked` and `answered` on ours."""

    asked: float
    remote: float
    answered: float


def offset(readings: Sequence[Reading]) -> float:
    """How far the actor's clock is ahead of ours. The error is at most half of the quickest round trip."""
    least = max(reading.remote - reading.answered for reading in readings)
    most = min(reading.remote - reading.asked for reading in readings)
    # Actors on this machine read the very same clock.
    return 0.0 if least <= 0 <= most else (least + most) / 2
