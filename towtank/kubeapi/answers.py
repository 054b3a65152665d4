"""Writes objects in the form that a client has asked for."""

import asyncio
from collections.abc import Sequence

import msgspec
from aiohttp import web

from towtank.kubeapi.history import Revision
from towtank.kubeapi.requests import JSON, wants_table
from towtank.kubeapi.resource import Resource
from towtank.kubeapi.tables import table_head, table_row
from towtank.manifests.fields import Json

# The model shares this event loop, and must get its turn during a long list.
OBJECTS_A_TURN = 50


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
        self._include = request.query.get("includeObject", "Metadata")

    def one(self, revision: Revision) -> bytes:
        if not self._table:
            return revision.encoded()
        head = table_head(self._resource, {"resourceVersion": str(revision.number)})
        return msgspec.json.encode(head | {"rows": [self._row(revision)]})

    def bookmark(self, number: int) -> bytes:
        resource, metadata = self._resource, {"resourceVersion": str(number)}
        plain = {"kind": resource.kind, "apiVersion": resource.api_version, "metadata": metadata}
        return msgspec.json.encode(table_head(resource, metadata) | {"rows": []} if self._table else plain)

    async def many(self, revisions: Sequence[Revision], metadata: Json) -> bytes:
        items = []
        for count, revision in enumerate(revisions, 1):
            items.append(self._row(revision) if self._table else msgspec.Raw(revision.encoded()))
            if count % OBJECTS_A_TURN == 0:
                await asyncio.sleep(0)
        resource = self._resource
        if self._table:
            return msgspec.json.encode(table_head(resource, metadata) | {"rows": items})
        head = {"kind": f"{resource.kind}List", "apiVersion": resource.api_version, "metadata": metadata}
        return msgspec.json.encode(head | {"items": items})

    def _row(self, revision: Revision) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(table_row(self._resource, revision.manifest(), self._include)))
