"""Keeps the fields of a manifest that the model ignores, so that they survive a round trip.

They travel as one opaque annotation, which clients never see. It lists each place where the manifest said something
other than what the model's object shows. The manifest's value is put back for as long as the model has not changed
that place. Admiralty copies annotations, so a pod's containers reach its chaperons and delegates too.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from towtank.clusters.kube.objects import Labels, Object, PodSpec
from towtank.manifests.converter import IGNORED
from towtank.manifests.fields import Json, dig


class Difference(NamedTuple):
    path: tuple[str, ...]
    # None where the model shows nothing.
    shown: Any
    written: Any


_DECODER = msgspec.json.Decoder(tuple[str, list[Difference]])


def differences(shown: Json, written: Json, path: tuple[str, ...] = ()) -> Iterator[Difference]:
    """A list counts as one value. What only the model shows is no difference: it reads as a default."""
    for key, value in written.items():
        own = shown.get(key)
        if isinstance(own, dict) and isinstance(value, dict):
            yield from differences(own, value, (*path, key))
        elif value is not None and value != own:
            yield Difference((*path, key), own, value)


def keeping(thing: Object, kept: list[Difference]) -> Labels:
    """The object's annotations, with these differences in place of any earlier ones."""
    annotations = {key: value for key, value in thing.annotations.items() if key != IGNORED}
    if kept:
        annotations[IGNORED] = msgspec.json.encode((_identity(thing), kept), order="deterministic").decode()
    return annotations


def kept_by(thing: Object) -> list[Difference]:
    if (text := thing.annotations.get(IGNORED)) is None:
        return []
    try:
        written_for, kept = _DECODER.decode(text)
    except msgspec.DecodeError:
        # A scenario can set any annotation.
        return []
    if written_for == _identity(thing):
        return kept
    # This object was made from another, and has at most a pod's spec in common with it.
    from_a_pod = written_for.startswith("Pod")
    has_pod_spec = isinstance(getattr(thing, "spec", None), PodSpec)
    return [each for each in kept if each.path[:1] == ("spec",)] if from_a_pod and has_pod_spec else []


def restore(shown: Json, kept: list[Difference]) -> None:
    for (*parents, last), was_shown, written in kept:
        place = dig(shown, *parents)
        if isinstance(place, dict) and place.get(last) == was_shown:
            place[last] = written


def _identity(thing: Object) -> str:
    return f"{type(thing).__name__}/{thing.name}"
