"""The systems that the analysis knows, and all that they and the shared part supply together."""

from collections.abc import Container, Iterable

from towtank.analysis.causes.kinds import SHARED_KINDS, remedy, untried
from towtank.analysis.checks import SHARED_CHECKS
from towtank.analysis.system import SystemAnalysis
from towtank.registry import parts

_PARTS = parts("analysis", SystemAnalysis)


def analyses_of(systems: Container[str]) -> tuple[type[SystemAnalysis], ...]:
    """A system that is built on another extends its analysis, and so reads the records of both."""
    found = [part for name, part in _PARTS.items() if name in systems or part.reads_any_fleet]
    return tuple(part for part in found if not any(part in other.__mro__[1:] for other in found))


SYSTEMS = analyses_of(_PARTS)

KINDS = {name: kind for kinds in (*(each.kinds for each in SYSTEMS), SHARED_KINDS) for name, kind in kinds.items()}
CHECKS = {check.name: check for checks in (*(each.checks for each in SYSTEMS), SHARED_CHECKS) for check in checks}
OBSERVATION_WORDS = {what: words for each in SYSTEMS for what, words in each.observation_words.items()}


def has_candidates(system: str) -> bool:
    """Whether the system asks targets about a proxy pod, each of which then tries a candidate in its own scheduler."""
    return bool(_PARTS.get(system, SystemAnalysis).translator.target_scheduler)


def remedy_for_check(name: str, switches: Iterable[str]) -> str:
    """`switches` are on already. A user's own check has no remedy here."""
    check = CHECKS.get(name)
    return remedy(untried(check.cures, switches), check.advice) if check else ""
