"""The few fields of Kubernetes' objects that an import reads. Whatever is not named here is never kept."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from towtank.errors import InputError
from towtank.files.documents import Document, FieldPath
from towtank.scenario.placement import Taint
from towtank.scenario.problems import dotted, first_problem
from towtank.scenario.values import MAX_PODS, Labels, Name, Quantities, Text

Model = TypeVar("Model", bound=BaseModel)

Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
Count = Annotated[int, Field(ge=0, le=MAX_PODS)]
Raw = dict[str, Any]


class PartialModel(BaseModel):
    """A part of an object, of which other keys are passed over."""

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
    namespace: Name | Annotated[str, Field(max_length=0)] = ""
    uid: str = ""
    labels: Labels = {}
    # Not checked: a message about a wrong one would quote it, and annotations hold secrets.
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
    """An object in a file."""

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
        data = self.document.data
        for step in path:
            data = data.get(step) or {} if isinstance(data, dict) else data
        return self.check(model, data, path)

    def check(self, model: type[Model], data: Any, path: FieldPath, context: Raw | None = None) -> Model:
        try:
            return model.model_validate(data, context={"unknown": {}} if context is None else context)
        except ValidationError as error:
            problem = first_problem(error)
            raise self.error([*path, *problem.path], str(problem)) from None

    def error(self, path: FieldPath, problem: str) -> InputError:
        place = f"{self.document.name}:{self.document.line(path)}"
        return InputError(": ".join(filter(None, [place, str(self), dotted(path), problem])))
