"""What an import has to tell its user. Each thing is said once, however often it is met."""

from collections import Counter
from collections.abc import Iterable

_NAMED = 4


def some(names: Iterable[str]) -> str:
    """`a, b, c, d and 7 more`."""
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - _NAMED
    return ", ".join(name[:120] for name in distinct[:_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


class Notes:
    def __init__(self) -> None:
        # By kind: objects that have no bearing on scheduling, or that something else stands for.
        self.skipped: Counter[str] = Counter()
        self._subjects: dict[str, dict[str, None]] = {}

    def warn(self, message: str, subject: str = "") -> None:
        subjects = self._subjects.setdefault(message, {})
        if subject:
            subjects[subject] = None

    def unmodelled(self, what: str, subject: str = "", outcome: str = "it is ignored") -> None:
        self.warn(f"{what} bears on scheduling but is not modelled, so {outcome}", subject)

    @property
    def warnings(self) -> list[str]:
        return [f"{message} ({some(about)})" if about else message for message, about in self._subjects.items()]
