"""Reads the lines that Kubernetes' logging library writes."""

import json
import re
import time
from typing import NamedTuple

_DAY = 86_400
_HEAD = re.compile(r"[IWE]\d{4} (\d\d):(\d\d):(\d\d\.\d+) [^\]]*\] (.*)")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_STRUCTURED = re.compile(rf"({_QUOTED})(.*)")
_FIELD = re.compile(rf" (\w+)=({_QUOTED}|\S*)")


class Line(NamedTuple):
    # As `time.time()` gives it.
    at: float
    # The message of a structured line, or all the text of another.
    said: str
    fields: dict[str, str]


def parse(text: str) -> Line | None:
    """For a program that logs in UTC, and did so within the last twelve hours. None for a line that continues one."""
    if (head := _HEAD.match(text)) is None:
        return None
    now = time.time()
    of_day = 3600 * int(head[1]) + 60 * int(head[2]) + float(head[3])
    at = of_day + _DAY * round((now - of_day) / _DAY)
    if (parts := _STRUCTURED.match(head[4])) is None:
        return Line(at, head[4], {})
    return Line(at, _unquoted(parts[1]), {key: _unquoted(value) for key, value in _FIELD.findall(parts[2])})


def _unquoted(text: str) -> str:
    if not text.startswith('"'):
        return text
    try:
        return str(json.loads(text))
    except ValueError:
        # Go has a few escapes that JSON lacks.
        return text[1:-1]
