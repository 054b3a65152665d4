"""Reads, shows and prepares an object of any kind: Kubernetes' own, or a system's."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from towtank.clusters.kube.objects import Object
from towtank.errors import suggest
from towtank.manifests.converter import Converter, Reading, systems
from towtank.manifests.core import CONVERTERS
from towtank.manifests.fields import FieldError, Json, Remarks, dig, within

# Nothing in these bears on scheduling or admission.
_HARMLESS_KINDS = "ConfigMap Secret Service Ingress NetworkPolicy Role RoleBinding ClusterRole ClusterRoleBinding"
_PARTS = ("apiVersion", "kind", "metadata", "spec", "status")


@cache
def converters() -> dict[str, Converter]:
    """The converters by their kinds."""
    added = (converter for system in systems() for converter in system.converters)
    return {converter.kind: converter for converter in (*CONVERTERS, *added)}


def converter_of(manifest: Json) -> Converter | None:
    """None for a kind that the model lacks. Another API group may use the same name for a kind of its own."""
    kind = manifest.get("kind")
    if not kind or not isinstance(kind, str):
        raise FieldError(["kind"], "is missing; add it")
    if (converter := converters().get(kind)) is None:
        return None
    version = str(manifest.get("apiVersion") or converter.api_version)
    if version in (converter.api_version, *converter.older_versions):
        return converter
    if "/" in version and version.partition("/")[0] != converter.api_version.partition("/")[0]:
        return None
    raise FieldError(["apiVersion"], f"cannot be {version!r:.80}; a {kind} is read as {converter.api_version}")


def read(
    manifest: Json, remarks: Remarks | None = None, beside: Mapping[tuple[str, str], Json] | None = None
) -> Object:
    """The model's object, without what only a server sets. `beside` is as in `Reading`. Raises FieldError."""
    if (converter := converter_of(manifest)) is None:
        raise FieldError(["kind"], f"the model has no such kind; {suggest(manifest['kind'][:80], converters())}")
    return converter.read(Reading(manifest, remarks or Remarks(), beside))


def read_all(
    manifests: Sequence[Json], remarks: Remarks | None = None, beside: Iterable[Json] | None = ()
) -> list[tuple[int, Object]]:
    """The objects of a list as users write it, each with its index. Raises FieldError, counted from the list.

    A manifest may refer to the others, and to those `beside` them. With None for that, references are not followed.
    """
    remarks, plain = remarks or Remarks(), [_as_text(each) for each in manifests]
    known = {_identity(each): each for each in (*map(_as_text, beside or ()), *plain)}
    found = []
    # What others hold a copy of is read first, so that its mistakes are reported where they are.
    for index, manifest in sorted(enumerate(plain), key=lambda entry: not _is_copied(entry[1])):
        with within(index):
            thing = _read_written(manifest, remarks, None if beside is None else known)
        if thing is not None and type(thing) is not Object:
            found.append((index, thing))
    return found


def implied_settings(manifests: Iterable[Json]) -> dict[str, str]:
    """The settings that a cluster's manifests stand for. Those have been read without an error."""
    configurations = [_as_text(each) for each in manifests if (found := converter_of(each)) and found.only_name]
    return dict(setting for each in configurations for system in systems() for setting in system.settings(each))


def show(thing: Object) -> Json:
    """All that the model knows of the object, apart from its UID and its times."""
    return converters()[type(thing).__name__].show(thing)


def to_apply(thing: Object) -> list[Json]:
    """What to apply to a real API server: first what the object needs, which may exist already, and last itself.

    It is empty for a kind that has no real counterpart.
    """
    converter = converters().get(type(thing).__name__)
    return converter.to_apply(thing) if converter else []


def _read_written(manifest: Json, remarks: Remarks, beside: Mapping[tuple[str, str], Json] | None) -> Object | None:
    if (converter := converter_of(manifest)) is None:
        if manifest["kind"] not in _HARMLESS_KINDS.split():
            remarks.unmodelled[f"the kind {manifest['kind']:.80}"] = None
        return None
    if converter.model.namespaced and isinstance(metadata := manifest.get("metadata"), dict):
        metadata["namespace"] = metadata.get("namespace") or "default"
    own = Remarks(invalid=remarks.invalid)
    # These two kinds have fields of their own at the top.
    if converter.has_spec and converter.kind not in ("PriorityClass", "ServiceAccount"):
        own.unknown |= {key: None for key in manifest if key not in _PARTS}
    thing = converter.read(Reading(manifest, own, beside))
    remarks.add(own, f"{'an' if converter.kind[0] in 'AEIOU' else 'a'} {converter.kind}'s ")
    return thing


def _identity(manifest: Json) -> tuple[str, str]:
    return str(manifest.get("kind")), str(dig(manifest, "metadata", "name"))


def _is_copied(manifest: Json) -> bool:
    converter = converters().get(str(manifest.get("kind")))
    return converter is not None and converter.is_copied


def _as_text(data: Any, key: str = "") -> Any:
    """A copy in which every scalar is text. An empty key is absent, unless it is that of a label or an annotation."""
    if isinstance(data, dict):
        keeps_empty = key in ("labels", "annotations", "nodeLabels", "nodeSelector", "matchLabels")
        return {str(name): _as_text(each, name) for name, each in data.items() if each is not None or keeps_empty}
    if isinstance(data, list | tuple):
        return [_as_text(each) for each in data]
    return "" if data is None else str(data).lower() if isinstance(data, bool) else str(data)
