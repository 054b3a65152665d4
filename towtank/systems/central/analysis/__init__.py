"""The central scheduler's half of the analysis."""

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.replay.replay import Translator
from towtank.analysis.system import SystemAnalysis
from towtank.clusters.kube.objects import PodTemplate
from towtank.clusters.systems.central.keys import SCHEDULER
from towtank.systems.central.analysis.diagnosis import CentralDiagnosis


class CentralTranslator(Translator):
    source_scheduler = SCHEDULER.removesuffix("-scheduler")

    def takes(self, template: PodTemplate) -> bool:
        return template.spec.scheduler_name == SCHEDULER


class CentralAnalysis(SystemAnalysis):
    translator = CentralTranslator

    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution)
        attribution.diagnoses[CentralTranslator.source_scheduler] = CentralDiagnosis(attribution)


PART = CentralAnalysis
