"""Keeps a copy of a real cluster's objects from its watches, and logs each change as the model's API server would."""

from collections import deque
from typing import NamedTuple

from towtank.actors.real.observing.audit import AuditedWrite, AuditLog
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.kube.api.journal import Journal
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.objects import Node, Object, Pod, submitted_name
from towtank.clusters.sim.log import Sink
from towtank.clusters.sim.loop import ModelLoop

_REMOVALS = ("delete", "delete_collection")


class Seen(NamedTuple):
    """One event of a watch."""

    # As `time.time()` gives it. What was there before the watch began has zero.
    at: float
    thing: Object
    gone: bool = False


class Writes:
    def __init__(self, cluster: str, seen: deque[Seen], audit: AuditLog, zero: float, sink: Sink) -> None:
        """The watches append to `seen`, from another thread."""
        # By UID, including those that are gone, of which a scheduler may still tell.
        self.pods: dict[str, Pod] = {}
        self._submitted_names: dict[str, str] = {}
        self._cluster, self._seen, self._audit, self._zero = cluster, seen, audit, zero
        self._store, self._clock = Store(KINDS.values()), ModelLoop()
        self._last_write: dict[str, float] = {}
        self.nodes: dict[str, Node] = {}
        describers = {kind: describe for system in SYSTEMS.values() for kind, describe in system.describers.items()}
        Journal(cluster, self._store, self._clock, sink, describers)

    def submitted_name(self, pod: str) -> str:
        return self._submitted_names.get(pod, pod)

    def read(self, until: float) -> None:
        self._audit.read()
        while self._seen and self._seen[0].at - self._zero <= until:
            self._commit(self._seen.popleft())

    def _commit(self, seen: Seen) -> None:
        thing, at = seen.thing, max(0.0, seen.at - self._zero)
        table = self._store.tables[type(thing).__name__]
        old = table.objects.get(thing.key)
        if isinstance(thing, Pod):
            self.pods[thing.uid], self._submitted_names[thing.name] = thing, submitted_name(thing)
        elif isinstance(thing, Node):
            self.nodes.pop(thing.name, None)
            self.nodes.update({} if seen.gone else {thing.name: thing})
        write = self._cause(old, seen, at)
        # Calls that overlap may be stored in another order than they came in.
        self._clock.now = max(write.at if write else at, self._last_write.pop(thing.uid, 0.0))
        if not seen.gone:
            self._last_write[thing.uid] = self._clock.now
        by = f"{self._cluster}/{write.by}" if write else ""
        verb = write.verb if write else "create" if old is None else "delete" if seen.gone else "update"
        table.commit(by, verb, thing.key, old and (thing if seen.gone else old), None if seen.gone else thing)

    def _cause(self, old: Object | None, seen: Seen, at: float) -> AuditedWrite | None:
        """The call that made this change. Most answers carry its version, but not those to a bind or a deletion."""
        thing, kind = seen.thing, type(seen.thing).__name__
        writes = self._audit.writes_to(kind, thing.namespace, thing.name)
        if old is not None and old.deleting and old.finalizers and seen.gone:
            causes = [write for write in writes if write.verb in ("patch", "update")]
        elif old is not None and (seen.gone or thing.deleting != old.deleting):
            causes = [write for write in writes if write.verb in _REMOVALS]
            causes += self._audit.writes_to(kind, thing.namespace, "")
        elif isinstance(old, Pod) and isinstance(thing, Pod) and thing.node != old.node:
            causes = [write for write in writes if write.verb == "bind"]
        else:
            return next((write for write in writes if write.version == str(thing.version)), None)
        return max((write for write in causes if write.at <= at), key=lambda write: write.at, default=None)
