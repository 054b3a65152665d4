"""The API calls that a scheduler's log tells of. client-go logs each one when it ends, however it ends."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from towtank.actors.real.observing.klog import Line

_CALL = re.compile(r"([A-Z]+) (https://\S+) (\d*).*? in (\d+) milliseconds")
_THROTTLED = re.compile(r"Waited for (?:(\d+)m)?([\d.]+)(m?s) due to client-side throttling.*request: (\w+):(\S+)")


class Call(NamedTuple):
    method: str
    port: int
    # As in "podchaperons", "podchaperons/NAME" or "pods/NAME/status".
    path: list[str]
    # The value that its label selector asks for.
    selected: str
    # When the plugin made it, which is before the rate limit let it go.
    made: float
    ended: float
    throttled: float
    # Zero if no answer came.
    status: int

    @property
    def failed(self) -> bool:
        return not 0 < self.status < 300


class CallReader:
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
