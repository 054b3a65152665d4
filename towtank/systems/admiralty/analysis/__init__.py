"""Admiralty's half of the analysis."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from towtank.analysis.attempts import Attempts
from towtank.analysis.causes.account import Account
from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.kinds import FINISHING, TICKS
from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.system import SystemAnalysis
from towtank.systems.admiralty.analysis.checks.filter_timeouts import MissingStatus, Stalls, UnresponsiveTarget
from towtank.systems.admiralty.analysis.checks.leftovers import Orphan, StuckTerminating
from towtank.systems.admiralty.analysis.checks.livelock import Livelock
from towtank.systems.admiralty.analysis.checks.starvation import Starvation
from towtank.systems.admiralty.analysis.checks.two_clusters import DoubleBind, SplitGang
from towtank.systems.admiralty.analysis.diagnosis import ProxyDiagnosis
from towtank.systems.admiralty.analysis.kinds import FEEDBACK_BACKLOG, KINDS, OBSERVATION_WORDS, WaitsInAttempts
from towtank.systems.admiralty.analysis.label_prefix import LabelPrefix
from towtank.systems.admiralty.analysis.preferences import IgnoredPreference, Preferences
from towtank.systems.admiralty.analysis.races import PrebindRace
from towtank.systems.admiralty.analysis.translator import PROXY, AdmiraltyTranslator
from towtank.systems.admiralty.analysis.virtual_nodes import NeverAsked

# With no backlog, feedback takes milliseconds, and a Job's controller adds a second or two.
_PROMPT_FEEDBACK = 5.0


class AdmiraltyAnalysis(SystemAnalysis):
    translator = AdmiraltyTranslator
    kinds = KINDS
    checks: ClassVar[Sequence[type[BuiltInCheck]]] = (
        PrebindRace,
        MissingStatus,
        UnresponsiveTarget,
        DoubleBind,
        Starvation,
        Livelock,
        Orphan,
        StuckTerminating,
        NeverAsked,
        SplitGang,
        IgnoredPreference,
    )
    observation_words: ClassVar[Mapping[str, str]] = OBSERVATION_WORDS

    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution)
        self._diagnosis = attribution.diagnoses[PROXY] = ProxyDiagnosis(attribution)
        self._label_prefix, self._preferences = LabelPrefix(self.replay), Preferences(self.replay)
        self.observers += [self._diagnosis, self._label_prefix, self._preferences, Stalls(self.stalls)]
        attribution.dividers[FINISHING] = self._name_backlog

    def build_checks(self) -> list[BuiltInCheck]:
        fed = (PrebindRace, NeverAsked, IgnoredPreference)
        others = (check(self.replay) for check in self.checks if check not in fed)
        return [
            PrebindRace(self.replay, self._diagnosis.races.confirmed),
            *others,
            NeverAsked(self.replay, self._diagnosis.unasked),
            IgnoredPreference(self.replay, self._preferences),
        ]

    def story_observers(self, attempts: Attempts) -> Sequence[object]:
        return [WaitsInAttempts(attempts)]

    def warnings(self) -> list[str]:
        return [*self._label_prefix.warnings(), *self._preferences.warnings()]

    def _name_backlog(self, account: Account, late: Stretch) -> list[Stretch]:
        """A finish that the source hears of late, while neither cluster has a fault, waited in the agent's client."""
        row, start, end = self.replay.rows[account.pod], late.start / TICKS, late.end / TICKS
        healthy = self.replay.faults.longest_healthy((row.source, row.cluster), start, end)
        backlog = account.scheduler[1] == PROXY and healthy == end - start > _PROMPT_FEEDBACK
        return [late._replace(cause=FEEDBACK_BACKLOG) if backlog else late]


PART = AdmiraltyAnalysis
