"""Terminal output in which users' text stays text."""

import re
from collections.abc import Callable, Sequence

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def console(*, stderr: bool = False) -> Console:
    """It reads no markup in strings; pass a `rich.text.Text` for style."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printer(out: Console) -> Callable[..., None]:
    """Gives `say(line, style)`, which prints one line as text, and leaves wrapping to the terminal."""

    def say(line: str = "", style: str = "") -> None:
        out.print(Text(printable(line), style), soft_wrap=True)

    return say


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey rather than show."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def some(names: Sequence[str], total: int = 0, *, shown: int = 3) -> str:
    """`a, b, c and 7 more`. Give a `total` if `names` are only the first few."""
    more = (total or len(names)) - len(names[:shown])
    return ", ".join(names[:shown]) + (f" and {more:,} more" if more else "")
