from msgspec.structs import replace

from tests.dealer.model import SCHEDULER
from towtank.scenario.systems import SystemPlan


class DealerPlan(SystemPlan):
    title = "the dealer"
    own_names = (SCHEDULER,)
    source_settings = "deal-time"

    def place(self, submission):
        template = submission.template
        submission.template = replace(template, spec=replace(template.spec, scheduler_name=SCHEDULER))


PART = DealerPlan
