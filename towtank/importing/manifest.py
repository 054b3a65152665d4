"""Reading one manifest: fields are taken as needed, an error gives the file and the line, and a doubt is a warning."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from towtank.errors import InputError
from towtank.files.documents import Document, FieldPath, parse_documents
from towtank.importing.names import label_key, label_value, namespace_name, object_name
from towtank.manifests.fields import dotted, first_problem
from towtank.manifests.names import Labels, Text
from towtank.manifests.placement import Taint
from towtank.scenario.values import MAX_PODS
from towtank.terminal import some

Model = TypeVar("Model", bound=BaseModel)

Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
Count = Annotated[int, Field(ge=0, le=MAX_PODS)]
# A mapping as it was parsed, or as it will be written.
Raw = dict[str, Any]

OBJECT_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
METADATA_FIELDS = """name generateName namespace uid labels annotations ownerReferences creationTimestamp
deletionTimestamp deletionGracePeriodSeconds resourceVersion generation finalizers managedFields
selfLink""".split()  # noqa: SIM905
_PLACEMENT = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")
_SUBJECTS_SHOWN = 4


class PartialModel(BaseModel):
    """Declares some of the fields of a Kubernetes type. Other fields, and null ones, are ignored."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Owner(PartialModel):
    kind: str = ""
    name: str = ""


class Meta(PartialModel):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: Labels = {}
    # Values are not validated: an error message would quote one, and annotations can hold secrets.
    annotations: Raw = {}
    owner_references: list[Owner] = []
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: int = Field(default=0, ge=0)

    def annotation(self, key: str) -> str:
        value = self.annotations.get(key)
        return value if isinstance(value, str) else ""


class Condition(PartialModel):
    type: str = ""
    status: Text = ""
    message: Text = ""
    last_transition_time: Time | None = None
    last_heartbeat_time: Time | None = None


def seconds(time: datetime | None) -> float | None:
    return None if time is None else time.timestamp()


@dataclass
class Manifest:
    """A Kubernetes object, with its place in a file for error messages."""

    document: Document
    kind: str
    meta: Meta

    @property
    def name(self) -> str:
        return self.meta.name or self.meta.generate_name.rstrip("-")

    @property
    def namespace(self) -> str:
        return self.meta.namespace or "default"

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()

    def read(self, model: type[Model], *path: str) -> Model:
        """Validate the part of the object at `path`. Raises InputError."""
        data = self.document.data
        for step in path:
            data = data.get(step) or {} if isinstance(data, dict) else data
        return self.check(model, data, path)

    def check(self, model: type[Model], data: Any, path: FieldPath, context: Raw | None = None) -> Model:
        """Validate `data`, and report a problem as if `data` stood at `path`. Raises InputError."""
        try:
            return model.model_validate(data, context={"unknown": {}, "invalid": {}} if context is None else context)
        except ValidationError as error:
            problem = first_problem(error)
            raise self.error([*path, *problem.path], str(problem)) from None

    def parse_embedded(self, text: str, field: str) -> Any:
        """Parse the YAML or JSON that one of the object's fields holds as a string."""
        try:
            documents = parse_documents(text, field)
        except InputError as error:
            raise self.error([], str(error)) from None
        return documents[0].data if documents else {}

    def error(self, path: FieldPath, problem: str) -> InputError:
        place = f"{self.document.name}:{self.document.line(path)}"
        return InputError(": ".join(filter(None, [place, str(self), dotted(path), problem])))


class Notes:
    """An import's warnings. Each is printed once, with the first few objects that it applies to."""

    def __init__(self) -> None:
        # How many objects of each kind were skipped, because they do not affect scheduling or are counted elsewhere.
        self.skipped: Counter[str] = Counter()
        # These need no warning: whoever imports knows of them, but whoever reads a run may not.
        self.assumptions: list[str] = []
        self._subjects: dict[str, dict[str, None]] = {}

    def warn(self, message: str, subject: str = "") -> None:
        subjects = self._subjects.setdefault(message, {})
        if subject:
            subjects[subject] = None

    def unmodelled(self, what: str, subject: str = "", outcome: str = "it is ignored") -> None:
        self.warn(f"{what} affects scheduling but is not modelled, so {outcome}", subject)

    def unknown_fields(self, data: object, known: Collection[str], what: str, subject: str) -> None:
        """Warn about each key of `data` that is not `known`. `what` is the type of `data`, such as "a Job"."""
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                self.warn(f"{key[:80]} is not a field of {what} that towtank knows, so it is ignored", subject)

    @property
    def skipped_text(self) -> str:
        return ", ".join(f"{count:,} {kind}" for kind, count in sorted(self.skipped.items()))

    @property
    def warnings(self) -> list[str]:
        return [
            f"{message} ({some([name[:120] for name in about], shown=_SUBJECTS_SHOWN)})" if about else message
            for message, about in self._subjects.items()
        ]


