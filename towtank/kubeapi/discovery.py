"""What a client asks before it touches any object: the version, the kinds, and whether the server validates fields."""

from functools import cache

import msgspec

from towtank.kubeapi.kinds import VERSION, served_kinds
from towtank.kubeapi.resource import Resource
from towtank.manifests.fields import Json, present

_READING = ["get", "list", "watch"]
_WRITING = ["create", "delete", "deletecollection", "patch", "update"]


def prefix_of(api_version: str) -> str:
    return f"apis/{api_version}" if "/" in api_version else f"api/{api_version}"


@cache
def documents() -> dict[str, bytes]:
    """The encoded documents by their paths, which have no outer slashes."""
    versions: dict[str, list[Resource]] = {}
    for resource in served_kinds().values():
        versions.setdefault(resource.api_version, []).append(resource)
    groups = [_group(version) for version in versions if "/" in version]
    unknown = dict.fromkeys(["gitCommit", "gitTreeState", "buildDate", "goVersion", "compiler", "platform"], "")
    found: Json = {
        "version": {"major": "1", "minor": "30", "gitVersion": VERSION, **unknown},
        "api": {"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []},
        "apis": {"kind": "APIGroupList", "apiVersion": "v1", "groups": groups},
        "openapi/v3": {
            "paths": {prefix: {"serverRelativeURL": f"/openapi/v3/{prefix}"} for prefix in map(prefix_of, versions)}
        },
    }
    for group in groups:
        found[f"apis/{group['name']}"] = {"kind": "APIGroup", "apiVersion": "v1", **group}
    for version, resources in versions.items():
        entries = [entry for resource in resources for entry in _entries(resource)]
        head = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": version}
        found[prefix_of(version)] = head | {"resources": entries}
        found[f"openapi/v3/{prefix_of(version)}"] = _open_api(resources)
    encoded = {path: msgspec.json.encode(document) for path, document in found.items()}
    return encoded | dict.fromkeys(["healthz", "livez", "readyz"], b"ok")


def _group(api_version: str) -> Json:
    name, _, version = api_version.partition("/")
    only = {"groupVersion": api_version, "version": version}
    return {"name": name, "versions": [only], "preferredVersion": only}


def _entries(resource: Resource) -> list[Json]:
    def entry(name: str, verbs: list[str], **more: object) -> Json:
        common = {"singularName": "", "namespaced": resource.model.namespaced, "kind": resource.kind}
        return {"name": name, **common, "verbs": sorted(verbs), **more}

    names = present(shortNames=resource.short_names, categories=resource.categories)
    verbs = _READING if resource.read_only else _READING + _WRITING
    entries = [entry(resource.plural, verbs, singularName=resource.kind.lower(), **names)]
    if resource.has_status and not resource.read_only:
        entries.append(
            entry(f"{resource.plural}/status", ["get"] + ["patch", "update"] * (not resource.read_only_status))
        )
    if resource.kind == "Pod":
        entries.append(entry("pods/binding", ["create"], kind="Binding"))
    return entries


def _open_api(resources: list[Resource]) -> Json:
    """It has no schemas. kubectl reads from it that the server validates fields, and so needs none itself."""
    paths = {}
    for resource in resources:
        scope = "/namespaces/{namespace}" if resource.model.namespaced else ""
        kind = {"group": resource.group, "version": resource.api_version.rpartition("/")[2], "kind": resource.kind}
        patch = {
            "parameters": [
                {"name": name, "in": "query", "schema": {"type": "string"}} for name in ("dryRun", "fieldValidation")
            ],
            "requestBody": {"content": {}},
            "responses": {"200": {"description": "OK"}},
            "x-kubernetes-action": "patch",
            "x-kubernetes-group-version-kind": kind,
        }
        paths[f"/{prefix_of(resource.api_version)}{scope}/{resource.plural}/{{name}}"] = {"patch": patch}
    info = {"title": "Kubernetes", "version": VERSION}
    return {"openapi": "3.0.0", "info": info, "paths": paths, "components": {"schemas": {}}}
