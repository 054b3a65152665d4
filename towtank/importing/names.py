"""Names for a scenario that are valid and never collide."""

from collections import Counter

from towtank.manifests.names import valid_name
from towtank.scenario.values import numbered


class Names:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._tries: Counter[str] = Counter()

    def take(self, preferred: str, count: int | None = None, *, qualifier: str = "") -> str:
        """Reserve a name, and with a `count` its numbered forms. If it is taken, try `qualifier.name` first."""
        name = valid_name(preferred)
        if qualifier and not self._free(name, count):
            name = valid_name(f"{qualifier}.{name}")
        stem = name
        while not self._free(name, count):
            self._tries[stem] += 1
            name = f"{stem}-n{self._tries[stem] + 1}"
        self._taken.update([name, *numbered(name, count)])
        return name

    def _free(self, name: str, count: int | None) -> bool:
        return name not in self._taken and self._taken.isdisjoint(numbered(name, count))
