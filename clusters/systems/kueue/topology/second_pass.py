"""Brings a Workload that holds quota back to the scheduler, for domains that were put off or have been lost."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from towtank.clusters.sim.scope import Scope
from towtank.clusters.systems.kueue.objects.topology import NODE_FAILURES
from towtank.clusters.systems.kueue.objects.workload import Eviction, Workload
from towtank.clusters.systems.kueue.topology.snapshot import claims_of

_FIRST_WAIT, _LONGEST_WAIT = 1.0, 30.0


def needs_replacement(workload: Workload) -> bool:
    unhealthy = workload.status.unhealthy_nodes
    return bool(unhealthy) and workload.admitted and any(claim.leaf[-1] in unhealthy for claim in claims_of(workload))


def needs_second_pass(workload: Workload) -> bool:
    if not workload.holds_quota or workload.status.eviction is not None:
        return False
    if workload.admitted:
        return needs_replacement(workload)
    return bool(workload.status.checks) and workload.checks_ready and workload.topology_pending


def no_replacement(workload: Workload, now: float) -> Eviction:
    """Kueue tries only once to replace a node."""
    nodes = ",".join(workload.status.unhealthy_nodes)
    message = f"Workload was evicted as there was no replacement for unhealthy node(s): {nodes}"
    return Eviction(NODE_FAILURES, message, now)


class SecondPassQueue:
    def __init__(self, scope: Scope, wake: Callable[[], object]) -> None:
        self._scope, self._wake = scope, wake
        # Each is by the Workload's key.
        self._due: dict[str, float] = {}
        self._ready: dict[str, None] = {}
        self._tries: Counter[str] = Counter()

    def update(self, key: str, workload: Workload | None) -> None:
        """Call this when a Workload changes, and when its second pass has failed."""
        if workload is None or not needs_second_pass(workload):
            self._due.pop(key, None)
            self._ready.pop(key, None)
            self._tries.pop(key, None)
        elif key not in self._due and key not in self._ready:
            wait = min(_FIRST_WAIT * 2 ** min(self._tries[key], 30), _LONGEST_WAIT)
            self._due[key] = due = self._scope.clock.now + wait
            self._scope.call_at(due, partial(self._make_ready, key, due))

    def take(self) -> list[str]:
        """The keys of the Workloads that join this cycle's heads."""
        if keys := list(self._ready):
            self._ready.clear()
            self._tries.update(keys)
        return keys

    def _make_ready(self, key: str, due: float) -> None:
        if self._due.get(key) == due:
            del self._due[key]
            self._ready[key] = None
            self._wake()
