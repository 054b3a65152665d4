"""What a search counts as a finding: the checks that it adds to each scenario, and the run that applies them.

A scenario file names these checks like a user's own.
"""

from collections.abc import Iterable

from towtank.analysis.checks.check import BuiltInCheck, Check, Finding
from towtank.analysis.replay.fit import fits, may_use
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log
from towtank.running.session import PartialRunError, Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.searching.faults import system_faults

# Used in place of a check's name when a plugin or a controller crashed the run.
CRASH = "crash"
_QUIET = 60.0


class StuckPod(BuiltInCheck):
    name = "stuck-pod"
    meaning = "The run ended long after its last fault with a pod still waiting, and room for it on a node"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._webhooks: set[tuple[str, str]] = set()
        self._disturbed = 0.0

    def on_acted(self, record: log.Acted) -> None:
        self._disturbed = record.at

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        self._disturbed = record.at

    def on_object_written(self, record: log.ObjectWritten) -> None:
        # An operator's writes that waited out an outage may land in any order, and leave a webhook in place.
        if record.kind == "ValidatingWebhook" and record.by:
            (self._webhooks.discard if record.gone else self._webhooks.add)((record.cluster, record.name))

    def copy_stopped(self, copy: PodCopy, at: float) -> None:
        if copy.role != "proxy":
            self._disturbed = at

    def finish(self, end: float) -> Iterable[Finding]:
        if self.replay.faults.unwell or self._webhooks or not self.pods.waiting:
            return []
        # While other pods come and go, this one may only be waiting for its turn.
        quiet = end - max(self._disturbed, self.pods.changed_at)
        for row in self.pods.rows.values():
            if row.waiting and quiet >= _QUIET and (room := self._room(row.name, row.source)):
                detail = (
                    f"{row.name} still waited after {quiet:.0f} s without faults, though {room[1]} in {room[0]} had "
                    f"room for it. Its last failure: {row.message.rstrip('.') or 'none'}."
                )
                self.report(row.name, end, detail, room[0], quiet)
        return self.findings

    def _room(self, name: str, source: str) -> tuple[str, str] | None:
        """A cluster that the pod may go to, and a node there with room for it."""
        replay, nodes = self.replay, self.replay.nodes
        pod, reachable = replay.templates[name].named(name), [source]
        if (system := replay.system_of(name)) is not None:
            in_source, pod = system.in_source(pod), system.in_target(pod)
            reachable = [info.node.target for info in replay.virtual_nodes(name) if may_use(in_source, info.node)]
        for cluster in reachable:
            for info in nodes.of(cluster).values():
                if not info.node.virtual and fits(pod, nodes.bound_only(cluster, info)):
                    return cluster, info.name
        return None


def added_checks(*, all_scheduled: bool = True) -> dict[str, type[Check]]:
    """The checks by their reference. If pods wait for ever even without faults, a waiting pod is no finding."""
    checks = {reference: check for system in system_faults().values() for reference, check in system.checks.items()}
    return checks | {"towtank:StuckPod": StuckPod} if all_scheduled else checks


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
    return bool(without_events.waiting)
