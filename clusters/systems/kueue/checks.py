"""Admission checks: which ones a Workload needs besides quota, and whether their controllers are able to serve a queue.

Each check has a controller, which moves its state in a Workload from Pending to Ready, Retry or Rejected. The Workload
controller acts on those states.
"""

from collections.abc import Callable, Collection

from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.keys import IMPLIES_CHECK, ORIGIN
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, PROVISIONING, AdmissionCheck, CheckState
from towtank.clusters.systems.kueue.objects.queues import AdmissionCheckRule, ClusterQueue
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.reasons import CHECK_INACTIVE, CHECK_NOT_FOUND, CHECKS_CONFLICT, Reason


class Checks:
    def __init__(self, process: Process, implied: AdmissionCheck | None = None) -> None:
        """Each queue that a scenario gives in shorthand has the check `implied`, which needs no object."""
        self._checks, self._implied = process.informer(AdmissionCheck), implied
        self._is_active: dict[str, Callable[[AdmissionCheck], bool]] = {}
        self._handlers: list[Callable[[], object]] = []
        self._checks.on_change(lambda old, new: self.changed())

    def register(self, controller: str, is_active: Callable[[AdmissionCheck], bool]) -> None:
        """A check whose controller has not registered counts as active, and stays Pending for ever."""
        self._is_active[controller] = is_active

    def on_change(self, handler: Callable[[], object]) -> None:
        """`handler` is called whenever the `problems` of some queue may have changed."""
        self._handlers.append(handler)

    def changed(self) -> None:
        for handler in self._handlers:
            handler()

    async def synced(self) -> None:
        await self._checks.synced()

    def get(self, name: str) -> AdmissionCheck | None:
        implied = self._implied if self._implied and self._implied.name == name else None
        return self._checks.get("", name) or implied

    def problems(self, queue: ClusterQueue) -> list[Reason]:
        """The ways in which its checks make the queue inactive."""
        names = sorted(rule.name for rule in rules_of(queue, self._implied))
        found = [check for name in names if (check := self.get(name))]
        problems = [Reason(CHECK_NOT_FOUND, queue.name, name=name) for name in names if not self.get(name)]
        problems += [Reason(CHECK_INACTIVE, queue.name, name=check.name) for check in found if not self._active(check)]
        if dispatching := [check.name for check in found if check.controller == MULTIKUEUE]:
            rivals = sum(check.controller in (MULTIKUEUE, PROVISIONING) for check in found) - 1
            if rivals or dispatching[0] not in self._names(queue, None):
                problems.append(Reason(CHECKS_CONFLICT, queue.name, name=dispatching[0]))
        return problems

    def is_multikueue(self, queue: ClusterQueue) -> bool:
        checks = (self.get(rule.name) for rule in rules_of(queue, self._implied))
        return any(check and check.controller == MULTIKUEUE for check in checks)

    def required(self, workload: Workload, queue: ClusterQueue) -> list[AdmissionCheck]:
        """Until the Workload has flavours, these are only the checks that apply whichever it gets."""
        if not rules_of(queue, self._implied):
            return []
        reservation = workload.status.reservation
        flavors = None
        if reservation is not None:
            flavors = [flavor for each in reservation.assignments for flavor in each.flavors.values()]
        checks = [self.get(name) or AdmissionCheck(name=name) for name in self._names(queue, flavors)]
        # A manager may be another's worker too. It then runs the copies that it is sent, and does not pass them on.
        return [check for check in checks if not (check.controller == MULTIKUEUE and ORIGIN in workload.labels)]

    def states_for(self, workload: Workload, queue: ClusterQueue, now: float) -> tuple[CheckState, ...]:
        """The states that the Workload ought to have: one for each required check, and Pending if it is new."""
        if not (required := self.required(workload, queue)):
            return ()
        present = {(state.name, state.controller): state for state in workload.status.checks}
        return tuple(
            present.get((check.name, check.controller))
            or CheckState(check.name, controller=check.controller, changed_at=now)
            for check in required
        )

    def admits(self, workload: Workload, queue: ClusterQueue) -> bool:
        """Whether a Workload that has quota in this queue waits for nothing more."""
        present = [state.name for state in workload.status.checks]
        has_all = all(check.name in present for check in self.required(workload, queue))
        return has_all and workload.checks_ready and not workload.topology_pending

    def delays_topology(self, workload: Workload, queue: ClusterQueue, flavor: str) -> bool:
        """Domains cannot be chosen among nodes that are a worker's, or that have yet to be provisioned."""
        if self.is_multikueue(queue):
            return ORIGIN not in workload.labels
        controllers = [check.controller for name in self._names(queue, [flavor]) if (check := self.get(name))]
        return PROVISIONING in controllers and workload.status.reservation is None

    def _active(self, check: AdmissionCheck) -> bool:
        is_active = self._is_active.get(check.controller)
        return is_active is None or is_active(check)

    def _names(self, queue: ClusterQueue, flavors: Collection[str] | None) -> list[str]:
        """The checks that apply on any of these flavours, or with None on all of the queue's."""

        def applies(rule: AdmissionCheckRule) -> bool:
            if flavors is None:
                return all(flavor.name in rule.on_flavors for flavor in queue.all_flavors)
            return any(flavor in rule.on_flavors for flavor in flavors)

        return sorted(rule.name for rule in rules_of(queue, self._implied) if not rule.on_flavors or applies(rule))


def rules_of(queue: ClusterQueue, implied: AdmissionCheck | None) -> tuple[AdmissionCheckRule, ...]:
    """A queue that names checks of its own has only those."""
    if implied is not None and IMPLIES_CHECK in queue.annotations and not queue.admission_checks:
        return (AdmissionCheckRule(implied.name),)
    return queue.admission_checks
