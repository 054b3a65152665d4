"""Runs one scenario for its findings."""

from towtank.analysis.checks import Finding
from towtank.running.session import PartialRunError, Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.searching.checks import StuckPod

# Used in place of a check's name when a plugin or a controller crashed the run.
CRASH = "crash"


def findings_of(scenario: Scenario) -> dict[str, Finding]:
    """The first finding of each check. Raises InputError."""
    try:
        findings = complete(Session(plan(scenario))).findings
    except PartialRunError as error:
        return {CRASH: Finding(CRASH, "", error.run.summary["modelSeconds"], str(error))}
    if any(finding.check == StuckPod.name for finding in findings) and _waits_anyway(scenario):
        findings = [finding for finding in findings if finding.check != StuckPod.name]
    first: dict[str, Finding] = {}
    for finding in findings:
        first.setdefault(finding.check, finding)
    return first


def _waits_anyway(scenario: Scenario) -> bool:
    """A pod may need more than free room, so it counts as stuck only if a run without events places every pod."""
    try:
        without_events = complete(Session(plan(scenario.model_copy(update={"events": []}))))
    except PartialRunError:
        return True
    return any(row.waiting for row in without_events.pods.values())
