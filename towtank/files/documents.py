"""YAML and JSON as plain data in which every scalar is text, with the line of each key.

The schema decides what is a number, so a label written `yes` or `1.30` stays as it was written.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from towtank.files.json_reader import JsonReader, JsonStream, is_json
from towtank.files.limits import MIB
from towtank.files.yaml_reader import Parsed, YamlReader

FieldPath = Sequence[str | int]

# A dump up to this size is parsed a second time if a message needs a key's line.
_REREAD_UP_TO = 4 * MIB


class Unquoted(str):
    """A scalar that was written without quotes."""

    __slots__ = ()


def typed(data: Any) -> Any:
    """`data` with YAML's own types, for the places that have no schema."""
    if isinstance(data, dict):
        return {key: typed(value) for key, value in data.items()}
    if isinstance(data, list):
        return [typed(item) for item in data]
    if isinstance(data, Unquoted):
        with suppress(yaml.YAMLError, ValueError):
            if isinstance(value := yaml.safe_load(str(data)), bool | int | float):
                return value
        return str(data)
    return data


@dataclass(frozen=True)
class Document:
    name: str
    data: Any
    # Lines are only needed for a message, so they are found then, by reading the text again.
    _text: str = field(repr=False)
    _index: int
    _path: FieldPath
    _first_line: int
    # Its text is the value of this field of another document.
    _outer: "tuple[Document, FieldPath] | None" = field(default=None, repr=False)

    def line(self, path: FieldPath) -> int:
        """The line of the field at `path`, or of the nearest one above it that exists."""
        if path and self._text:
            with suppress(yaml.YAMLError):
                return YamlReader(self._text, self.name).line(self._index, [*self._path, *path])
        return self._first_line

    def place(self, path: FieldPath) -> tuple[str, int]:
        """The file and the line of a field, even if this document is a string within another."""
        if self._outer is None:
            return self.name, self.line(path)
        outer, key = self._outer
        name, line = outer.place(key)
        # Only in a block does each line of the string have a line of the file.
        is_block = "|" in "".join(outer._text.split("\n", line)[line - 1 : line]).partition(":")[2][:4]
        return name, line + self.line(path) * is_block

    def within(self, outer: "Document", path: FieldPath) -> "Document":
        return replace(self, _outer=(outer, path))

    @property
    def list_number(self) -> int | None:
        """For an item of a list, the place of that list among the file's documents."""
        return self._index if self._path else None

    def nested(self, data: Any) -> "Document":
        """Wrap data from inside this document. Messages about it give the first line of the document."""
        return Document(self.name, data, "", self._index, (), self._first_line)


def parse_documents(text: str, name: str) -> list[Document]:
    """Every document that is not empty."""
    return [
        Document(name, parsed.data, text, parsed.document, (), parsed.line)
        for parsed in _parse(text, name, Unquoted, split_items=False)
        if parsed.data is not None
    ]


def stream_objects(text: str, name: str, rest: Iterator[str] | None = None) -> Iterator[Document]:
    """Each document, or each item of one that is a list. A dump is never held as data all at once.

    If the `text` is only the start of a file, `rest` has the other pieces. Long JSON is not held as text either.
    """
    if rest is not None and is_json(text):
        kept, parsed = "", JsonStream(text, name, rest).parse(split_items=True)
    else:
        text = "".join([text, *(rest or ())])
        kept, parsed = text if len(text) <= _REREAD_UP_TO else "", iter(_parse(text, name, str, split_items=True))
    # The API server leaves the kind out of the items of a PodList, and the list's own kind may come last.
    without_kind: list[Document] = []
    for data, index, item, line in parsed:
        if item is not None:
            document = Document(name, data, kept, index, ("items", item), line)
            if isinstance(data, dict) and "kind" not in data:
                without_kind.append(document)
            elif data is not None:
                yield document
        elif isinstance(data, dict) and "items" in data and not data["items"]:
            for document in without_kind:
                document.data["kind"] = str(data.get("kind", "")).removesuffix("List")
                document.data.setdefault("apiVersion", data.get("apiVersion"))
                yield document
            without_kind = []
        elif isinstance(data, list):
            yield from (Document(name, each, kept, index, (place,), line) for place, each in enumerate(data))
        elif data is not None:
            yield Document(name, data, kept, index, (), line)


def _parse(text: str, name: str, unquoted: Callable[[str], str], *, split_items: bool) -> Iterable[Parsed]:
    reader = JsonReader if is_json(text) else YamlReader
    # Only scenarios refuse every repeated key. Dumps and charts often write the same label twice.
    return reader(text, name, unquoted, strict=not split_items).parse(split_items=split_items)
