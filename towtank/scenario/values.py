"""The sizes and numbers that only scenarios have."""

from numbers import Real
from typing import Annotated, Any

from pydantic import Field

from towtank.errors import InputError

MAX_TARGETS, MAX_NODES, MAX_PODS = 10_000, 20_000, 1_000_000

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def whole_number(value: Any, flag: str, least: int, most: int) -> int:
    """For an argument from Python, which may be of any type. Raises InputError."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not least <= value <= most or value % 1:
        raise InputError(f"{flag}: should be a whole number from {least:,} to {most:,}, not {value!r:.60}")
    return int(value)


def numbered(name: str, count: int | None) -> list[str]:
    """With a count: `eu-0`, `eu-1`, ...; without: `eu`."""
    return [name] if count is None else [f"{name}-{index}" for index in range(count)]
