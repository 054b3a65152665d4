"""Keeps a run's page small and quick to open, however many pods, jobs and queues it has. shelf.js unpacks it."""

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec

from towtank.analysis.causes.kinds import Cause, Causes

# The page unpacks about this many bytes to show one entry.
_BLOCK = 256_000
_encode = msgspec.json.Encoder().encode


def packed(value: object) -> str:
    return base64.b64encode(zlib.compress(_encode(value), 3)).decode()


class Shelf:
    """Entries by name, compressed in blocks as they come. A later entry hides an earlier one of the same name."""

    def __init__(self) -> None:
        # The compressed bytes of the full blocks.
        self.size = 0
        self._blocks: list[str] = []
        self._names: list[list[str]] = [[]]
        self._entries: list[msgspec.Raw] = []
        self._length = 0

    def put(self, name: str, entry: object) -> None:
        self._names[-1].append(name)
        self._entries.append(msgspec.Raw(text := _encode(entry)))
        self._length += len(text)
        if self._length >= _BLOCK:
            self._blocks.append(block := packed(self._entries))
            self.size += len(block) * 3 // 4
            self._names.append([])
            self._entries, self._length = [], 0

    def finish(self) -> dict[str, Any]:
        return {"names": packed(self._names), "blocks": [*self._blocks, packed(self._entries)]}


class CauseIndex(dict[Cause, int]):
    """Numbers the causes as they are looked up, so that the page holds the words of each only once."""

    def __init__(self, causes: Causes) -> None:
        self._kind_of, self._heading_of = causes.kind_of, causes.heading
        self._first_by_heading: dict[tuple[str, str], int] = {}
        # Causes that differ only in their details count as one. For each number, this is that of the first such cause.
        self._first_alike: list[int] = []

    def __missing__(self, cause: Cause) -> int:
        number = self[cause] = len(self)
        self._first_alike.append(self._first_by_heading.setdefault(self._heading_of(cause), number))
        return number

    def ranked(self, lengths: Iterable[tuple[int, float]]) -> list[tuple[int, float]]:
        """Sums the lengths of causes that count as one, and puts the largest first."""
        sums: defaultdict[int, float] = defaultdict(float)
        for number, length in lengths:
            sums[self._first_alike[number]] += length
        return sorted(sums.items(), key=lambda entry: -entry[1])

    def data(self) -> list[dict[str, str]]:
        """Call it last."""
        return [
            {
                "kind": cause.kind,
                "title": self._kind_of(cause).title,
                "meaning": self._kind_of(cause).describe("", "{targets}"),
                "detail": cause.detail,
            }
            for cause in self
        ]
