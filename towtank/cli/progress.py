"""Shows on standard error how far work has come: one live line on a terminal, and a line now and then in a log."""

import sys
import time
from typing import Self

import click

from towtank.running.session import Session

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

    def clear(self) -> None:
        if self.live:
            click.echo(_CLEAR_LINE, err=True, nl=False)


class RunProgress(StatusLine):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.postpone()

    def __enter__(self) -> Self:
        if self._session.engine_name == "ray":
            self.say("Starting Ray and the actors...")
        elif self._session.engine_name != "virtual":
            self.say("Starting the real programs. Admiralty's agent needs some seconds for each target...")
        return self

    def update(self) -> None:
        if self.due:
            session, pods = self._session, self._session.recorder.pods
            until = session.plan.scenario.until
            limit = "" if until is None else f" of at most {until:,.0f} s"
            self.say(f"{session.now:,.0f} s{limit}: {len(pods.rows):,} submitted, {pods.waiting:,} waiting")
