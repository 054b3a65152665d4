"""Runs one scenario for its findings."""

from towtank.analysis.checks import Finding
from towtank.running.session import PartialRunError, Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.searching.checks import StuckPod

# In place of a check's name, for a run that a plugin or a controller brought down.
CRASH = "crash"


def findings_of(scenario: Scenario) -> dict[str, Finding]:
    """The first of each check. Raises InputError."""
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
    """Room is not all that a pod needs, so it counts as stuck only if a run without events places every pod."""
    try:
        calm = complete(Session(plan(scenario.model_copy(update={"events": []}))))
    except PartialRunError:
        return True
    return any(row.waiting for row in calm.pods.values())
