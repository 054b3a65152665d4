"""Reads an HTTP request: what it is about, its options and its body."""

import asyncio
from functools import cache
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from towtank.kubeapi.discovery import prefix_of
from towtank.kubeapi.kinds import served_kinds
from towtank.kubeapi.resource import Resource
from towtank.kubeapi.status import StatusError, bad_request, no_such_path
from towtank.manifests.fields import Json

JSON = "application/json"
# These limits are those of kube-apiserver.
_MOST_BYTES, _BODY_TIMEOUT = 3 * 1024 * 1024, 60.0
_DEEPEST = 64


class Subject(NamedTuple):
    resource: Resource
    namespace: str
    name: str
    subresource: str


@cache
def _by_path() -> dict[tuple[str, str], Resource]:
    return {(prefix_of(each.api_version), each.plural): each for each in served_kinds().values()}


def subject_of(path: str) -> Subject:
    parts = path.split("/")
    split = 2 if parts[0] == "api" else 3
    prefix, rest = "/".join(parts[:split]), parts[split:]
    namespace = ""
    if len(rest) > 2 and rest[0] == "namespaces" and rest[2] != "status":
        namespace, rest = rest[1], rest[2:]
    plural, name, subresource, *extra = [*rest, "", "", ""]
    resource = _by_path().get((prefix, plural))
    if resource is None or any(extra) or "" in parts:
        raise no_such_path()
    misplaced = (name and not namespace) if resource.model.namespaced else namespace
    if misplaced or subresource not in ("", "status" * resource.has_status, "binding" * (resource.kind == "Pod")):
        raise no_such_path()
    return Subject(resource, namespace, name, subresource)


def flag(request: web.BaseRequest, name: str) -> bool:
    return request.query.get(name, "false").lower() not in ("false", "0")


def number(request: web.BaseRequest, name: str) -> int:
    text = request.query.get(name) or "0"
    if not (text.isascii() and text.isdigit() and len(text) < 20):
        raise bad_request(f"{name}: invalid value {text!r:.100}: should be a whole number")
    return int(text)


def wants_table(request: web.BaseRequest) -> bool:
    """Raises StatusError if the client takes neither a table nor plain JSON."""
    for choice in (request.headers.get("Accept") or JSON).replace(" ", "").split(","):
        media_type, *options = choice.split(";")
        if media_type in (JSON, "application/*", "*/*"):
            if "as=Table" in options and "v=v1" in options:
                return True
            if not any(option.startswith("as=") for option in options):
                return False
    raise StatusError("NotAcceptable", f"only the following media types are accepted: {JSON}")


async def body_of(request: web.BaseRequest, accepted: tuple[str, ...] = (JSON,)) -> Any:
    """The decoded body, or None if the request has none."""
    if not request.body_exists:
        return None
    if (request.content_type if "Content-Type" in request.headers else JSON) not in accepted:
        problem = "the body of the request was in an unknown format - accepted media types include"
        raise StatusError("UnsupportedMediaType", f"{problem}: {', '.join(accepted)}")
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_TIMEOUT):
            while chunk := await request.content.readany():
                body += chunk
                if len(body) > _MOST_BYTES:
                    raise StatusError("RequestEntityTooLarge", f"Request entity too large: limit is {_MOST_BYTES}")
        return msgspec.json.decode(body) if body else None
    except TimeoutError:
        raise StatusError("Timeout", "the body of the request did not arrive in time") from None
    except (ValueError, RecursionError) as error:
        raise bad_request(f"the body of the request is not JSON: {error}") from None


def as_manifest(body: Any, api_version: str, kind: str) -> Json:
    """The body as a manifest without its nulls, which mean the same as absent keys."""
    if not isinstance(body, dict) or not isinstance(body.get("metadata") or {}, dict):
        raise bad_request(f"the body of the request should be a {kind} as a JSON object")
    for key, expected in (("apiVersion", api_version), ("kind", kind)):
        if (body.get(key) or expected) != expected:
            raise bad_request(f"the {key} in the data ({body[key]!s:.100}) does not match the expected ({expected})")
    manifest: Json = without_nulls(body)
    return manifest | {"apiVersion": api_version, "kind": kind, "metadata": manifest.get("metadata") or {}}


def without_nulls(value: Any, depth: int = 0) -> Any:
    if depth > _DEEPEST:
        raise bad_request(f"the body of the request is nested more than {_DEEPEST} deep")
    if isinstance(value, dict):
        return {key: without_nulls(each, depth + 1) for key, each in value.items() if each is not None}
    return [without_nulls(each, depth + 1) for each in value] if isinstance(value, list) else value
