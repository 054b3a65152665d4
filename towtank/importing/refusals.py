"""What would change who is admitted and is not modelled. It stops an import, unless `--ignore` names it."""

import re
from collections.abc import Callable, Iterable

from towtank.errors import InputError
from towtank.terminal import some

_SHOWN = 4


def feature_name(words: str) -> str:
    """`PriorityBoost`, `priority_boost` and `priority-boost` are all `priority-boost`."""
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", "-", words[:80])
    return re.sub(r"[^a-z0-9]+", "-", parted.lower()).strip("-") or "unnamed"


class Refusals:
    """All are gathered before any is reported, so that one message has every flag that the user may want."""

    def __init__(self) -> None:
        # By feature, the ways in which it is used, and the objects that use it in each way.
        self._uses: dict[str, dict[str, dict[str, None]]] = {}

    def add(self, feature: str, what: str, subject: str) -> None:
        """The caller goes on without the feature, since the user may have asked for that."""
        self._uses.setdefault(feature_name(feature), {}).setdefault(what, {})[subject[:120]] = None

    def settle(self, ignore: Iterable[str], warn: Callable[[str, str], None] | None) -> dict[str, str]:
        """Where each feature that `ignore` names is used. Raises InputError if any other is in use."""
        ignored = dict.fromkeys(feature_name(name) for listed in ignore for name in listed.split(","))
        found = {name: _describe(uses) for name, uses in self._uses.items()}
        if refused := [name for name in found if name not in ignored]:
            lines = ["these files use what is not modelled, and it would change who is admitted:"]
            lines += [f"  {name}: {found[name]}" for name in refused]
            flags = " ".join(f"--ignore {name}" for name in refused)
            raise InputError("\n".join([*lines, f"To go on without it, add {flags}. Every result will then say so."]))
        for name in ignored:
            if warn and name not in found:
                warn("--ignore names what these files do not use", name)
        return found


def _describe(uses: dict[str, dict[str, None]]) -> str:
    ways = [f"{what} ({some(list(subjects), shown=_SHOWN)})" for what, subjects in uses.items()]
    return some(ways, shown=_SHOWN)
