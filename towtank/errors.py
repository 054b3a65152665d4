"""The two ways in which towtank fails, and how it suggests a fix."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from towtank.clusters.sim.errors import EngineError

# Exit statuses.
BAD_INPUT, RUN_FAILED = 2, 3


class InputError(Exception):
    """A file or an argument is wrong. The message says where, and how to mend it. Exit status 2."""


class RunError(Exception):
    """A run could not go on. Whatever it had found is in its result folder. Exit status 3."""


class WriteError(RunError):
    """A file could not be written, for example because the disk is full. The message names it."""


@contextmanager
def as_run_error() -> Iterator[None]:
    """Callers need not know the engine's own error."""
    try:
        yield
    except EngineError as error:
        raise RunError(str(error)) from error


def suggest(word: str, known: Iterable[str], *, otherwise: str = "") -> str:
    """`did you mean "x"?`, or else the choices if they are few."""
    choices = list(known)
    lowered = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower(), lowered, n=1):
        return f'did you mean "{lowered[close[0]]}"?'
    if otherwise or not choices:
        return otherwise or "there are none"
    return f"choose from {', '.join(choices[:25])}" + (", ..." if len(choices) > 25 else "")
