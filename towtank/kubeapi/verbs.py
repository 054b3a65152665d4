"""What an API server does with a manifest. Each method runs at one instant of model time, and by the model's rules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from towtank.actors.actor import ActorContext
from towtank.clusters.kube.api.errors import ApiError, Conflict, Forbidden
from towtank.clusters.kube.api.messages import Request, Verb
from towtank.clusters.kube.api.store import Table
from towtank.clusters.kube.objects import Job, Namespace, Object, Pod
from towtank.kubeapi.history import Collection, History, Revision
from towtank.kubeapi.resource import Resource
from towtank.kubeapi.selectors import Selection
from towtank.kubeapi.status import StatusError, bad_request
from towtank.kubeapi.submissions import ClientWrite, Transcript
from towtank.manifests.converter import metadata_of
from towtank.manifests.fields import Json

_MODIFIED = "the object has been modified; please apply your changes to the latest version and try again"


@dataclass(frozen=True, slots=True)
class Write:
    """Who writes what, and how."""

    client: str
    verb: Verb
    resource: Resource
    namespace: str
    name: str
    dry_run: bool = False


class Verbs:
    def __init__(self, context: ActorContext, cluster: str, history: History, transcript: Transcript) -> None:
        self._server, self._cluster, self._clock = context.control_planes[cluster].server, cluster, context.clock
        self._history, self._transcript = history, transcript

    def get(self, resource: Resource, namespace: str, name: str) -> Revision:
        if (found := self._history.collections[resource.kind].get(namespace, name)) is None:
            raise StatusError("NotFound", f'{resource.qualified} "{name}" not found', resource.details(name))
        return found

    def find(self, resource: Resource, selection: Selection) -> list[Revision]:
        collection = self._history.collections[resource.kind]
        found = (collection.current[thing.key] for thing in collection.table.find(selection.namespace, selection.index))
        return [each for each in found if selection.matches(each.thing, each.name)]

    def check_vacant(self, write: Write) -> None:
        self._transcript.check_open()
        resource, name = write.resource, write.name
        if resource.model.namespaced and self._server.store.get(Namespace, "", write.namespace) is None:
            details = {"name": write.namespace, "kind": "namespaces"}
            raise StatusError("NotFound", f'namespaces "{write.namespace}" not found', details)
        if self._collection(write).get(write.namespace, name) is not None:
            raise StatusError("AlreadyExists", f'{resource.qualified} "{name}" already exists', resource.details(name))

    def create(self, write: Write, thing: Object) -> Revision:
        return self._commit(write, thing, self._server.verbs["create"], object=thing)

    def update(self, write: Write, change: Callable[[Json], Json], *, status: bool) -> Revision:
        """`change` makes the new manifest from the stored one. With `status`, only that part of it counts."""
        resource = write.resource
        current = self.get(resource, write.namespace, write.name)
        old, new = current.manifest(), change(current.manifest())
        with resource.validating(new):
            meta = metadata_of(new)
        if (meta.name, meta.namespace or write.namespace) != (write.name, write.namespace):
            raise bad_request(f"the name of the object ({meta.name:.300}) does not match the name on the URL")
        _check_preconditions(current, meta.uid, meta.resource_version)
        new["metadata"] |= {"namespace": write.namespace} if write.namespace else {}
        if resource.has_status:
            new = old | {"status": new.get("status", {})} if status else new | {"status": old["status"]}
        if new == old:
            return current
        # Not all of the model's object shows in a manifest, so only what the client has changed is taken from it.
        wanted = _with_changes(current.thing, resource.read(old), resource.read(new))
        with resource.validating(new):
            resource.check_update(old, new)
        wanted = resource.keeping(wanted, new, status=status)
        if status:
            return self._commit(
                write, wanted, lambda table, request: self._server.write(table, request, current.thing, wanted)
            )
        return self._commit(write, wanted, self._server.verbs["update"], object=wanted)

    def bind(self, write: Write, node: str, uid: str) -> None:
        pod = self.get(write.resource, write.namespace, write.name).thing
        self._commit(write, pod, self._server.verbs["bind"], node=node, uid=uid)

    def delete(self, write: Write, uid: str = "", resource_version: str = "") -> Revision:
        current = self.get(write.resource, write.namespace, write.name)
        _check_preconditions(current, uid, resource_version)
        if write.resource.model is Namespace:
            if write.name == "default":
                raise StatusError("Forbidden", 'namespaces "default" is forbidden: this namespace may not be deleted')
            for inside in self._history.collections.values():
                if inside.resource.model.namespaced:
                    each = Write(write.client, write.verb, inside.resource, write.name, "", write.dry_run)
                    self.delete_all(each, Selection(inside.resource, write.name))
        return self._commit(write, current.thing, self._server.verbs["delete"])

    def delete_all(self, write: Write, selection: Selection) -> list[Revision]:
        return [
            self.delete(Write(write.client, write.verb, write.resource, each.thing.namespace, each.name, write.dry_run))
            for each in self.find(write.resource, selection)
        ]

    def _collection(self, write: Write) -> Collection:
        return self._history.collections[write.resource.kind]

    def _commit(
        self, write: Write, thing: Object, rule: Callable[[Table, Request], tuple[Any, ...]], **details: Any
    ) -> Revision:
        collection, resource = self._collection(write), write.resource
        request = Request(0, write.client, write.verb, resource.kind, thing.namespace, thing.name, 0.0, **details)
        last = collection.current.get(thing.key)
        if not write.dry_run:
            self._transcript.check_open()
            after = None if write.verb in ("delete", "delete_collection") else thing
            kept = ClientWrite(self._clock.now, self._cluster, write.verb, last.thing if last else None, after)
            # A pod or a Job is part of the run even if admission refuses it.
            is_submission = last is None and isinstance(thing, Pod | Job)
            if is_submission:
                self._transcript.add(kept)
            [result] = rule(collection.table, request)
            if not is_submission:
                self._transcript.add(kept)
            return collection.current.get(thing.key) or Revision(resource, self._history.revision, result, last)
        # A table that nobody listens to takes the write.
        scratch = Table(resource.model)
        scratch.objects = {thing.key: last.thing} if last else {}
        try:
            [result] = rule(scratch, request)
        except ApiError as error:
            # As an ApiError it would enter the log.
            reason = {Forbidden: "Forbidden", Conflict: "Conflict"}.get(type(error), "AlreadyExists")
            raise StatusError(reason, str(error), resource.details(write.name)) from None
        return Revision(resource, last.number if last else 0, result, last)


def _check_preconditions(current: Revision, uid: str, resource_version: str) -> None:
    if uid and uid != current.thing.uid:
        problem = f"Precondition failed: UID in precondition: {uid:.100}, UID in object meta: {current.thing.uid}"
    elif resource_version not in ("", "0", str(current.number)):
        problem = _MODIFIED
    else:
        return
    resource = current.resource
    message = f'Operation cannot be fulfilled on {resource.qualified} "{current.name}": {problem}'
    raise StatusError("Conflict", message, resource.details(current.name))


def _with_changes(current: Any, before: Any, after: Any) -> Any:
    """`current`, changed wherever `after` differs from `before`."""
    if before == after:
        return current
    if isinstance(current, msgspec.Struct) and type(current) is type(before) is type(after):
        parts = {name: [getattr(each, name) for each in (current, before, after)] for name in current.__struct_fields__}
        return replace(current, **{name: _with_changes(*three) for name, three in parts.items()})
    if isinstance(current, dict) and isinstance(after, dict) and isinstance(before, dict):
        kept = {key: value for key, value in current.items() if key in after or key not in before}
        return kept | {key: value for key, value in after.items() if before.get(key) != value}
    return after
