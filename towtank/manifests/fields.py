"""Reads the fields of a manifest or a scenario, and says in one sentence what is wrong with one, and where."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

import msgspec
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from towtank.errors import suggest
from towtank.files.documents import FieldPath

Json = dict[str, Any]
T = TypeVar("T")
S = TypeVar("S", bound="Section")

_EXPECTED = {
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "int_from_float": "a whole number",
    "float_parsing": "a number",
    "float_type": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "one piece of text",
    "datetime_type": "a time, like 2025-03-01T12:00:00Z",
    "datetime_from_date_parsing": "a time, like 2025-03-01T12:00:00Z",
    "list_type": "a list, like [a, b] or lines that start with '- '",
    "dict_type": "a mapping, like {key: value}",
    "model_type": "a mapping, like {key: value}",
}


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


@dataclass
class Remarks:
    """What was passed over in reading. Each is an ordered set."""

    # These bear on scheduling or admission.
    unmodelled: dict[str, None] = field(default_factory=dict)
    unknown: dict[str, None] = field(default_factory=dict)
    # If this is given, breaches of the rules for names and labels are gathered in it, and are no error.
    invalid: dict[str, None] | None = None

    def add(self, other: "Remarks", prefix: str = "") -> None:
        self.unmodelled.update((prefix + key, None) for key in other.unmodelled)
        self.unknown.update((prefix + key, None) for key in other.unknown)
        if self.invalid is not None:
            self.invalid.update(other.invalid or {})


def unmodelled_warnings(context: Mapping[str, Any]) -> list[str]:
    """The warnings about what sections have gathered in a validation's context."""
    keys, invalid = context.get("unmodelled", ()), list(context.get("invalid") or ())
    more = f" (and {len(invalid) - 1:,} more)" if invalid[1:] else ""
    return [
        *(f"{key} affects scheduling but is not modelled, so it is ignored" for key in keys),
        *(f"{key} is unknown to towtank, so it is ignored" for key in context.get("unknown in manifests", ())),
        *(f"Kubernetes would refuse this scenario: {problem}{more}" for problem in invalid[:1]),
    ]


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
    # The values of unmodelled fields that ask for what the model does anyway.
    neutral: ClassVar[Mapping[str, tuple[str, ...]]] = {}

    @classmethod
    def checked(cls, data: object, context: dict[str, Any] | None = None) -> Self:
        """Read the section from plain data. Raises FieldError for its first problem."""
        try:
            return cls.model_validate(data, context=context)
        except ValidationError as error:
            raise first_problem(error) from None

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
                if value and value not in cls.neutral.get(key, ()):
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


@cache
def _accepted_keys(section: type[Section]) -> frozenset[str]:
    return frozenset(key for name, field in section.model_fields.items() for key in (name, field.alias or name))


def section(manifest: Json, shape: type[S], *path: str, remarks: Remarks | None = None) -> S:
    """The part of a manifest at `path`. An unknown key is no error, but goes to `remarks`. Raises FieldError."""
    with within(*path):
        return shape.checked(dig(manifest, *path) or {}, vars(remarks or Remarks()))


def typed(manifest: Json, shape: type[T], *path: str) -> T:
    """A part of a manifest that needs no more checks than of its types. Raises FieldError."""
    try:
        return msgspec.convert(dig(manifest, *path) or {}, shape)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        raise FieldError([*path, *filter(None, place.rstrip("`").split("."))], problem) from None


def dig(value: Any, *path: str) -> Any:
    """The value at `path`, or None where it leads nowhere. A field that the model ignores may hold anything."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def each_of(manifest: Json, *path: str) -> list[Json]:
    """The mappings in the list at `path`, if there is such a list."""
    found = dig(manifest, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def present(**fields: Any) -> Json:
    """A manifest leaves out what is empty."""
    return {key: value for key, value in fields.items() if value}


def dotted(path: FieldPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step:.120}" for step in path).removeprefix(".")


def first_problem(error: ValidationError) -> FieldError:
    problem = _first_problem(error)
    # A message quotes the value, which may be a whole file.
    text = str(problem)
    return FieldError(problem.path, text if len(text) < 600 else f"{text[:150]} ... {text[-150:]}")


def _first_problem(error: ValidationError) -> FieldError:
    first = error.errors(include_url=False)[0]
    # Pydantic adds steps of its own for the members of a union, and for a mapping's keys.
    path = [step for step in first["loc"] if not (isinstance(step, str) and re.match(r"\[key]$|[-a-z]+\[.*]$", step))]
    kind, given, context = first["type"], first["input"], first.get("ctx", {})
    shown = repr(str(given)) if isinstance(given, str) else "nothing" if given is None else f"a {type(given).__name__}"
    if isinstance(cause := context.get("error"), ValueError):
        return FieldError([*path, *getattr(cause, "path", ())], str(cause))
    if kind == "missing":
        return FieldError(path, "is missing; add it")
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        return FieldError(path, f"cannot be {shown}; {suggest(str(given)[:80], choices)}")
    if kind in _EXPECTED:
        return FieldError(path, f"should be {_EXPECTED[kind]}, not {shown.replace('a dict', 'a mapping')}")
    problem = re.sub(r"^(Input|List|Dictionary) | after validation", "", first["msg"])
    return FieldError(path, f"{problem}, not {given}" if isinstance(given, str | int | float) else problem)
