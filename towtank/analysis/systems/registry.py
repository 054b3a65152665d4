"""The systems that the analysis knows, and all that they and the shared part supply together."""

from collections.abc import Iterable

from towtank.analysis.causes.kinds import SHARED_KINDS
from towtank.analysis.causes.remedies import remedy, untried
from towtank.analysis.checks import SHARED_CHECKS
from towtank.analysis.replay.replay import Replay
from towtank.analysis.systems.admiralty.system import AdmiraltyAnalysis
from towtank.analysis.systems.central.system import CentralAnalysis
from towtank.analysis.systems.multikueue.system import MultiKueueAnalysis
from towtank.analysis.systems.system import SystemAnalysis

SYSTEMS: tuple[type[SystemAnalysis], ...] = (AdmiraltyAnalysis, MultiKueueAnalysis, CentralAnalysis)

KINDS = {name: kind for kinds in (*(each.kinds for each in SYSTEMS), SHARED_KINDS) for name, kind in kinds.items()}
CHECKS = {check.name: check for checks in (*(each.checks for each in SYSTEMS), SHARED_CHECKS) for check in checks}
OBSERVATION_WORDS = {what: words for each in SYSTEMS for what, words in each.observation_words.items()}


def remedy_for_check(name: str, switches: Iterable[str]) -> str:
    """`switches` are on already. A user's own check has no remedy here."""
    check = CHECKS.get(name)
    return remedy(untried(check.cures, switches), check.advice) if check else ""


class FleetReplay(Replay):
    """The replay with every system's translator. Users' checks get it as their `PodTable`."""

    def __init__(self) -> None:
        super().__init__()
        self.translators += [system.translator(self) for system in SYSTEMS]

    def through_admiralty(self, pod: str) -> bool:
        """Checks that were written against the first release may call this."""
        return isinstance(self.system_of(pod), AdmiraltyAnalysis.translator)
