"""Names for a scenario that are valid and never collide."""

from collections import Counter
from collections.abc import Sequence

from towtank.manifests.names import valid_name
from towtank.scenario.values import numbered


class Names:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._tries: Counter[str] = Counter()

    def take(self, preferred: str, count: int | None = None, *, qualifier: str = "", parts: Sequence[str] = ()) -> str:
        """Reserve a name, with a `count` its numbered forms, and each of those with the endings in `parts`.

        If it is taken, try `qualifier.name` first.
        """
        name = valid_name(preferred)
        if qualifier and not self._taken.isdisjoint(_forms(name, count, parts)):
            name = valid_name(f"{qualifier}.{name}")
        stem = name
        while not self._taken.isdisjoint(forms := _forms(name, count, parts)):
            self._tries[stem] += 1
            name = f"{stem}-n{self._tries[stem] + 1}"
        self._taken.update(forms)
        return name


def _forms(name: str, count: int | None, parts: Sequence[str]) -> list[str]:
    return [name, *(each + part for each in numbered(name, count) for part in ("", *parts))]
