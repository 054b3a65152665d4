"""What a long command does between its steps: it shows how far it has come, and heeds Ctrl-C and SIGTERM.

Progress goes to standard error, as one live line on a terminal, and as a line now and then in a log. A signal can be
made to end a run between two steps, so that its results stay whole.
"""

import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Self

import click

from towtank.terminal import counted, printable

_ON_TERMINAL, _IN_LOG = 0.2, 10.0
# What is over sooner than this shows no progress, and a shorter stretch says too little of the pace.
_BRIEF = 1.0
_CLEAR_LINE = "\r\x1b[K"


@dataclass(frozen=True)
class Stage:
    """The latest news of one part of a command's work. Times are in seconds of the monotonic clock."""

    name: str
    began: float
    # When the share last moved.
    heard: float
    # The share that was done by then, if that can be known.
    share: float | None = None
    detail: str = ""
    # What follows this stage, and is no part of its time.
    then: str = ""

    def line(self, now: float) -> str:
        """The time left follows from the pace so far. Once it has run out, the line gives the time taken."""
        taken = self.heard - self.began
        left = self.began + taken / self.share - now if self.share and taken >= _BRIEF else 0.0
        done = self.detail or ("" if self.share is None else f"{self.share:.0%}")
        timing = f"about {_roughly(left)} left" if left > 0 else f"{_roughly(now - self.began)} so far"
        if self.then:
            timing += f"; then {self.then}"
        return ": ".join(filter(None, [self.name, f"{done}, {timing}" if done else timing]))


def _roughly(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


class StatusLine:
    """`due` is true one interval after each line. The line is cleared when its block ends."""

    def __init__(self) -> None:
        self.live = sys.stderr.isatty()
        self._interval = _ON_TERMINAL if self.live else _IN_LOG
        self._began = self._last_news = time.monotonic()
        self._next = self._last_news + max(self._interval, _BRIEF)
        self._stage: Stage | None = None
        self._writing, self._over = threading.RLock(), threading.Event()
        self._refresher = threading.Thread(target=self._refresh, daemon=True)

    def __enter__(self) -> Self:
        self._refresher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._refresher.join()
        self.clear()

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    @property
    def is_brief(self) -> bool:
        """Whether the command has run so briefly that nobody is waiting for it yet."""
        return time.monotonic() - self._began < _BRIEF

    def progress(self, stage: str, share: float | None = None, detail: str = "", *, then: str = "") -> None:
        """`share` is how much of the stage is done. A stage began with the last news of the one before it."""
        now, before = time.monotonic(), self._stage
        began = self._last_news if share or before is None else now
        heard = now
        if before is not None and before.name == stage:
            began = before.began
            # A share that stands still must let its estimate run out, or the end would seem near for ever.
            heard = before.heard if share == before.share else now
        self._stage, self._last_news = Stage(stage, began, heard, share, detail, then), now
        if self.due:
            self.say(self._stage.line(now))

    def count_runs(self, done: int, total: int, stage: str = "") -> None:
        self.progress(stage.removesuffix(": "), done / max(total, 1), f"{done:,} of {counted(total, 'run')}")

    def say(self, line: str) -> None:
        """On a terminal, the next line takes its place."""
        line = printable(line).replace("\n", " ")
        with self._writing:
            if self.live:
                click.echo(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1], err=True, nl=False)
            else:
                click.echo(line, err=True)
            self._next = time.monotonic() + self._interval

    def note(self, lines: Iterable[str]) -> None:
        """These lines stay, as a provisional answer should."""
        with self._writing:
            self.clear()
            click.echo(printable("\n".join(lines)), err=True)

    def clear(self) -> None:
        with self._writing:
            if self.live:
                click.echo(_CLEAR_LINE, err=True, nl=False)

    def _refresh(self) -> None:
        """One step may take minutes, and the line must not look dead meanwhile."""
        while not self._over.wait(_BRIEF):
            if (stage := self._stage) is not None and (now := time.monotonic()) >= self._next + _BRIEF:
                self.say(stage.line(now))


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
