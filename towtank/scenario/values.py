"""The scalar types of scenario files, and the base of their sections."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from numbers import Real
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from towtank.clusters.kube.objects.quantity import parse_amount, parse_quantity
from towtank.errors import InputError, suggest
from towtank.files.documents import FieldPath

_UNITS = {"us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
_PART = r"(\d+\.?\d*|\.\d+)\s*(us|µs|ms|s|m|h|d)\s*"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,240}[a-z0-9])?")
# Beyond this, a float no longer tells apart the instants of one API call.
LONGEST = 3650 * 86400.0

MAX_TARGETS, MAX_NODES, MAX_PODS = 10_000, 20_000, 1_000_000


class FieldError(ValueError):
    """A problem with the field at `path`, counted from whatever was being checked."""

    def __init__(self, path: FieldPath, problem: str) -> None:
        super().__init__(problem)
        self.path = tuple(path)


@contextmanager
def within(*path: str | int) -> Iterator[None]:
    """A FieldError that is raised in this block is counted from `path`."""
    try:
        yield
    except FieldError as problem:
        raise FieldError([*path, *problem.path], str(problem)) from None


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
    return f"{seconds:.9f}".rstrip("0").rstrip(".") + "s"


def _check_quantity(text: str) -> str:
    if parse_quantity(text) < 0:
        raise ValueError(f"{text} is negative; write zero or more")
    return text


def check_name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise ValueError(f"{text!r} is not a Kubernetes name; use lower-case letters, digits, '-' and '.'")
    return text


def whole_number(value: Any, flag: str, least: int, most: int) -> int:
    """For an argument from Python, which may be of any type. Raises InputError."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not least <= value <= most or value % 1:
        raise InputError(f"{flag}: should be a whole number from {least:,} to {most:,}, not {value!r:.60}")
    return int(value)


def _as_text(value: object) -> object:
    """An annotation such as `no-reservation:` often has no value at all, and JSON has true and false."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else value


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["string", "number"]})

Duration = Annotated[float, BeforeValidator(parse_duration), PlainSerializer(format_duration), _NUMBER_OR_TEXT]
Quantity = Annotated[
    str,
    AfterValidator(_check_quantity),
    PlainSerializer(lambda text: int(text) if text.isdigit() else text),
    _NUMBER_OR_TEXT,
]
Name = Annotated[str, AfterValidator(check_name)]
Text = Annotated[str, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "number", "boolean", "null"]})]
Labels = dict[str, Text]
Quantities = dict[str, Quantity]
Priority = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def amounts(quantities: Mapping[str, str]) -> dict[str, int]:
    return {resource: parse_amount(resource, text) for resource, text in quantities.items()}


def numbered(name: str, count: int | None) -> list[str]:
    """With a count: `eu-0`, `eu-1`, ...; without: `eu`."""
    return [name] if count is None else [f"{name}-{index}" for index in range(count)]


def _complete_schema(schema: dict[str, Any], section: "type[Section]") -> None:
    """The JSON Schema accepts what `_sift_keys` lets through."""
    for key in sorted(section.harmless):
        schema["properties"][key] = {"description": "Accepted, and has no effect on scheduling."}
    for key in sorted(section.unmodelled):
        schema["properties"][key] = {"description": "Accepted with a warning: it is not modelled."}


class Section(BaseModel):
    """A mapping with camelCase keys, in which an unknown key is an error and an empty one is absent."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        alias_generator=to_camel,
        populate_by_name=True,
        coerce_numbers_to_str=True,
        defer_build=True,
        json_schema_extra=_complete_schema,
    )
    # Real Kubernetes fields outside the model. Both sorts are dropped; the second affects scheduling.
    harmless: ClassVar[frozenset[str]] = frozenset()
    unmodelled: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _sift_keys(cls, data: Any, info: ValidationInfo) -> Any:
        """The context gathers `unmodelled` keys. If it has `unknown`, such keys go there and are no error."""
        if not isinstance(data, dict):
            return data
        context = info.context if isinstance(info.context, dict) else {}
        accepted, kept = _accepted_keys(cls), {}
        for key, value in data.items():
            if key in cls.unmodelled:
                if value and (key, value) != ("schedulerName", "default-scheduler"):
                    context.setdefault("unmodelled", {})[key] = None
            elif key in cls.harmless:
                continue
            elif key in accepted:
                if value is not None:
                    kept[key] = value
            elif "unknown" in context:
                context["unknown"][key] = None
            else:
                known = {field.alias or name for name, field in cls.model_fields.items()}
                hint = suggest(str(key)[:80], sorted(known | cls.harmless | cls.unmodelled))
                raise FieldError([key], f"unknown key; {hint}")
        return kept


def unmodelled_warnings(context: Mapping[str, Any]) -> list[str]:
    """For the keys that sections have gathered in a validation's context."""
    return [f"{key} affects scheduling but is not modelled, so it is ignored" for key in context.get("unmodelled", ())]


@cache
def _accepted_keys(section: type[Section]) -> frozenset[str]:
    return frozenset(key for name, field in section.model_fields.items() for key in (name, field.alias or name))
