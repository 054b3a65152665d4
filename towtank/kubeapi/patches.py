"""The three kinds of patch, applied to a manifest."""

from collections.abc import Callable
from typing import Any

import jsonpatch
import jsonpointer

from towtank.kubeapi.resource import Resource
from towtank.kubeapi.status import StatusError, bad_request
from towtank.manifests.fields import Json

MERGE = "application/merge-patch+json"
_STRATEGIC, _JSON = "application/strategic-merge-patch+json", "application/json-patch+json"

# The lists that a strategic merge patch merges, and the keys that may identify an item. It replaces any other list.
_MERGE_KEYS = {
    **dict.fromkeys(["containers", "initContainers", "ephemeralContainers", "volumes", "env"], ("name",)),
    **dict.fromkeys(["imagePullSecrets", "secrets", "schedulingGates", "resourceClaims"], ("name",)),
    **dict.fromkeys(["conditions", "addresses"], ("type",)),
    **dict.fromkeys(["hostAliases", "podIPs", "hostIPs"], ("ip",)),
    "volumeMounts": ("mountPath",),
    "volumeDevices": ("devicePath",),
    "ports": ("containerPort", "port"),
    "ownerReferences": ("uid",),
    "topologySpreadConstraints": ("topologyKey",),
    "finalizers": (),
    "podCIDRs": (),
}
# Each `copy` can double a document.
_MOST_OPERATIONS, _MOST_COPIES = 10_000, 4


def patcher(content_type: str, patch: Any) -> Callable[[Json], Any]:
    """Gives a function that may change the manifest that it is given, and returns the result."""
    if content_type == _JSON:
        return lambda manifest: _json_patch(manifest, patch)
    if not isinstance(patch, dict):
        raise bad_request("a merge patch must be a JSON object")
    return lambda manifest: (_merge if content_type == MERGE else _strategic)(manifest, patch)


def patch_types(resource: Resource) -> tuple[str, ...]:
    return (_JSON, MERGE) if resource.custom else (_JSON, MERGE, _STRATEGIC)


def _json_patch(manifest: Json, operations: Any) -> Any:
    if not isinstance(operations, list) or not all(isinstance(each, dict) for each in operations):
        raise bad_request("a JSON patch must be a list of operations")
    if len(operations) > _MOST_OPERATIONS or sum(each.get("op") == "copy" for each in operations) > _MOST_COPIES:
        limits = f"{_MOST_OPERATIONS} operations, of which {_MOST_COPIES} may be copies"
        raise StatusError("RequestEntityTooLarge", f"a JSON patch may have at most {limits}")
    try:
        return jsonpatch.apply_patch(manifest, operations, in_place=True)
    except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError) as error:
        raise StatusError("Invalid", f"the JSON patch cannot be applied: {error!s:.300}") from None


def _merge(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merge(merged.get(key), value)
    return merged


def _strategic(target: Any, patch: Json) -> Json:
    directive = patch.get("$patch", "merge")
    if directive not in ("merge", "replace", "delete"):
        raise bad_request(f"unknown patch type: {directive!s:.100}")
    merged = dict(target) if isinstance(target, dict) and directive == "merge" else {}
    if directive == "delete":
        return merged
    for key, value in patch.items():
        if key.startswith("$"):
            continue
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = _strategic(merged.get(key), value)
        elif isinstance(value, list) and key in _MERGE_KEYS:
            merged[key] = _merge_list(key, _as_list(merged.get(key)), value)
        else:
            merged[key] = value
    for key, value in patch.items():
        directive, _, field = key.partition("/")
        if directive == "$retainKeys":
            merged = {name: merged[name] for name in merged if name in _as_list(value)}
        elif directive == "$deleteFromPrimitiveList" and field in merged:
            merged[field] = [item for item in _as_list(merged[field]) if item not in _as_list(value)]
        elif directive == "$setElementOrder" and field in merged:
            merged[field] = _in_order(field, _as_list(merged[field]), _as_list(value))
    return merged


def _merge_list(field: str, items: list[Any], changes: list[Any]) -> list[Any]:
    if {"$patch": "replace"} in changes:
        return [change for change in changes if change != {"$patch": "replace"}]
    merged = {_identity(field, item): item for item in items}
    old, kept = set(merged), []
    for change in changes:
        identity = _identity(field, change)
        if isinstance(change, dict) and change.get("$patch") == "delete":
            merged.pop(identity, None)
        else:
            merged[identity] = _strategic(merged.get(identity), change) if isinstance(change, dict) else change
            kept.append(change)
    # New items go first, as they do upstream.
    ordered = sorted(merged, key=lambda identity: identity in old)
    return _in_order(field, [merged[identity] for identity in ordered], kept)


def _in_order(field: str, items: list[Any], order: list[Any]) -> list[Any]:
    """The items that `order` names take each other's places. The rest stay where they are."""
    rank = {_identity(field, item): index for index, item in enumerate(order)}
    named = [item for item in items if _identity(field, item) in rank]
    ranked = iter(sorted(named, key=lambda item: rank[_identity(field, item)]))
    return [next(ranked) if _identity(field, item) in rank else item for item in items]


def _identity(field: str, item: Any) -> str:
    if not (keys := _MERGE_KEYS.get(field)):
        return repr(item)
    for key in keys:
        if isinstance(item, dict) and key in item:
            return repr(item[key])
    raise bad_request(f"an item of {field} does not contain its merge key: {keys[0]}")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
