"""The few fields of Kubernetes' objects that an import reads. Whatever is not named here is never kept."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from towtank.errors import InputError
from towtank.files.documents import Document, FieldPath, parse_documents
from towtank.scenario.placement import Taint
from towtank.scenario.problems import dotted, first_problem
from towtank.scenario.values import MAX_PODS, Labels, Quantities, Text

Model = TypeVar("Model", bound=BaseModel)

Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
Count = Annotated[int, Field(ge=0, le=MAX_PODS)]
# A mapping as it was parsed, or as it will be written.
Raw = dict[str, Any]

OBJECT_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
METADATA_FIELDS = """name generateName namespace uid labels annotations ownerReferences creationTimestamp
deletionTimestamp deletionGracePeriodSeconds resourceVersion generation finalizers managedFields
selfLink""".split()  # noqa: SIM905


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


class NodeSpec(PartialModel):
    taints: list[Taint] = []
    unschedulable: bool = False


class NodeStatus(PartialModel):
    allocatable: Quantities = {}
    capacity: Quantities = {}
    conditions: list[Condition] = []


class Span(PartialModel):
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerState(PartialModel):
    running: Span | None = None
    terminated: Span | None = None


class ContainerStatus(PartialModel):
    state: ContainerState | None = None


class PodStatus(PartialModel):
    phase: str = ""
    start_time: Time | None = None
    conditions: list[Condition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []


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
            return model.model_validate(data, context={"unknown": {}} if context is None else context)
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
