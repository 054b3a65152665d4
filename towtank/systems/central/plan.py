"""The central scheduler's part of a plan: it runs in each source, and pods reach it by naming it."""

from msgspec.structs import replace

from towtank.clusters.systems.central.keys import GANG_SIZE, SCHEDULER
from towtank.scenario.systems import SCHEDULER_SETTINGS, Submission, SystemPlan


class CentralPlan(SystemPlan):
    title = "the central scheduler"
    pays_for_distance = False
    own_names = (SCHEDULER,)
    source_settings = SCHEDULER_SETTINGS

    def place(self, submission: Submission) -> None:
        template = submission.template
        submission.template = replace(template, spec=replace(template.spec, scheduler_name=SCHEDULER))
        if submission.gang and (submission.entry.gang or submission.entry.pod_sets):
            submission.annotate({GANG_SIZE: str(submission.gang.size)})


PART = CentralPlan
