"""Turns the difference between two manifests into the patch that kubectl sends, and into lines that a person reads.

A merge patch replaces a whole list, so a difference inside a list needs a JSON Patch. That addresses entries by index,
and the real object may have changed since it was dumped. Each index is therefore tested against its entry's name.
"""

import copy
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jsonpatch
from jsonpointer import JsonPointer, JsonPointerException

from towtank.errors import InputError
from towtank.kubeapi.patches import MERGE, patcher
from towtank.manifests.fields import Json

# A mapping is a merge patch, and a list is a JSON Patch.
PatchData = Json | list[Json]
Path = tuple[str | int, ...]


class Difference(NamedTuple):
    path: Path
    # None stands for a field or an entry that is absent.
    old: Any
    new: Any


def differences(old: Any, new: Any, path: Path = ()) -> Iterator[Difference]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from differences(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and old:
        yield from _in_list(old, new, path)
    else:
        yield Difference(path, old, new)


def _in_list(old: list[Any], new: list[Any], path: Path) -> Iterator[Difference]:
    if len(new) >= len(old) and all(map(_is_same_entry, old, new)):
        for index, entry in enumerate(new):
            yield from differences(old[index] if index < len(old) else None, entry, (*path, index))
    elif new == [entry for entry in old if entry in new]:
        # The last goes first, so that the indexes of the others hold.
        gone = [Difference((*path, index), entry, None) for index, entry in enumerate(old) if entry not in new]
        yield from reversed(gone)
    else:
        yield Difference(path, old, new)


def _is_same_entry(old: Any, new: Any) -> bool:
    return bool(old.get("name") == new.get("name") if isinstance(old, dict) and isinstance(new, dict) else old == new)


def patch_for(manifest: Json, found: Sequence[Difference]) -> PatchData:
    if any(isinstance(each.old, list) or any(isinstance(step, int) for step in each.path) for each in found):
        tests = {path: value for each in found for path, value in _tests(manifest, each)}
        return [*(_operation("test", path, value=value) for path, value in tests.items()), *map(_writing, found)]
    merge: Json = {}
    for (*parents, key), _, new in found:
        holder = merge
        for parent in parents:
            holder = holder.setdefault(str(parent), {})
        holder[str(key)] = new
    return merge


def _tests(manifest: Json, difference: Difference) -> Iterator[tuple[Path, Any]]:
    path, held = difference.path, manifest
    for depth, step in enumerate(path if difference.old is not None else path[:-1], 1):
        held = held[step]  # type: ignore[index]
        if isinstance(step, int):
            yield next(_names_in(held, path[:depth]), (path[:depth], held))
    if difference.old and isinstance(difference.old, list):
        yield path, difference.old


def _names_in(data: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """An entry that has no name of its own, such as a resource group, is known by the first name inside it."""
    if isinstance(data, dict) and "name" in data:
        yield (*path, "name"), data["name"]
    elif isinstance(data, dict | list):
        for key, part in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _names_in(part, (*path, key))


def _writing(difference: Difference) -> Json:
    path, old, new = difference
    if new is None:
        return _operation("remove", path)
    if old is None:
        return _operation("add", (*path[:-1], "-") if isinstance(path[-1], int) else path, value=new)
    return _operation("replace", path, value=new)


def _operation(verb: str, path: Path, **rest: Any) -> Json:
    return {"op": verb, "path": JsonPointer.from_parts(path).path, **rest}


def with_patch(manifest: Json, patch: PatchData) -> Json:
    """A patched copy. Raises InputError where kubectl would fail."""
    try:
        changed: Json = (
            patcher(MERGE, copy.deepcopy(patch))(manifest)
            if isinstance(patch, dict)
            else jsonpatch.apply_patch(manifest, copy.deepcopy(patch))
        )
    except (jsonpatch.JsonPatchException, JsonPointerException) as error:
        raise InputError(f"a patch does not fit the {manifest['kind']}: {error}") from None
    return changed


def written_paths(patch: PatchData) -> Iterator[tuple[str, ...]]:
    if isinstance(patch, list):
        yield from (tuple(JsonPointer(each["path"]).parts) for each in patch if each["op"] != "test")
        return
    for key, value in patch.items():
        yield from ((key, *rest) for rest in (written_paths(value) if value and isinstance(value, dict) else [()]))


def patch_text(patch: PatchData) -> str:
    """It is JSON, since YAML readers disagree on whether a name such as `n` is text."""
    if isinstance(patch, dict):
        return json.dumps(patch, indent=2) + "\n"
    return "[\n" + ",\n".join(f"  {json.dumps(each)}" for each in patch) + "\n]\n"


def described(manifest: Json, difference: Difference) -> str:
    """For example, `spec.resourceGroups[0].flavors[h100].resources[cpu].nominalQuota: 8 -> 16`."""
    text = ""
    held: Any = manifest
    for step in difference.path:
        if isinstance(step, int):
            held = held[step] if step < len(held) else None
            text += f"[{held.get('name', step) if isinstance(held, dict) else step}]"
        else:
            held, text = held.get(step), f"{text}.{step}"
    old, new = (
        "unset" if each is None else each if isinstance(each, str) else json.dumps(each) for each in difference[1:]
    )
    return f"{text[1:]}: {old} -> {new}"
