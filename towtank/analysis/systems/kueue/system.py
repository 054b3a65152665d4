"""Kueue's half of the analysis."""

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.systems.kueue.admitted_but_gated import AdmittedButGated
from towtank.analysis.systems.kueue.quota import KINDS, QuotaDiagnosis
from towtank.analysis.systems.system import SystemAnalysis


class KueueAnalysis(SystemAnalysis):
    kinds = KINDS
    checks = (AdmittedButGated,)

    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution)
        self.observers.append(QuotaDiagnosis(attribution))
