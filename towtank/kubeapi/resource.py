"""A kind as the HTTP API serves it, and what the manifests of all kinds share."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace
from pydantic import ValidationError

from towtank.clusters.kube.objects import INSTANCE, STANDS_FOR, Labels, Object, Resources, plural
from towtank.clusters.kube.objects.job import REPLACEMENTS_ARE_NEW
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.central.keys import GANG_SIZE, ORIGIN, PARENT_UID
from towtank.clusters.systems.kueue.keys import WORKLOAD_PRIORITY
from towtank.kubeapi import ignored
from towtank.kubeapi.status import Json, invalid
from towtank.scenario.problems import dotted, first_problem
from towtank.scenario.values import FieldError, Section

S = TypeVar("S", bound=Section)
# When things happened to an object, in seconds since 1970: "created", "deleted", and the steps of its status.
Times = Mapping[str, float]

# The model's own annotations. A real Admiralty would copy them back to its proxy pods.
_HIDDEN = (ignored.IGNORED, STANDS_FOR, INSTANCE, REPLACEMENTS_ARE_NEW, "towtank/first-name")
# The annotations that the model reads as numbers.
_NUMBERS = {WORKLOAD_PRIORITY: r"-?[0-9]{1,9}", GANG_SIZE: r"[1-9][0-9]{0,8}"}
_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")
_MODELLED_METADATA = ("namespace", "labels", "annotations", "finalizers", *_SET_BY_THE_SERVER)
_MOST_ANNOTATION_BYTES = 256 * 1024

_PART = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_NAME = re.compile(rf"(?=.{{1,253}}$){_PART}(?:\.{_PART})*")
LABEL_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_PART}(?:\.{_PART})*/)?{_WORD}")
LABEL_VALUE = re.compile(f"(?:{_WORD})?")


class Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: list[Json] = []

    @property
    def own_annotations(self) -> Labels:
        """Without any that only the model may set."""
        return {key: value for key, value in self.annotations.items() if key not in _HIDDEN}


class Column(NamedTuple):
    """Of `kubectl get`."""

    name: str
    cell: Callable[[Json], object]
    # Only with `-o wide`.
    wide: bool = False


class Remarks(NamedTuple):
    unknown_fields: Sequence[str] = ()
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Resource:
    api_version: str
    kind: str
    # `Object` itself for a kind that is only stored.
    model: type[Object] = Object
    # All of a manifest but its metadata, from the object; and the object's own fields, from a manifest.
    show: Callable[[Any], Json] = lambda thing: {}
    parse: Callable[[Json], Json] = lambda manifest: {}
    # Adds to a manifest what follows from the rest of it, and from the times.
    finish: Callable[[Json, Times], None] = lambda manifest, times: None
    # Raises FieldError for an update that the kind does not allow.
    check_update: Callable[[Json, Json], None] = lambda old, new: None
    remarks: Callable[[Json], Remarks] = lambda manifest: Remarks()
    has_status: bool = False
    # The model's controllers alone write it, or its status.
    read_only: bool = False
    read_only_status: bool = False
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    columns: Sequence[Column] = ()
    # For field selectors, besides the name and the namespace. None reads the field from the manifest.
    fields: Mapping[str, Callable[[Any], str] | None] = field(default_factory=dict)

    @cached_property
    def plural(self) -> str:
        return plural(self.kind)

    @cached_property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def qualified(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def custom(self) -> bool:
        """A real cluster would have it from a CustomResourceDefinition."""
        return "." in self.group and not self.group.endswith(".k8s.io")

    def details(self, name: str) -> Json:
        return {"name": name, "kind": self.plural} | ({"group": self.group} if self.group else {})

    def manifest(self, thing: Object, times: Times | None = None) -> Json:
        """Without what only a stored object has, such as a resourceVersion."""
        shown = self._modelled(thing)
        ignored.restore(shown, ignored.kept_by(thing))
        annotations = {key: value for key, value in thing.annotations.items() if key not in _HIDDEN}
        shown["metadata"] |= present(
            namespace=thing.namespace,
            uid=thing.uid,
            labels=dict(thing.labels),
            annotations=annotations,
            finalizers=list(thing.finalizers),
        )
        self.finish(shown, times or {})
        return shown

    def read(self, manifest: Json) -> Object:
        """What the model makes of a manifest. Raises StatusError."""
        with self.validating(manifest):
            meta = metadata_of(manifest)
            _check_metadata(meta)
            own = self.parse(manifest)
            return self.model(
                name=meta.name,
                namespace=meta.namespace,
                labels=meta.labels,
                annotations={**meta.own_annotations, **own.pop("annotations", {})},
                finalizers=meta.finalizers,
                **own,
            )

    def keeping(self, thing: Object, manifest: Json, *, status: bool = False) -> Object:
        """The object, with what it does not hold of the manifest: either of its status, or of all the rest."""
        metadata = {key: value for key, value in manifest["metadata"].items() if key not in _MODELLED_METADATA}
        fresh = ignored.differences(self._modelled(thing), manifest | {"metadata": metadata})

        def is_written(difference: ignored.Difference) -> bool:
            return not self.has_status or (difference.path[0] == "status") == status

        kept = [*filter(is_written, fresh), *(each for each in ignored.kept_by(thing) if not is_written(each))]
        return replace(thing, annotations=ignored.keeping(thing, sorted(kept, key=lambda each: each.path)))

    @contextmanager
    def validating(self, manifest: Json) -> Iterator[None]:
        try:
            yield
        except (FieldError, ValidationError) as error:
            problem = first_problem(error) if isinstance(error, ValidationError) else error
            name = str(dig(manifest, "metadata", "name") or "")[:253]
            raise invalid(self.kind, name, dotted(problem.path), str(problem)) from None

    def _modelled(self, thing: Object) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": thing.name}, **self.show(thing)}


def metadata_of(manifest: Json) -> Metadata:
    return typed(manifest, Metadata, "metadata")


T = TypeVar("T")


def typed(manifest: Json, shape: type[T], *path: str) -> T:
    """A part of a manifest that needs no more checks than of its types. Raises FieldError."""
    try:
        return msgspec.convert(dig(manifest, *path) or {}, shape)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        raise FieldError([*path, *filter(None, place.rstrip("`").split("."))], problem) from None


def section(manifest: Json, shape: type[S], *path: str) -> S:
    """A part of a manifest that scenario files have too. Keys that they lack are passed over. Raises FieldError."""
    try:
        return shape.model_validate(dig(manifest, *path) or {}, context={"unknown": {}})
    except ValidationError as error:
        problem = first_problem(error)
        raise FieldError([*path, *problem.path], str(problem)) from None


def _check_metadata(meta: Metadata) -> None:
    if not meta.name:
        raise FieldError(["metadata", "name"], "Required value: name or generateName is required")
    if not _NAME.fullmatch(meta.name):
        problem = (
            "a name has at most 253 lower-case letters, digits, '-' and '.', and starts and ends with neither sign"
        )
        raise FieldError(["metadata", "name"], f'Invalid value: "{meta.name:.300}": {problem}')
    check_labels(meta)


def check_labels(meta: Metadata) -> None:
    """And the annotations. Raises FieldError."""
    if ORIGIN in meta.labels and PARENT_UID not in meta.labels:
        raise FieldError(["metadata", "labels", ORIGIN], f"marks the central scheduler's copies, with {PARENT_UID}")
    for key, form in _NUMBERS.items():
        if not re.fullmatch(form, meta.annotations.get(key, "1")):
            raise FieldError(["metadata", "annotations", key], "should be a whole number")
    for part, pattern, texts in (
        ("labels", LABEL_KEY, meta.labels),
        ("labels", LABEL_VALUE, meta.labels.values()),
        ("annotations", LABEL_KEY, map(str.lower, meta.annotations)),
    ):
        for text in texts:
            if not pattern.fullmatch(text):
                problem = "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
                raise FieldError(["metadata", part], f'Invalid value: "{text:.300}": {problem}')
    if sum(len(key) + len(value) for key, value in meta.annotations.items()) > _MOST_ANNOTATION_BYTES:
        raise FieldError(["metadata", "annotations"], f"Too long: must have at most {_MOST_ANNOTATION_BYTES} bytes")


def dig(value: Any, *path: str) -> Any:
    """None where the path leads nowhere. A field that the model ignores may hold anything."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def present(**fields: Any) -> Json:
    """A manifest leaves out what is empty."""
    return {key: value for key, value in fields.items() if value}


def quantities(amounts: Resources) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in amounts.items()}


def timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else _timestamp(int(seconds))


@lru_cache(maxsize=256)
def _timestamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
