"""The keys that a sweep varies, and the grid of their values."""

import itertools
from collections.abc import Iterable, Iterator

from towtank.errors import InputError
from towtank.scenario.changes import with_changes
from towtank.scenario.model import Scenario

# One value for each key, as written.
Point = tuple[tuple[str, str], ...]
# By key, the values that it takes.
Axes = dict[str, tuple[str, ...]]


def parse_axes(written: Iterable[str]) -> Axes:
    """From `KEY=A,B,C`."""
    axes: Axes = {}
    for text in written:
        key, _, listed = (part.strip() for part in text.partition("="))
        values = tuple(dict.fromkeys(filter(None, (value.strip() for value in _split_values(listed)))))
        if not values:
            raise InputError(f"--vary {text}: write it as KEY=A,B,C")
        if key in axes:
            raise InputError(f"--vary {key}: it is given twice; list all its values in one")
        axes[key] = values
    return axes


def grid(axes: Axes) -> list[Point]:
    return list(itertools.product(*([(key, value) for value in values] for key, values in axes.items())))


def label(point: Point) -> str:
    return " ".join(f"{key}={value}" for key, value in point)


def at_point(scenario: Scenario, point: Point) -> Scenario:
    return with_changes(scenario, dict(point), "--vary")


def _split_values(listed: str) -> Iterator[str]:
    """A comma inside brackets, braces or double quotes belongs to its value."""
    start, depth, quoted = 0, 0, False
    for at, letter in enumerate(listed):
        if letter == '"':
            quoted = not quoted
        elif not quoted:
            depth += (letter in "[{") - (letter in "]}")
            if letter == "," and depth <= 0:
                yield listed[start:at]
                start = at + 1
    yield listed[start:]
