"""Kueue's half of the analysis."""

from towtank.analysis.systems.kueue.admitted_but_gated import AdmittedButGated
from towtank.analysis.systems.system import SystemAnalysis


class KueueAnalysis(SystemAnalysis):
    checks = (AdmittedButGated,)
