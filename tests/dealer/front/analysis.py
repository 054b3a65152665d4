from tests.dealer.model import SCHEDULER
from towtank.analysis.causes.kinds import Cause, Kind, ticks
from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import LifeObserver
from towtank.analysis.replay.replay import Translator
from towtank.analysis.system import SystemAnalysis


class DealerTranslator(Translator):
    source_scheduler = "dealer"

    def takes(self, template):
        return template.spec.scheduler_name == SCHEDULER

    def on_dealt(self, record):
        self.replay.events.chosen(record.pod, record.target, record.at)


class BlindDeal(BuiltInCheck):
    name = "blind-deal"
    meaning = "The dealer sent a pod to a target that had a fault"

    def on_dealt(self, record):
        if record.target in self.replay.faults.unwell:
            self.report(record.pod, record.at, f"{record.pod} was dealt to {record.target}, which had a fault.")


class DealerAnalysis(SystemAnalysis, LifeObserver):
    translator = DealerTranslator
    kinds = {"undealt": Kind("Not dealt yet", "the dealer had not come to the pod", settings=(("lower", "deal-time"),))}
    checks = (BlindDeal,)

    def __init__(self, attribution):
        super().__init__(attribution)
        self.replay.events.add(self)

    def copy_created(self, copy, at):
        account = self.attribution.waiting(copy.pod)
        if account is None or not isinstance(self.replay.system_of(copy.pod), DealerTranslator):
            return
        if copy.role == "instance":
            self.attribution.release(account, copy, ticks(at))
        else:
            self.attribution.hold(account, ticks(at), "suspended", (Cause("undealt"), ""))


PART = DealerAnalysis
