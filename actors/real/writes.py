"""Logs each change of a real cluster's objects as the model's API server would.

Watches say what changed. The kube-apiserver's audit log adds who made each write and when, what was refused, and how
many calls came.
"""

import json
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import Any, NamedTuple

from towtank.actors.pacer import bucket
from towtank.actors.real.control_plane import KIND_OF_RESOURCE, Manifest, component_of
from towtank.actors.real.sandbox import Follower
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.kube import log
from towtank.clusters.kube.api.journal import Journal
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.objects import Node, Object, Pod, submitted_name
from towtank.clusters.sim.log import Sink
from towtank.clusters.sim.loop import ModelLoop

_REMOVALS = ("delete", "delete_collection")
_READS = ("get", "list", "watch")
# Seconds for which a write is remembered, in case that a watch still tells of it.
_KEPT = 30.0


@dataclass(slots=True)
class AuditedWrite:
    # When the server received it, which is before anything that it caused.
    at: float
    by: str
    verb: str
    kind: str
    namespace: str
    name: str
    # The resourceVersion in its answer, if that had one.
    version: str


class AuditLog:
    def __init__(
        self, cluster: str, follower: Follower, zero: float, sink: Sink, stands_for: Callable[[str, Manifest], str]
    ) -> None:
        """`stands_for` names the submitted pod or job for which an object of this kind and metadata was made."""
        # When each call came, by the calling component.
        self.calls: dict[str, list[float]] = {}
        # How long the server took over each call, as a histogram.
        self.call_times: Counter[int] = Counter()
        self._cluster, self._follower, self._zero = cluster, follower, zero
        self._sink, self._stands_for = sink, stands_for
        self._writes: dict[tuple[str, str, str], list[AuditedWrite]] = {}
        self._by_age: deque[AuditedWrite] = deque()

    def read(self) -> None:
        for line in self._follower.new_lines():
            self._take(json.loads(line))
        while self._by_age and self._by_age[0].at < self._by_age[-1].at - _KEPT:
            old = self._by_age.popleft()
            (writes := self._writes[old.kind, old.namespace, old.name]).pop(0)
            if not writes:
                del self._writes[old.kind, old.namespace, old.name]

    def writes_to(self, kind: str, namespace: str, name: str) -> list[AuditedWrite]:
        """The writes in the order in which they were answered. With no name, the deletions of whole collections."""
        return self._writes.get((kind, namespace, name), [])

    def _take(self, entry: dict[str, Any]) -> None:
        verb, about, at = entry["verb"], entry.get("objectRef"), self._time(entry["requestReceivedTimestamp"])
        if about is None or at < 0 or (verb == "watch" and entry["stage"] != "ResponseStarted"):
            return
        by, status = component_of(entry.get("userAgent", "")), entry.get("responseStatus", {})
        self.calls.setdefault(by, []).append(at)
        self.call_times[bucket(self._time(entry["stageTimestamp"]) - at)] += 1
        if verb in _READS or (kind := KIND_OF_RESOURCE.get(about["resource"])) is None:
            return
        subresource, message = about.get("subresource"), status.get("message", "")
        verb = {("create", "binding"): "bind", ("update", "status"): "update_status"}.get((verb, subresource), verb)
        verb = verb.replace("deletecollection", "delete_collection")
        if status.get("code", 0) < HTTPStatus.MULTIPLE_CHOICES:
            answer = (entry.get("responseObject") or {}).get("metadata", {})
            name, namespace = about.get("name") or answer.get("name", ""), about.get("namespace", "")
            version = "" if verb == "delete_collection" else answer.get("resourceVersion", "")
            write = AuditedWrite(at, by, verb, kind, "" if kind == "Namespace" else namespace, name, version)
            self._writes.setdefault((kind, write.namespace, name), []).append(write)
            self._by_age.append(write)
        elif is_refusal(status["code"], message, verb):
            name = about.get("name", "")
            # The body of a JSON patch is a list.
            metadata = body.get("metadata", {}) if isinstance(body := entry.get("requestObject"), dict) else {}
            pod = self._stands_for(kind, metadata | {"name": name}) or (name if kind == "Pod" else "")
            self._sink(log.Refused(at, self._cluster, by, verb, kind, name, pod, message))

    def _time(self, stamp: str) -> float:
        return datetime.fromisoformat(stamp).timestamp() - self._zero


def is_refusal(code: int, message: str, verb: str) -> bool:
    """Whether admission or validation turned a write away."""
    return (
        code in (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
        or (code == HTTPStatus.NOT_FOUND and verb == "create" and message.startswith("namespaces "))
        or "failed calling webhook" in message
    )


class ObservedChange(NamedTuple):
    """One event of a watch."""

    # As `time.time()` gives it. What was there before the watch began has zero.
    at: float
    thing: Object
    gone: bool = False
    # This is the object's name in the real cluster, if the log knows it by another.
    real_name: str = ""


class Writes:
    """Keeps a copy of the cluster's objects, in a store whose journal makes the records."""

    def __init__(self, cluster: str, seen: deque[ObservedChange], audit: AuditLog, zero: float, sink: Sink) -> None:
        """The watches append to `seen`, from another thread."""
        # The pods by UID, including those that are gone, of which a scheduler may still tell.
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

    def _commit(self, seen: ObservedChange) -> None:
        thing, at = seen.thing, max(0.0, seen.at - self._zero)
        table = self._store.tables[type(thing).__name__]
        old = table.objects.get(thing.key)
        # A pod that has failed counts as gone already, and its name may have been taken since.
        if seen.gone and (old is None or old.uid != thing.uid):
            return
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

    def _cause(self, old: Object | None, seen: ObservedChange, at: float) -> AuditedWrite | None:
        """The call that made this change. Most answers carry its version, but not those to a bind or a deletion."""
        thing, kind = seen.thing, type(seen.thing).__name__
        writes = self._audit.writes_to(kind, thing.namespace, seen.real_name or thing.name)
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
