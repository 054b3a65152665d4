"""The converter of one kind, the metadata that all kinds share, and what a system may add."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import msgspec

from towtank import registry
from towtank.clusters.kube.objects import INSTANCE, PROXY, STANDS_FOR, Labels, Object, PodSpec, plural
from towtank.clusters.kube.objects.job import FIRST_NAME, POD_NUMBER, REPLACEMENTS_ARE_NEW
from towtank.manifests import names
from towtank.manifests.fields import FieldError, Json, Remarks, present, typed

# The Kubernetes API keeps the fields that the model ignores in this annotation.
IGNORED = "towtank/ignored-fields"
# The model's own annotations, which no manifest shows or sets. A real Admiralty would copy them to its proxy pods.
_HIDDEN = (IGNORED, PROXY, STANDS_FOR, INSTANCE, REPLACEMENTS_ARE_NEW, FIRST_NAME, POD_NUMBER)
_MOST_ANNOTATION_BYTES = 256 * 1024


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


@dataclass
class Reading:
    """One manifest, while it is read."""

    manifest: Json
    remarks: Remarks = field(default_factory=Remarks)
    # By kind and name, the manifests that this one may refer to. With None, references are not followed.
    beside: Mapping[tuple[str, str], Json] | None = None


@dataclass(frozen=True, eq=False)
class Converter:
    api_version: str
    kind: str
    # `Object` itself for a kind of which the model holds nothing.
    model: type[Object] = Object
    # The object's own fields, from a manifest; and all of a manifest but its metadata, from the object.
    parse: Callable[[Reading], Json] = lambda reading: {}
    body: Callable[[Any], Json] = lambda thing: {}
    # Annotations for what the model knows and Kubernetes has no field for. `parse` reads them.
    extras: Callable[[Any], Labels] = lambda thing: {}
    # Changes a manifest into one that a real API server accepts, and returns those that must be applied before it.
    prepare: Callable[[Any, Json], list[Json]] = lambda thing, manifest: []
    # Whether a cluster of a scenario may hold it. Work is submitted, and controllers make the rest.
    is_setup: bool = True
    # Other versions that `parse` reads.
    older_versions: tuple[str, ...] = ()
    # A few kinds have their fields at the top of the manifest.
    has_spec: bool = True
    # Whether the objects that name it hold a copy of its fields. It then cannot be changed during a run.
    is_copied: bool = False
    # A program's configuration has no name of its own. A cluster holds one at most, from the start, under this name.
    only_name: str = ""

    @cached_property
    def plural(self) -> str:
        return plural(self.kind)

    def read(self, reading: Reading) -> Object:
        """Raises FieldError."""
        meta = read_metadata(reading.manifest, reading.remarks)
        meta.name = self.only_name or meta.name
        if not meta.name:
            raise FieldError(["metadata", "name"], "Required value: name or generateName is required")
        rule = names.namespace_name if self.kind == "Namespace" else names.object_name
        _check(rule, meta.name, reading.remarks, "name")
        if meta.namespace:
            _check(names.namespace_name, meta.namespace, reading.remarks, "namespace")
        own = self.parse(reading)
        return self.model(
            name=meta.name,
            namespace=meta.namespace if self.model.namespaced else "",
            labels={**meta.labels, **own.pop("labels", {})},
            annotations={**visible(meta.annotations), **own.pop("annotations", {})},
            finalizers=meta.finalizers,
            **own,
        )

    def show(self, thing: Object) -> Json:
        metadata = {"name": thing.name, **show_metadata(thing, self.extras(thing))}
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, **self.body(thing)}

    def to_apply(self, thing: Object) -> list[Json]:
        manifest = self.show(thing)
        manifest.pop("status", None)
        needed = self.prepare(thing, manifest)
        return [*needed, {key: value for key, value in manifest.items() if value != {}}]


class SystemManifests:
    """A system's part `manifests`: its kinds, and the labels and annotations by which users speak to it."""

    converters: ClassVar[tuple[Converter, ...]] = ()
    # The annotation with which a pod asks that the system place it.
    election: ClassVar[str] = ""

    @staticmethod
    def annotated(spec: PodSpec, annotations: Labels) -> PodSpec:
        """The spec, with what the pod's annotations add to it. Raises FieldError, counted from the annotations."""
        return spec

    @staticmethod
    def check_metadata(meta: Metadata) -> None:
        """Raises FieldError, counted from the manifest, for what the system's components could not read."""

    @staticmethod
    def settings(manifest: Json) -> Iterable[tuple[str, str]]:
        """The settings, as a scenario writes them, that one of a cluster's manifests stands for."""
        return ()


def systems() -> list[type[SystemManifests]]:
    return list(registry.parts("manifests", SystemManifests).values())


def visible(annotations: Labels) -> dict[str, str]:
    return {key: value for key, value in annotations.items() if key not in _HIDDEN}


def show_metadata(thing: Object, extras: Labels) -> Json:
    """The metadata of a manifest, apart from the name."""
    return present(
        namespace=thing.namespace,
        labels=dict(thing.labels),
        annotations={**visible(thing.annotations), **extras},
        finalizers=list(thing.finalizers),
    )


def metadata_of(manifest: Json) -> Metadata:
    return typed(manifest, Metadata, "metadata")


def read_metadata(manifest: Json, remarks: Remarks) -> Metadata:
    """The metadata, with its labels and annotations checked. Raises FieldError."""
    meta = metadata_of(manifest)
    for key, value in meta.labels.items():
        _check(names.label_key, key, remarks, "labels", key)
        _check(names.label_value, value, remarks, "labels", key)
    for key in meta.annotations:
        _check(names.annotation_key, key, remarks, "annotations", key)
    if sum(len(key) + len(value) for key, value in meta.annotations.items()) > _MOST_ANNOTATION_BYTES:
        raise FieldError(["metadata", "annotations"], f"Too long: must have at most {_MOST_ANNOTATION_BYTES} bytes")
    for system in systems():
        system.check_metadata(meta)
    return meta


def _check(rule: Callable[[str], str], text: str, remarks: Remarks, *path: str) -> None:
    try:
        names.follow(rule, text, remarks.invalid)
    except ValueError as error:
        raise FieldError(["metadata", *path], str(error)) from None
