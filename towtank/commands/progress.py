"""Shows on standard error how far a run has come: one live line on a terminal, and a line now and then in a log."""

import sys
import time

import click

from towtank.runner import Session

_ON_TERMINAL, _IN_LOG = 0.2, 10.0
_CLEAR_LINE = "\r\x1b[K"


class RunProgress:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._live = sys.stderr.isatty()
        self._interval = _ON_TERMINAL if self._live else _IN_LOG
        self._next = time.monotonic() + self._interval

    def __enter__(self) -> "RunProgress":
        if self._session.engine_name == "ray":
            self._say("Starting Ray and the actors...")
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            click.echo(_CLEAR_LINE, err=True, nl=False)

    def update(self) -> None:
        if (now := time.monotonic()) < self._next:
            return
        self._next = now + self._interval
        session, pods = self._session, self._session.recorder.pods
        self._say(
            f"{session.now:,.0f} s of at most {session.plan.scenario.until:,.0f} s: "
            f"{len(pods.rows):,} submitted, {pods.waiting:,} waiting"
        )

    def _say(self, line: str) -> None:
        click.echo(_CLEAR_LINE + line if self._live else line, err=True, nl=not self._live)
