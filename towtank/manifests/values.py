"""The scalar types of manifests and scenario files."""

import math
import re
import time
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, WithJsonSchema

from towtank.clusters.kube.objects import Resources
from towtank.clusters.kube.objects.quantity import format_amount, parse_amount, parse_quantity
from towtank.manifests.names import ResourceName

_UNITS = {"us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
_PART = r"(\d+\.?\d*|\.\d+)\s*(us|µs|ms|s|m|h|d)\s*"
# Beyond this, a float no longer tells apart the instants of one API call.
LONGEST = 3650 * 86400.0


def parse_duration(value: object) -> float:
    """`90s`, `1m30s`, `20ms`, `2h`, `1d`, or a bare number of seconds."""
    text = str(value).strip()
    if len(text) < 80 and re.fullmatch(f"(?:{_PART})+", text):
        seconds = round(sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text)), 9)
    else:
        try:
            seconds = float(text)
        except ValueError:
            seconds = math.nan
    if not 0 <= seconds <= LONGEST:
        raise ValueError(f"{text!r} is not a duration between zero and ten years; write it like 500ms, 30s or 5m")
    return seconds


def format_duration(seconds: float) -> str:
    for unit in ("d", "h", "m"):
        if seconds and seconds % _UNITS[unit] == 0:
            return f"{int(seconds // _UNITS[unit])}{unit}"
    return f"{format_decimal(seconds)}s"


def format_decimal(number: float) -> str:
    """It has up to nine places, and no exponent."""
    return f"{number:.9f}".rstrip("0").rstrip(".")


def _check_quantity(text: str) -> str:
    if parse_quantity(text) < 0:
        raise ValueError(f"{text} is negative; write zero or more")
    return text


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["string", "number"]})

Duration = Annotated[float, BeforeValidator(parse_duration), PlainSerializer(format_duration), _NUMBER_OR_TEXT]
Quantity = Annotated[
    str,
    AfterValidator(_check_quantity),
    PlainSerializer(lambda text: int(text) if text.isdigit() else text),
    _NUMBER_OR_TEXT,
]
Quantities = dict[ResourceName, Quantity]
Priority = Annotated[int, Field(ge=-(2**31), lt=2**31)]


def amounts(quantities: Mapping[str, str]) -> dict[str, int]:
    return {resource: parse_amount(resource, text) for resource, text in quantities.items()}


def quantities(amounts: Resources) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in amounts.items()}


def timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(int(seconds)))
