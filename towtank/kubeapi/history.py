"""A cluster's resourceVersions, the recent writes from which a watch can resume, and the Events about its pods.

They are kept beside the store, and only while the HTTP API is served. An object's own `version` stays the model's.
"""

import time
from collections import deque
from functools import partial

import msgspec

from towtank.clusters.kube.api.journal import component_of
from towtank.clusters.kube.api.store import Store, Table
from towtank.clusters.kube.objects import Job, JobStatus, Object, Pod, PodStatus
from towtank.clusters.kube.objects.pod import SCHEDULING_GATED
from towtank.kubeapi import ignored
from towtank.kubeapi.kinds import EVENTS, served_kinds
from towtank.kubeapi.resource import Resource, Times
from towtank.kubeapi.status import StatusError
from towtank.manifests.fields import Json
from towtank.manifests.values import timestamp

# A kind's history holds the writes of this many seconds, and never fewer than this many writes.
_KEPT_SECONDS, _KEPT_WRITES = 30.0, 100
# Each cluster keeps this many Events. The oldest makes room.
_MOST_EVENTS = 1000


class Revision:
    """One write to one object."""

    __slots__ = ("_encoded", "at", "before", "gone", "name", "number", "owner", "resource", "thing", "times")

    def __init__(self, resource: Resource, number: int, thing: Object, last: "Revision | None") -> None:
        self.resource, self.number, self.thing, self.at = resource, number, thing, time.time()
        self.before = last.thing if last else None
        self.gone = False
        # The name that clients know it by.
        self.name: str = last.name if last else _shown_name(thing)
        self.owner: tuple[Resource, str] | None = last.owner if last else None
        self.times: Times = _times(last, thing, self.at)
        self._encoded = b""

    def manifest(self) -> Json:
        manifest = self.resource.manifest(self.thing, self.times)
        metadata = manifest["metadata"]
        metadata |= {"resourceVersion": str(self.number), "creationTimestamp": timestamp(self.times["created"])}
        if self.thing.deleting:
            metadata |= {"deletionTimestamp": timestamp(self.times["deleted"]), "deletionGracePeriodSeconds": 0}
        if self.owner is not None and self.thing.owner:
            resource, name = self.owner
            owner = {"apiVersion": resource.api_version, "kind": resource.kind, "name": name, "uid": self.thing.owner}
            metadata["ownerReferences"] = [owner | {"controller": True}]
        return manifest

    def encoded(self) -> bytes:
        """A source polls the same chaperon many times."""
        if not self._encoded:
            self._encoded = msgspec.json.encode(self.manifest())
        return self._encoded


def _shown_name(thing: Object) -> str:
    if not isinstance(thing, Pod | Job):
        return thing.name
    return next((each.written for each in ignored.kept_by(thing) if each.path == ("metadata", "name")), thing.name)


def _times(last: Revision | None, thing: Object, now: float) -> Times:
    times = {"created": now} if last is None else last.times
    steps = ["deleted"] if thing.deleting and "deleted" not in times else []
    if isinstance(status := getattr(thing, "status", None), PodStatus):
        earlier = last.thing.status if last else PodStatus()  # type: ignore[attr-defined]
        if status.phase != earlier.phase:
            steps.append(status.phase)
        if status.scheduled and (earlier.scheduled is None or earlier.scheduled.status != status.scheduled.status):
            steps.append("scheduled")
    elif isinstance(status, JobStatus):
        reached = {"started": status.started, "completed": status.completed}
        steps += [step for step, at in reached.items() if at is not None and step not in times]
    return {**times, **dict.fromkeys(steps, now)} if steps else times


