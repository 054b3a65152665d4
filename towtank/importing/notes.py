"""An import's warnings. Each is printed once, with the first few objects that it applies to."""

from collections import Counter
from collections.abc import Collection

from towtank.terminal import some

_SUBJECTS_SHOWN = 4


class Notes:
    def __init__(self) -> None:
        # How many objects of each kind were skipped, because they do not affect scheduling or are counted elsewhere.
        self.skipped: Counter[str] = Counter()
        self._subjects: dict[str, dict[str, None]] = {}

    def warn(self, message: str, subject: str = "") -> None:
        subjects = self._subjects.setdefault(message, {})
        if subject:
            subjects[subject] = None

    def unmodelled(self, what: str, subject: str = "", outcome: str = "it is ignored") -> None:
        self.warn(f"{what} affects scheduling but is not modelled, so {outcome}", subject)

    def unknown_fields(self, data: object, known: Collection[str], what: str, subject: str) -> None:
        """Warn about each key of `data` that is not `known`. `what` is the type of `data`, such as "a Job"."""
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                self.warn(f"{key[:80]} is not a field of {what} that towtank knows, so it is ignored", subject)

    @property
    def skipped_text(self) -> str:
        return ", ".join(f"{count:,} {kind}" for kind, count in sorted(self.skipped.items()))

    @property
    def warnings(self) -> list[str]:
        return [
            f"{message} ({some([name[:120] for name in about], shown=_SUBJECTS_SHOWN)})" if about else message
            for message, about in self._subjects.items()
        ]
