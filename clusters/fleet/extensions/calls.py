"""Which call into users' code each thread is in. `towtank.actors.watchdog` looks here for one that never returns."""

from typing import NamedTuple


class Call(NamedTuple):
    who: str
    what: str
    # How many times the usual patience it gets.
    patience: int

    def overdue(self, place: str = "") -> str:
        return (
            f"{self.who} hung in {self.what}{place}: it did not return within {Overdue.after * self.patience:g} s of "
            "real time; look for an endless loop or a blocking call, and wait only with `await`"
        )


class Overdue(BaseException):
    """Raised inside a call that is broken off. It passes `except Exception`."""

    # Wall seconds that one call may take.
    after = 10.0


# By thread. Each call has a tuple of its own.
CALLS: dict[int, Call | None] = {}
