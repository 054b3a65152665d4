"""Reads a kube-apiserver's audit log: who made each write and when, what was refused, and how many calls came."""

import json
from collections import Counter, deque
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import Any

from towtank.actors.lag import bucket
from towtank.actors.real.client import KIND_OF_RESOURCE
from towtank.actors.real.observing.pending import PendingRecords
from towtank.actors.real.sandbox import Follower
from towtank.clusters.kube import log
from towtank.clusters.systems.admiralty import keys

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
    def __init__(self, cluster: str, follower: Follower, zero: float, records: PendingRecords) -> None:
        # When each came, by the calling component.
        self.calls: dict[str, list[float]] = {}
        # How long the server took over each call, as a histogram.
        self.call_times: Counter[int] = Counter()
        self._cluster, self._follower, self._zero, self._records = cluster, follower, zero, records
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
        """In the order in which they were answered. With no name, the deletions of whole collections."""
        return self._writes.get((kind, namespace, name), [])

    def _take(self, entry: dict[str, Any]) -> None:
        verb, about, at = entry["verb"], entry.get("objectRef"), self._time(entry["requestReceivedTimestamp"])
        if about is None or at < 0 or (verb == "watch" and entry["stage"] != "ResponseStarted"):
            return
        by, status = entry.get("userAgent", "").partition("/")[0], entry.get("responseStatus", {})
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
            annotations = (entry.get("requestObject") or {}).get("metadata", {}).get("annotations") or {}
            pod = annotations.get(keys.PARENT_NAME, name if kind == "Pod" else "")
            self._records.add(log.Refused(at, self._cluster, by, verb, kind, name, pod, message))

    def _time(self, stamp: str) -> float:
        return datetime.fromisoformat(stamp).timestamp() - self._zero


def is_refusal(code: int, message: str, verb: str) -> bool:
    """Whether admission or validation turned a write away."""
    return (
        code in (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
        or (code == HTTPStatus.NOT_FOUND and verb == "create" and message.startswith("namespaces "))
        or "failed calling webhook" in message
    )
