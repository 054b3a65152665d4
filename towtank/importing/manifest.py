"""Reading one manifest: fields are taken as needed, an error gives the file and the line, and a doubt is a warning."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field, ValidationError

from towtank.errors import InputError
from towtank.files.documents import Document, FieldPath, parse_documents
from towtank.importing.refusals import Refusals
from towtank.manifests.fields import FieldError, Json, Remarks, Section, dotted, first_problem
from towtank.manifests.kinds import read_all
from towtank.manifests.names import Labels, Text, annotation_key, by_rule, namespace_name
from towtank.scenario.values import MAX_PODS
from towtank.terminal import some

S = TypeVar("S", bound=Section)
T = TypeVar("T")

Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
Count = Annotated[int, Field(ge=0, le=MAX_PODS)]

OBJECT_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
METADATA_FIELDS = """name generateName namespace uid labels annotations ownerReferences creationTimestamp
deletionTimestamp deletionGracePeriodSeconds resourceVersion generation finalizers managedFields
selfLink""".split()  # noqa: SIM905
_SUBJECTS_SHOWN = 4


class Owner(Section):
    api_version: str = ""
    kind: str = ""
    name: str = ""


class Meta(Section):
    name: str = ""
    generate_name: str = ""
    namespace: Annotated[str, by_rule(namespace_name, may_be_empty=True)] = ""
    uid: str = ""
    labels: Labels = Field(default_factory=dict)
    # Values are not validated: an error message would quote one, and annotations can hold secrets.
    annotations: dict[Annotated[str, by_rule(annotation_key)], Any] = Field(default_factory=dict)
    owner_references: list[Owner] = Field(default_factory=list)
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: int = Field(default=0, ge=0)

    def annotation(self, key: str) -> str:
        value = self.annotations.get(key)
        return value if isinstance(value, str) else ""


class Condition(Section):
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

    def remarks(self) -> Remarks:
        return Remarks(invalid=_Excuses(self))

    def read(self, shape: type[S], *path: str) -> S:
        """Validate the part of the object at `path`. Raises InputError, as do the methods below."""
        data = self.document.data
        for step in path:
            data = data.get(step) or {} if isinstance(data, dict) else data
        return self.check(shape, data, path)

    def check(self, shape: type[S], data: Any, path: FieldPath, remarks: Remarks | None = None) -> S:
        """Validate `data`, and report a problem as if `data` stood at `path`."""
        try:
            return shape.model_validate(data, context=vars(remarks or self.remarks()))
        except ValidationError as error:
            problem = first_problem(error)
            raise self.error([*path, *problem.path], str(problem)) from None

    def convert(self, model: type[T], notes: "Notes", beside: Iterable[Json] = (), **parts: Json) -> list[T]:
        """The model's objects for this one, which may refer to those `beside` it. `parts` replace its own."""
        # The kind's group and the metadata have been checked, by rules that allow for what tools have yet to fill in.
        metadata = {"name": self.name.lower(), "namespace": self.namespace, "labels": self.meta.labels}
        written = {key: self.document.data.get(key) for key in ("spec", "status")} | {"metadata": metadata} | parts
        remarks = self.remarks()
        try:
            found = read_all([written | {"kind": self.kind}], remarks, beside)
        except FieldError as problem:
            raise self.error(problem.path[1:], str(problem)) from None
        unknown = [field.partition("'s ")[2] for field in remarks.unknown]
        notes.report(remarks.unmodelled, unknown, f"a {self.kind}", self.name)
        return [thing for _, thing in found if isinstance(thing, model)]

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


class _Excuses(dict[str, None]):
    """Takes the breaches of the rules for labels that would not stop this object, and raises the others again."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def __setitem__(self, breach: str, _: None) -> None:
        # Argo replaces a {{...}} tag before it creates the pod.
        is_tag = "{{" in breach and "Workflow" in self._manifest.kind
        # An object with a UID was accepted by its API server, and older ones do not check the values in selectors.
        was_accepted = self._manifest.meta.uid and "not a valid label value" in breach
        if not (is_tag or was_accepted):
            raise ValueError(breach)


class Notes:
    """An import's warnings. Each is printed once, with the first few objects that it applies to."""

    def __init__(self) -> None:
        # How many objects of each kind were skipped, because they do not affect scheduling or are counted elsewhere.
        self.skipped: Counter[str] = Counter()
        # These need no warning: whoever imports knows of them, but whoever reads a run may not.
        self.assumptions: list[str] = []
        self.refusals = Refusals()
        self._subjects: dict[str, dict[str, None]] = {}

    def warn(self, message: str, subject: str = "") -> None:
        subjects = self._subjects.setdefault(message, {})
        if subject:
            subjects[subject] = None

    def unmodelled(self, what: str, subject: str = "", outcome: str = "it is ignored") -> None:
        self.warn(f"{what} affects scheduling but is not modelled, so {outcome}", subject)

    def unknown_fields(self, data: object, known: Collection[str], what: str, subject: str) -> None:
        """Warn about each key of `data` that is not `known`. `what` is the type of `data`, such as "a Job"."""
        self.report((), [key for key in data if key not in known] if isinstance(data, dict) else (), what, subject)

    def report(self, unmodelled: Iterable[str], unknown: Iterable[str], what: str, subject: str) -> None:
        """Warn about the fields that were passed over in reading `what`."""
        for field in unmodelled:
            self.unmodelled(field, subject)
        for field in unknown:
            self.warn(f"{field[:80]} is not a field of {what} that towtank knows, so it is ignored", subject)

    @property
    def skipped_text(self) -> str:
        return ", ".join(f"{count:,} {kind}" for kind, count in sorted((+self.skipped).items()))

    @property
    def warnings(self) -> list[str]:
        return [
            f"{message} ({some([name[:120] for name in about], shown=_SUBJECTS_SHOWN)})" if about else message
            for message, about in self._subjects.items()
        ]
