"""Lists in pages. Every page of a list comes from the snapshot that its first page took."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

from towtank.kubeapi.history import Revision
from towtank.kubeapi.resource import Resource
from towtank.kubeapi.status import StatusError, bad_request
from towtank.manifests.fields import Json

# Of each cluster. The one that has gone unread for longest makes room.
_MOST_SNAPSHOTS = 32


class Snapshot(NamedTuple):
    revision: int
    objects: list[Revision]


class Pages:
    def __init__(self) -> None:
        self._snapshots: dict[tuple[Resource, str], Snapshot] = {}

    def page(
        self, resource: Resource, take: Callable[[], Snapshot], limit: int, token: str
    ) -> tuple[list[Revision], Json]:
        """Returns the objects, and the list's metadata."""
        name, _, offset = token.partition("-")
        if not token:
            snapshot, start = take(), 0
        elif not (offset.isascii() and offset.isdigit() and len(offset) < 20):
            raise bad_request("invalid continue token")
        elif (resource, name) in self._snapshots:
            snapshot, start = self._snapshots[resource, name], int(offset)
        else:
            raise StatusError("Expired", "the continue parameter is too old; start a new list without it")
        metadata: Json = {"resourceVersion": str(snapshot.revision)}
        end = start + limit if limit else len(snapshot.objects)
        if end < len(snapshot.objects):
            name = name or secrets.token_hex(8)
            self._snapshots.pop((resource, name), None)
            self._snapshots[resource, name] = snapshot
            if len(self._snapshots) > _MOST_SNAPSHOTS:
                del self._snapshots[next(iter(self._snapshots))]
            metadata |= {"continue": f"{name}-{end}", "remainingItemCount": len(snapshot.objects) - end}
        return snapshot.objects[start:end], metadata