def check_metadata(manifest: Manifest, meta: Meta, path: FieldPath) -> None:
    """Like the other checks below, this raises InputError with the file and the line."""
    # Older versions of `helm template` write RELEASE-NAME where no release was named.
    name = (meta.name or meta.generate_name.rstrip("-")).replace("RELEASE-NAME", "release-name")
    if name and meta is manifest.meta:
        _check(manifest, [*path, "name" if meta.name else "generateName"], object_name, name)
        if manifest.kind == "Namespace":
            _check(manifest, [*path, "name"], namespace_name, name)
    if meta.namespace:
        _check(manifest, [*path, "namespace"], namespace_name, meta.namespace)
    _check_labels(manifest, meta.labels, [*path, "labels"])
    for key in meta.annotations:
        _check(manifest, [*path, "annotations", key], label_key, key, "annotation key")


def check_taints(manifest: Manifest, taints: Iterable[Taint], path: FieldPath) -> None:
    for index, taint in enumerate(taints):
        _check(manifest, [*path, index, "key"], label_key, taint.key, "taint key")
        _check(manifest, [*path, index, "value"], label_value, taint.value, "taint value")


def check_resource_names(manifest: Manifest, names: Iterable[str], path: FieldPath) -> None:
    for name in names:
        _check(manifest, [*path, name], label_key, name, "resource name")


def check_pod_spec(manifest: Manifest, spec: Raw, path: FieldPath) -> None:
    """The types in `spec` must have been validated already."""
    check_placement(manifest, spec, path)
    for key in ("serviceAccountName", "serviceAccount", "priorityClassName"):
        if spec.get(key):
            _check(manifest, [*path, key], object_name, spec[key])
    for index, volume in enumerate(spec.get("volumes") or ()):
        if claim := volume.get("persistentVolumeClaim"):
            where = [*path, "volumes", index, "persistentVolumeClaim", "claimName"]
            _check(manifest, where, object_name, claim.get("claimName"))
    for key in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(key) or ()):
            for side in ("requests", "limits"):
                names = (container.get("resources") or {}).get(side) or ()
                check_resource_names(manifest, names, [*path, key, index, "resources", side])


def check_placement(manifest: Manifest, spec: Raw, path: FieldPath) -> None:
    """Check the labels in a pod's node selector, affinity, tolerations and spread constraints."""
    check_selectors(manifest, {key: spec[key] for key in _PLACEMENT if key in spec}, path)


def check_selectors(manifest: Manifest, data: Any, path: FieldPath) -> None:
    """Check the label keys and values of selectors, requirements and tolerations, at any depth."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            check_selectors(manifest, item, [*path, index])
    elif isinstance(data, dict):
        for key, value in data.items():
            where = [*path, key]
            match key, value:
                case "nodeSelector" | "matchLabels", dict():
                    _check_labels(manifest, value, where)
                case "key" | "topologyKey", str() if value:
                    _check(manifest, where, label_key, value)
                case "value", str():
                    _check(manifest, where, label_value, value)
                # An object with a UID was accepted by its API server, and older ones do not check these values.
                case "values", list() if not manifest.meta.uid and data.get("operator") in ("In", "NotIn"):
                    for index, each in enumerate(value):
                        _check(manifest, [*where, index], label_value, each)
                # matchFields holds node names, which may be longer than a label value.
                case _ if key != "matchFields":
                    check_selectors(manifest, value, where)


def _check_labels(manifest: Manifest, labels: Mapping[str, Any], path: FieldPath) -> None:
    for key, value in labels.items():
        where = [*path, key]
        _check(manifest, where, label_key, key)
        _check(manifest, where, label_value, value)


def _check(manifest: Manifest, path: FieldPath, rule: Callable[..., str], text: object, *what: str) -> None:
    # Argo replaces a {{...}} tag before it creates the pod.
    if not isinstance(text, str) or ("{{" in text and "Workflow" in manifest.kind):
        return
    try:
        rule(text, *what)
    except ValueError as error:
        raise manifest.error(path, str(error)) from None
