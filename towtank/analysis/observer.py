"""Hands each record of the log to those who asked for its type."""

from collections.abc import Callable, Iterable
from typing import Any

from towtank.clusters.fleet.log import RECORD_TYPES, Record

HANDLER_NAMES = {
    kind: "on" + "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in kind.__name__)
    for kind in RECORD_TYPES
}


class Dispatcher:
    """An observer asks for `PodWritten` records by having a method `on_pod_written`, and so on."""

    def __init__(self, observers: Iterable[object] = ()) -> None:
        self.handlers: dict[type, list[Callable[[Any], object]]] = {kind: [] for kind in RECORD_TYPES}
        for observer in observers:
            self.add(observer)

    def add(self, observer: object) -> None:
        for kind, name in HANDLER_NAMES.items():
            if (handler := getattr(observer, name, None)) is not None:
                self.handlers[kind].append(handler)

    def feed(self, records: Iterable[Record]) -> float:
        """Returns the time of the last record, or 0 if there is none."""
        handlers, record = self.handlers, None
        for record in records:
            for handler in handlers[type(record)]:
                handler(record)
        return 0.0 if record is None else record.at
