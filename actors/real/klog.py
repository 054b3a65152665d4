"""Reads the lines that Kubernetes' logging library writes, and the API calls that they tell of."""

import json
import re
import time
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

_DAY = 86_400
_HEAD = re.compile(r"[IWE]\d{4} (\d\d):(\d\d):(\d\d\.\d+) [^\]]*\] (.*)")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_STRUCTURED = re.compile(rf"({_QUOTED})(.*)")
_FIELD = re.compile(rf" (\w+)=({_QUOTED}|\S*)")
_CALL = re.compile(r"([A-Z]+) (https://\S+) (\d*).*? in (\d+) milliseconds")
_THROTTLED = re.compile(r"Waited for (?:(\d+)m)?([\d.]+)(m?s) due to client-side throttling.*request: (\w+):(\S+)")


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


class Call(NamedTuple):
    method: str
    port: int
    # As in "pods", "pods/NAME" or "pods/NAME/status".
    path: list[str]
    # The value that its label selector asks for.
    selected: str
    # When the caller made it, which is before the rate limit let it go.
    made: float
    ended: float
    throttled: float
    # Zero if no answer came.
    status: int

    @property
    def failed(self) -> bool:
        return not 0 < self.status < 300


class CallReader:
    """client-go logs each call when it ends, however it ends."""

    def __init__(self) -> None:
        self._throttled: dict[tuple[str, str], float] = {}

    def read(self, line: Line, at: float) -> Call | None:
        if wait := _THROTTLED.match(line.said):
            seconds = float(wait[2]) / 1000 if wait[3] == "ms" else 60 * int(wait[1] or 0) + float(wait[2])
            self._throttled[wait[4], wait[5]] = seconds
        if (call := _CALL.fullmatch(line.said)) is None:
            return None
        url, throttled = urlsplit(call[2]), self._throttled.pop((call[1], call[2]), 0.0)
        selected = parse_qs(url.query).get("labelSelector", [""])[0].partition("=")[2]
        path = url.path.partition("/namespaces/")[2].split("/")[1:]
        made = at - int(call[4]) / 1000 - throttled
        return Call(call[1], url.port or 0, path, selected, made, at, throttled, int(call[3] or 0))
