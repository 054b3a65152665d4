"""Changes any field of a scenario, named by its path: `targets.eu.nodes.gpu.autoscale.max` or `workload[0].count`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from towtank.errors import InputError, suggest
from towtank.files.documents import Unquoted, parse_documents
from towtank.manifests.fields import FieldError, dotted
from towtank.scenario.extending import SECTIONS
from towtank.scenario.model import Scenario

_EVERY_ENTRY = "*"
# An entry of a list goes by the first of these that it has.
_NAMING_KEYS = ("name", "use", "cluster", "key")


def top_level_fields() -> list[str]:
    return list(_fields_of(Scenario))


def first_step(path: str) -> str:
    return re.split(r"[.\[]", path, maxsplit=1)[0]


def with_fields(scenario: Scenario, values: Mapping[str, str]) -> Scenario:
    """A copy with each path set to its value, which is written as in a file. `null` removes it. Raises ValueError.

    The copy is checked once, after all are set, so that fields which limit each other can move together.
    """
    data = scenario.to_data()
    for path, text in values.items():
        data = _assigned(data, Scenario, "", path, _read(text))
    try:
        checked = Scenario.checked(data, context={})
    except FieldError as problem:
        raise ValueError(f"{dotted(problem.path)}: {problem}") from None
    touched = set(map(first_step, values))
    names = [name for name, field in Scenario.model_fields.items() if field.alias in touched]
    changed = scenario.model_copy(update={name: getattr(checked, name) for name in names})
    return changed.with_code(changed.code) if _uses(changed) != _uses(scenario) else changed


def _uses(scenario: Scenario) -> set[str]:
    return {entry.use for section in SECTIONS for entry in getattr(scenario, section)}


def _read(text: str) -> Any:
    if not text.startswith(("[", "{", '"', "'")):
        return None if text == "null" else Unquoted(text)
    try:
        return parse_documents(f"value: {text}", "the value")[0].data["value"]
    except InputError:
        raise ValueError(f"{text} is not valid YAML; write a list like [a, b] and a mapping like {{a: b}}") from None


def _assigned(data: Any, annotation: Any, walked: str, rest: str, value: Any) -> Any:
    """`data`, which lies at the path `walked` and has this type, with `value` at the path `rest` inside it."""
    if not rest:
        return value
    kind = _bare(annotation)
    if get_origin(kind) is list or (kind is Any and isinstance(data, list)):
        return _in_list(data or [], (*get_args(kind), Any)[0], walked, rest, value)
    if not _has_parts(kind) or not isinstance(data, dict | NoneType):
        raise ValueError(f"{walked} is a single value, so it has no {rest}")
    data = data or {}
    if fields := _fields_of(kind):
        key, rest = _split(rest, fields)
        if key not in fields:
            raise ValueError(f"{walked or 'a scenario'} has no field {key!r}; {suggest(key, fields)}")
        inner = fields[key]
    else:
        inner = (Any, *get_args(kind))[-1]
        # The keys of labels and resources have dots in them, and nothing lies below those keys.
        key, rest = _split(rest, data if _has_parts(_bare(inner)) else [rest])
    changed = _assigned(data.get(key), inner, f"{walked}.{key}".removeprefix("."), rest, value)
    return {name: item for name, item in (data | {key: changed}).items() if name != key or item is not None}


def _in_list(entries: list[Any], annotation: Any, walked: str, rest: str, value: Any) -> list[Any]:
    if not entries:
        raise ValueError(f"{walked} has no entries; give the whole list, like {walked}=[...]")
    names = [list(_names_of(entry)) for entry in entries]
    known = list(dict.fromkeys(name for each in names for name in each))
    step, rest = _split(rest, known)
    chosen = {index for index, each in enumerate(names) if step == _EVERY_ENTRY or step in each}
    if len(chosen) > 1 and step != _EVERY_ENTRY:
        raise ValueError(f"{walked} has {len(chosen)} entries called {step!r}; use an index, such as {min(chosen)}")
    if not chosen and step.isdecimal() and int(step) < len(entries):
        chosen = {int(step)}
    if not chosen:
        by_index = f"use an index from 0 to {len(entries) - 1}"
        raise ValueError(f"{walked} has no entry {step!r}; {suggest(step, known) if known else by_index}")
    changed = [
        _assigned(entry, annotation, f"{walked}[{step}]", rest, value) if index in chosen else entry
        for index, entry in enumerate(entries)
    ]
    return [entry for index, entry in enumerate(changed) if index not in chosen or entry is not None]


def _names_of(entry: Any) -> Iterator[str]:
    if isinstance(entry, str):
        yield entry
    elif isinstance(entry, dict) and "metadata" in entry:
        yield from _names_of(entry["metadata"])
    elif isinstance(entry, dict) and (key := next((key for key in _NAMING_KEYS if key in entry), None)):
        yield str(entry[key])
        if key == "use":
            yield str(entry[key]).rpartition(":")[2]


def _split(path: str, known: Iterable[str]) -> tuple[str, str]:
    """The first step of a path, and the rest. A name with dots in it is one step if it is known, or in brackets."""
    if bracketed := re.fullmatch(r"\[([^\]]+)\]\.?(.*)", path):
        return bracketed[1].strip("\"'"), bracketed[2]
    whole = [name for name in known if name == path or path.startswith((f"{name}.", f"{name}["))]
    step = max(whole, key=len, default=first_step(path))
    if not step or step.startswith("["):
        raise ValueError(f"cannot read {path!r}; write a path like workload.web.count or workload[web].count")
    return step, path[len(step) :].removeprefix(".")


def _bare(annotation: Any) -> Any:
    """The type without its validators. Of a union, the first member that has parts."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        members = [_bare(member) for member in get_args(annotation)]
        return next(filter(_has_parts, members), members[0])
    return annotation


def _has_parts(kind: Any) -> bool:
    return kind is Any or get_origin(kind) in (list, dict) or bool(_fields_of(kind))


def _fields_of(kind: Any) -> dict[str, Any]:
    if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
        return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    return {}