class Collection:
    """The objects of one kind."""

    def __init__(self, resource: Resource, table: Table) -> None:
        self.resource, self.table = resource, table
        # By the model's key.
        self.current: dict[str, Revision] = {}
        # The model's keys of the objects that clients know by another.
        self._renamed: dict[str, str] = {}
        self._recent: deque[Revision] = deque()
        # The number of the newest write that has been forgotten.
        self._forgotten = 0
        # For each open watch, the writes of which it has yet to hear.
        self.feeds: dict[object, deque[Revision]] = {}

    def get(self, namespace: str, name: str) -> Revision | None:
        key = f"{namespace}/{name}"
        found = self.current.get(self._renamed.get(key, key))
        return found if found is not None and found.name == name else None

    def since(self, number: int) -> list[Revision]:
        if number < self._forgotten:
            raise StatusError("Expired", f"too old resource version: {number} ({self._forgotten})")
        return [revision for revision in self._recent if revision.number > number]

    def add(self, revision: Revision) -> None:
        key, shown_key = revision.thing.key, f"{revision.thing.namespace}/{revision.name}"
        if revision.gone:
            del self.current[key]
            self._renamed.pop(shown_key, None)
        else:
            self.current[key] = revision
            if key != shown_key:
                self._renamed[shown_key] = key
        for feed in self.feeds.values():
            feed.append(revision)
        recent = self._recent
        recent.append(revision)
        while len(recent) > _KEPT_WRITES and recent[0].at < revision.at - _KEPT_SECONDS:
            self._forgotten = recent.popleft().number

    def forget_all(self, up_to: int) -> None:
        self._recent.clear()
        self._forgotten = up_to


class History:
    def __init__(self, store: Store) -> None:
        """Make it before the model opens its watches, so that it hears of each write first."""
        self.revision = 1
        self.collections: dict[str, Collection] = {}
        # By UID, the kind and name of each object, for the references of those that it owns.
        self._owners: dict[str, tuple[Resource, str]] = {}
        for kind, resource in served_kinds().items():
            table = store.tables.setdefault(kind, Table(resource.model))
            collection = self.collections[kind] = Collection(resource, table)
            table.listeners.append(partial(self._record, collection))
            for thing in table.objects.values():
                self._record(collection, "", "create", None, thing)
        for collection in self.collections.values():
            collection.forget_all(self.revision)

    def _record(self, collection: Collection, by: str, verb: str, old: Object | None, new: Object | None) -> None:
        thing, resource = new or old, collection.resource
        assert thing is not None
        self.revision += 1
        revision = Revision(resource, self.revision, thing, collection.current.get(thing.key))
        revision.gone = new is None
        revision.owner = self._owners.get(thing.owner, revision.owner)
        if old is None:
            self._owners[thing.uid] = (resource, revision.name)
        elif new is None:
            self._owners.pop(thing.uid, None)
        collection.add(revision)
        if isinstance(revision.before, Pod) and isinstance(thing, Pod):
            self._report(by, revision, revision.before, thing)

    def _report(self, by: str, revision: Revision, old: Pod, new: Pod) -> None:
        """The model writes no Events, so those that `kubectl describe` shows are made from the changes to pods."""
        condition, scheduler = new.status.scheduled, new.spec.scheduler_name
        if new.node and not old.node:
            message = f"Successfully assigned {new.namespace}/{revision.name} to {new.node}"
            self._add_event(revision, "Normal", "Scheduled", scheduler, message)
        elif condition and condition != old.status.scheduled and condition.reason not in ("", SCHEDULING_GATED):
            self._add_event(revision, "Warning", "FailedScheduling", scheduler, condition.message)
        elif component_of(by) == "kubelet" and (old.status.phase, new.status.phase) == ("Pending", "Running"):
            self._add_event(revision, "Normal", "Started", "kubelet", "Started the containers")

    def _add_event(self, revision: Revision, sort: str, reason: str, source: str, message: str) -> None:
        pod, now, table = revision.thing, timestamp(revision.at), self.collections[EVENTS.kind].table
        subject = {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": revision.name, "uid": pod.uid}
        manifest = {
            "metadata": {},
            "involvedObject": subject,
            "type": sort,
            "reason": reason,
            "message": message,
            "source": {"component": source},
            "reportingComponent": source,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        suffix = f"{revision.number:010x}"
        name = f"{revision.name[:240].rstrip('-.')}.{suffix}"
        event = EVENTS.keeping(Object(name=name, namespace=pod.namespace, uid=f"{pod.uid}-{suffix}"), manifest)
        table.commit("", "create", event.key, table.objects.get(event.key), event)
        if len(table.objects) > _MOST_EVENTS:
            oldest = next(iter(table.objects.values()))
            table.commit("", "delete", oldest.key, oldest, None)
