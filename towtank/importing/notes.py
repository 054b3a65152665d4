"""What an import has to tell its user. Each thing is said once, however often it is met."""

from collections import Counter

from towtank.terminal import some

_NAMED = 4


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
        return [
            f"{message} ({some([name[:120] for name in about], shown=_NAMED)})" if about else message
            for message, about in self._subjects.items()
        ]
