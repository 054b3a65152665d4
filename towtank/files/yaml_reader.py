"""Builds plain data from the YAML parser's events, within the limits on nesting and aliases.

PyYAML's own loaders first build a tree of the whole file, many times its size, and enforce no limits.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from towtank.errors import InputError
from towtank.files.limits import ALIAS_TEXT, MAX_ALIASED, MAX_DEPTH, TOO_DEEP

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_TEMPLATE = "if this is a Helm template, render it first with `helm template`"
# Patterns on a line that failed to parse, each with its fix.
_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    "\xa0": "this line has a no-break space, as text copied from a web page does; type a plain one",
    r"\{\{": _TEMPLATE,
    "[\u201c\u201d\u2018\u2019]": "this line has curly quotes; type plain ones",
    "^```": "remove the Markdown fence",
    r"(^|\s)(//|/\*)": "JSON has no comments, and YAML's start with #; remove the comment",
}


def hint_for(lines: str, otherwise: str) -> str:
    return next((hint for sign, hint in _HINTS.items() if re.search(sign, lines, re.M)), otherwise)


class Parsed(NamedTuple):
    """A document, or with `item` one element of its top-level list `items`."""

    data: Any
    document: int
    item: int | None
    line: int


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


class _TextStream:
    """Feeds text to the parser in slices, because it would first copy a whole string."""

    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0

    def read(self, size: int = 2**14) -> str:
        self._at += size
        return self._text[self._at - size : self._at]


class YamlReader:
    def __init__(self, text: str, name: str, unquoted: Callable[[str], str] = str, *, strict: bool = False) -> None:
        """`unquoted` wraps each scalar that has no quotes. With `strict`, a key may not be repeated at all."""
        self._strict = strict
        self._text, self._name, self._unquoted = text, name, unquoted
        self._next: Callable[[], Any] = _Parser(_TextStream(text)).get_event
        self._anchors: dict[str, _Anchored] = {}
        self._size = self._aliased = self._deepest = 0

    def parse(self, *, split_items: bool) -> Iterator[Parsed]:
        """With `split_items`, a List's items come one by one, and then the List without them."""
        with self._as_input_error():
            for index, event in enumerate(self._roots()):
                if split_items and type(event) is MappingStartEvent:
                    data: Any = {}
                    while type(key := self._next()) is not MappingEndEvent:
                        value = self._next()
                        if getattr(key, "value", None) == "items" and type(value) is SequenceStartEvent:
                            for place, item in enumerate(self._until(SequenceEndEvent)):
                                yield Parsed(self._value(item, 3), index, place, item.start_mark.line + 1)
                            data["items"] = []
                        else:
                            self._put(data, key, self._value(value, 2))
                    data = self._merged(data, event)
                else:
                    data = self._value(event, 1)
                yield Parsed(data, index, None, event.start_mark.line + 1)

    def line(self, document: int, path: Sequence[str | int]) -> int:
        """The line of the field at `path`, or of the nearest one above it that exists."""
        line = 0
        for index, event in enumerate(self._roots()):
            if index < document:
                self._skip(event)
                continue
            line = event.start_mark.line
            for step in path:
                if (found := self._child(event, step)) is None:
                    break
                line, event = found
            break
        return line + 1

    def _child(self, parent: Any, step: str | int) -> tuple[int, Any] | None:
        if type(parent) is SequenceStartEvent:
            for place, item in enumerate(self._until(SequenceEndEvent)):
                if place == step:
                    return item.start_mark.line, item
                self._skip(item)
        elif type(parent) is MappingStartEvent:
            for key in self._until(MappingEndEvent):
                if getattr(key, "value", None) == step:
                    return key.start_mark.line, self._next()
                self._skip(self._next())
        return None

    def _skip(self, event: Any) -> None:
        depth = int(isinstance(event, yaml.CollectionStartEvent))
        while depth:
            event = self._next()
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)

    def _roots(self) -> Iterator[Any]:
        for event in self._until(yaml.StreamEndEvent):
            if type(event) is yaml.DocumentStartEvent:
                yield self._next()

    def _until(self, end: type) -> Iterator[Any]:
        while type(event := self._next()) is not end:
            yield event

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._build(event, depth)
        self._anchors.pop(event.anchor, None)
        size, deepest, self._deepest = self._size, self._deepest, depth - 1
        value = self._build(event, depth)
        self._anchors[event.anchor] = _Anchored(value, self._size - size, self._deepest - depth + 1)
        self._deepest = max(deepest, self._deepest)
        return value

    def _build(self, event: Any, depth: int) -> Any:
        if type(event) is ScalarEvent:
            text = event.value
            self._size += 1 + len(text) // ALIAS_TEXT
            if event.style or event.tag == "tag:yaml.org,2002:str":
                return text
            return None if text in _NULLS else self._unquoted(text)
        self._size += 1
        if depth > self._deepest:
            self._check_depth(depth, event)
        if type(event) is SequenceStartEvent:
            return [self._value(item, depth + 1) for item in self._until(SequenceEndEvent)]
        data: dict[str | None, Any] = {}
        while type(key := self._next()) is not MappingEndEvent:
            self._put(data, key, self._value(self._next(), depth + 1) if _is_key(key) else None)
        return self._merged(data, event) if None in data else data

    def _put(self, data: dict[str | None, Any], key: Any, value: Any) -> None:
        """Add a key. Mappings to merge with `<<` are collected under the key None until `_merged` applies them."""
        if type(key) is ScalarEvent:
            name = key.value
            self._size += len(name) // ALIAS_TEXT
            if key.anchor:
                self._anchors[key.anchor] = _Anchored(name, 1 + len(name) // ALIAS_TEXT, 0)
            if name == "<<" and not key.style:
                data.setdefault(None, []).extend(value if isinstance(value, list) else [value])
                return
        elif type(key) is not AliasEvent or not isinstance(name := self._alias(key, 1), str):
            raise self._error(key, f"a key must be plain text; quote it, or {_TEMPLATE}")
        # Charts often write one label twice. Only two different values are ambiguous.
        if (self._strict and name in data) or (data.setdefault(name, value) is not value and data[name] != value):
            raise self._error(key, f"{name[:80]}: this key is repeated; keep one, or put --- between two documents")

    def _merged(self, data: dict[str | None, Any], event: Any) -> dict[str | None, Any]:
        merged: dict[str | None, Any] = {}
        for part in reversed(data.pop(None, [])):
            if not isinstance(part, dict):
                raise self._error(event, "only a mapping can be merged with <<")
            merged |= part
        return merged | data

    def _alias(self, event: Any, depth: int) -> Any:
        if (anchored := self._anchors.get(event.anchor)) is None:
            raise self._error(event, f"*{event.anchor} refers to itself, or to no anchor above it; add the anchor")
        self._size += anchored.size
        self._aliased += anchored.size
        if self._aliased > MAX_ALIASED:
            raise self._error(event, f"aliases expand to more than {MAX_ALIASED:,} values, which is the limit")
        self._check_depth(depth + anchored.height - 1, event)
        return anchored.value

    def _check_depth(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            raise self._error(event, TOO_DEEP)
        self._deepest = max(self._deepest, depth)

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self._name}:{event.start_mark.line + 1}: {problem}")

    @contextmanager
    def _as_input_error(self) -> Iterator[None]:
        try:
            yield
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            # Newer releases of libyaml have a limit of their own, which they meet while they look ahead.
            if "nesting depth" in str(error.problem):
                raise InputError(f"{self._name}:{line + 1}: {TOO_DEEP}") from None
            near = "\n".join(self._text.split("\n", line + 1)[max(0, line - 2) : line + 1])
            hint = hint_for(near, "check the indentation, brackets and quotes here")
            raise InputError(f"{self._name}:{line + 1}: not valid YAML: {error.problem}; {hint}") from None
        except yaml.reader.ReaderError as error:
            line = self._text.count("\n", 0, self._text.find(chr(error.character))) + 1
            raise InputError(
                f"{self._name}:{line}: holds the control character U+{error.character:04X}; remove it"
            ) from None


def _is_key(event: Any) -> bool:
    return type(event) is ScalarEvent or type(event) is AliasEvent
