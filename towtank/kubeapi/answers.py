"""Writes objects in the form that a client has asked for: as manifests or as a table, whole or in pages."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
from aiohttp import web

from towtank.kubeapi.history import Revision
from towtank.kubeapi.requests import JSON, wants_table
from towtank.kubeapi.resource import AGE, NAME, Column, Resource
from towtank.kubeapi.status import StatusError, bad_request
from towtank.manifests.fields import Json

# The model shares this event loop, and must get its turn during a long list.
OBJECTS_A_TURN = 50
_META = "meta.k8s.io/v1"
# Each cluster keeps this many snapshots. The one that has gone unread for longest makes room.
_MOST_SNAPSHOTS = 32


def respond(body: bytes | Json, code: int = 200, warnings: Sequence[str] = ()) -> web.Response:
    response = web.Response(
        body=body if isinstance(body, bytes) else msgspec.json.encode(body), status=code, content_type=JSON
    )
    for warning in warnings:
        text = "".join(letter for letter in warning[:300] if " " <= letter <= "~" and letter != "\\")
        response.headers.add("Warning", '299 - "{}"'.format(text.replace('"', '\\"')))
    return response


class Form:
    """Manifests, or the rows of a table."""

    def __init__(self, request: web.BaseRequest, resource: Resource) -> None:
        self._resource, self._table = resource, wants_table(request)
        # This says how much of the object goes with a row: None, Metadata or Object.
        self._include = request.query.get("includeObject", "Metadata")

    def one(self, revision: Revision) -> bytes:
        if not self._table:
            return revision.encoded()
        return self._encode_table({"resourceVersion": str(revision.number)}, [self._row(revision)])

    def bookmark(self, number: int) -> bytes:
        resource, metadata = self._resource, {"resourceVersion": str(number)}
        plain = {"kind": resource.kind, "apiVersion": resource.api_version, "metadata": metadata}
        return self._encode_table(metadata, []) if self._table else msgspec.json.encode(plain)

    async def many(self, revisions: Sequence[Revision], metadata: Json) -> bytes:
        items = []
        for count, revision in enumerate(revisions, 1):
            items.append(self._row(revision) if self._table else msgspec.Raw(revision.encoded()))
            if count % OBJECTS_A_TURN == 0:
                await asyncio.sleep(0)
        resource = self._resource
        if self._table:
            return self._encode_table(metadata, items)
        head = {"kind": f"{resource.kind}List", "apiVersion": resource.api_version, "metadata": metadata}
        return msgspec.json.encode(head | {"items": items})

    @cached_property
    def _columns(self) -> list[Column]:
        own = list(self._resource.columns or [AGE])
        return own if NAME._replace(wide=True) in own else [NAME, *own]

    def _encode_table(self, metadata: Json, rows: list[msgspec.Raw]) -> bytes:
        definitions = [
            {
                "name": column.name,
                "type": "string",
                "format": "name" if column.name == NAME.name else "",
                "description": "",
                "priority": int(column.wide),
            }
            for column in self._columns
        ]
        head = {"kind": "Table", "apiVersion": _META, "metadata": metadata}
        return msgspec.json.encode(head | {"columnDefinitions": definitions, "rows": rows})

    def _row(self, revision: Revision) -> msgspec.Raw:
        manifest = revision.manifest()
        row: Json = {"cells": [column.cell(manifest) for column in self._columns]}
        if self._include == "Object":
            row["object"] = manifest
        elif self._include != "None":
            row["object"] = {"kind": "PartialObjectMetadata", "apiVersion": _META, "metadata": manifest["metadata"]}
        return msgspec.Raw(msgspec.json.encode(row))


class Snapshot(NamedTuple):
    revision: int
    objects: list[Revision]


class Pages:
    """Every page of a list comes from the snapshot that its first page took."""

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
