"""Puts a validation error into one sentence with the field and the likely fix."""

import re

from pydantic import ValidationError

from towtank.errors import suggest
from towtank.files.documents import FieldPath
from towtank.scenario.values import FieldError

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
