"""What a long command does between its steps: it shows how far it has come, and heeds Ctrl-C and SIGTERM.

Progress goes to standard error, as one live line on a terminal, and as a line now and then in a log. A signal can be
made to end a run between two steps, so that its results stay whole.
"""

import signal
import sys
import time
from types import FrameType
from typing import Self

import click

from towtank.terminal import counted

_ON_TERMINAL, _IN_LOG = 0.2, 10.0
_CLEAR_LINE = "\r\x1b[K"


class StatusLine:
    """`due` is true at first, and again one interval after each line. The line is cleared when its block ends."""

    def __init__(self, interval_on_terminal: float = _ON_TERMINAL) -> None:
        self.live = sys.stderr.isatty()
        self._interval = interval_on_terminal if self.live else _IN_LOG
        self._next = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def postpone(self) -> None:
        self._next = time.monotonic() + self._interval

    def say(self, line: str) -> None:
        click.echo(_CLEAR_LINE + line if self.live else line, err=True, nl=not self.live)
        self.postpone()

    def count_runs(self, done: int, total: int, prefix: str = "") -> None:
        if self.due:
            self.say(f"{prefix}{done:,} of {counted(total, 'run')}")

    def clear(self) -> None:
        if self.live:
            click.echo(_CLEAR_LINE, err=True, nl=False)


class Interrupts:
    """Until `defer` is called, the first signal raises KeyboardInterrupt; from then on it only sets `requested`.

    A second signal raises either way, for a step that never returns.
    """

    def __init__(self) -> None:
        self.requested = False
        self._deferred = False

    def __enter__(self) -> Self:
        self._before = {number: signal.signal(number, self._on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def defer(self) -> None:
        self._deferred = True

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        again, self.requested = self.requested, True
        if again or not self._deferred:
            raise KeyboardInterrupt
