"""Names that a scenario accepts, and that never collide."""

import re
import unicodedata
from collections import Counter

from towtank.scenario.values import numbered


def valid_name(text: str) -> str:
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return re.sub(r"[^a-z0-9.]+", "-", unaccented.lower())[:200].strip("-.") or "unnamed"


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
