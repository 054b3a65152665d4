"""The user's objects in a scenario, as manifests, whether it holds them as such or as shorthand.

A changed object stays in shorthand if that can say all of it, and otherwise moves to the cluster's `manifests`.
"""

import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from towtank.errors import InputError
from towtank.manifests.fields import Json, dig, present
from towtank.manifests.kinds import converters
from towtank.scenario.cluster import DEFAULT_SOURCE, Cluster
from towtank.scenario.queues import Queue

# A scenario, or a part of one, as its file would hold it.
Data = dict[str, Any]

_AMOUNTS = {"quota": "nominalQuota", "borrowingLimit": "borrowingLimit", "lendingLimit": "lendingLimit"}


def manifest(api_version: str, kind: str, name: str, namespace: str = "", **fields: Any) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": present(name=name, namespace=namespace), **fields}


def identity(written: Json) -> tuple[str, str, str]:
    """The kind, the namespace and the name. A manifest may name a namespace that its kind does not have."""
    kind, namespace = written["kind"], dig(written, "metadata", "namespace") or ""
    if converter := converters().get(kind):
        namespace = (namespace or "default") if converter.model.namespaced else ""
    return kind, str(namespace), str(dig(written, "metadata", "name") or "")


def entry_in(data: Data, name: str) -> Data:
    """A cluster's entry. The default source gets one, so that it can be changed."""
    if name == DEFAULT_SOURCE and not data.get("sources"):
        data["sources"] = [{"name": DEFAULT_SOURCE}]
    entry: Data = next(each for each in (*data.get("sources", ()), *data.get("targets", ())) if each["name"] == name)
    return entry


def put_settings(entry: Cluster, settings: Mapping[str, str], data: Data) -> None:
    """They count only in the entry's clusters."""
    own = entry_in(data, entry.name)
    own["settings"] = {**own.get("settings", {}), **settings}


def manifest_of(entry: Cluster, kind: str, name: str, namespace: str = "") -> Json | None:
    """A copy, with its apiVersion. None if the scenario does not describe the object."""
    shorthand = entry.model_dump(by_alias=True, exclude_unset=True, exclude_none=True, include={"queues", "quotas"})
    return manifest_in(shorthand | {"manifests": entry.manifests}, (kind, namespace, name))


def manifest_in(entry: Data, wanted: tuple[str, str, str]) -> Json | None:
    if (found := _find(entry, wanted)) is None:
        return None
    return {"apiVersion": converters()[wanted[0]].api_version} | copy.deepcopy(found[2])


def put_manifest(entry: Data, changed: Json) -> None:
    """It takes the place of the entry's object of the same name. Raises InputError."""
    found = _find(entry, identity(changed))
    assert found is not None
    section, index, _ = found
    if section == "manifests":
        entry[section][index] = changed
    elif section == "quotas":
        entry[section][index] |= changed["spec"]
    elif changed["kind"] == "ClusterQueue" and (queue := _as_shorthand(entry[section][index], changed)):
        entry[section][index] = queue
    else:
        _write_out(entry, entry[section].pop(index))
        put_manifest(entry, changed)


def _find(entry: Data, wanted: tuple[str, str, str]) -> tuple[str, int, Json] | None:
    kind, _, name = wanted

    def candidates() -> Iterator[tuple[str, int, Json]]:
        yield from (("manifests", index, each) for index, each in enumerate(entry.get("manifests", ())))
        for index, quota in enumerate(entry.get("quotas", ())):
            names = quota.get("name", "quota"), quota.get("namespace", "default")
            yield "quotas", index, manifest("v1", "ResourceQuota", *names, spec={"hard": quota["hard"]})
        for index, queue in enumerate(entry.get("queues", ())):
            if kind != "ClusterQueue" or queue["name"] == name:
                yield from (("queues", index, each) for each in _manifests_of(queue))

    return next((each for each in candidates() if each[2]["kind"] == kind and identity(each[2]) == wanted), None)


def _manifests_of(queue: Data) -> list[Json]:
    """They are as a real cluster would have them."""
    manifests = []
    for each in Queue.checked(queue, {"invalid": {}}).manifests():
        kind, namespace, name = identity(each)
        full = manifest(converters()[kind].api_version, kind, name, namespace, spec=_without_none(each["spec"]))
        full["metadata"] |= present(annotations=each["metadata"].get("annotations"))
        for group in full["spec"].get("resourceGroups", ()):
            group["coveredResources"] = [resource["name"] for resource in group["flavors"][0]["resources"]]
        manifests.append(full)
    return manifests


def _without_none(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_none(value) for key, value in data.items() if value is not None}
    return list(map(_without_none, data)) if isinstance(data, list) else data


def _as_shorthand(queue: Data, changed: Json) -> Data | None:
    """None unless the shorthand stands for exactly that manifest. Only amounts are written back."""
    queue = copy.deepcopy(queue)
    holders = {"default": queue} | {flavor["name"]: flavor for flavor in queue.get("flavors", ())}
    for flavor in (each for group in changed["spec"].get("resourceGroups", ()) for each in group["flavors"]):
        for key, field in _AMOUNTS.items():
            amounts = {each["name"]: each[field] for each in flavor["resources"] if field in each}
            if (holder := holders.get(flavor["name"])) is not None and (amounts or key in holder):
                holder[key] = amounts
    with suppress(ValueError):
        if changed in _manifests_of(queue):
            return queue
    return None


def _write_out(entry: Data, queue: Data) -> None:
    held = entry.setdefault("manifests", [])
    for each in _manifests_of(queue):
        same = next((other for other in held if identity(other) == identity(each)), None)
        if same is None:
            held.append(each)
        elif present(**same.get("spec") or {}) != present(**each["spec"]):
            raise InputError(f"the queues of {entry['name']} give {each['metadata']['name']} two meanings")
