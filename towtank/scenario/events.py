"""The events section: what an operator does, or a fleet suffers, and when."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.kube import objects
from towtank.clusters.kube.objects import plural
from towtank.errors import suggest
from towtank.manifests.fields import FieldError, Json, Section
from towtank.manifests.names import Annotations, Labels, Name, NamespaceName, Text
from towtank.manifests.placement import Taint
from towtank.manifests.values import Duration, Quantities, amounts
from towtank.scenario.cluster import Contents, Nodes, Reference, check_manifests

_SPELLINGS = {spelling: kind for kind in KINDS for spelling in (kind.lower(), plural(kind))}


def _kind(text: str) -> str:
    if (kind := _SPELLINGS.get(text.lower())) is None:
        raise ValueError(f"{text!r} is no kind that the model has; {suggest(text, KINDS)}")
    return kind


# As kubectl takes it: `Pod`, `pod` or `pods`.
Kind = Annotated[str, AfterValidator(_kind)]


class Watches(Section):
    """Which watches or calls are meant. An empty list means all."""

    resources: list[Kind] = []
    components: list[str] = []


class Fault(Watches):
    effect: Literal["error", "lost-reply", "delay", "hang", "slow-watch"]
    verbs: list[Literal["get", "list", "watch", "create", "update", "patch", "bind", "delete"]] = []
    delay: Duration = 0.0
    share: float = Field(default=1.0, gt=0, le=1, description="The share of matching calls that it hits.")
    calls: int | None = Field(default=None, ge=1, description="It ends after hitting this many.")
    message: str = "injected failure"

    @model_validator(mode="after")
    def _check_delay(self) -> Self:
        if (self.effect in ("delay", "slow-watch")) != (self.delay > 0):
            raise FieldError(["delay"], "goes with the effects delay and slow-watch, which need one above zero")
        return self


class GateRemoval(Section):
    pod: Name
    gate: str


class ObjectReference(Section):
    kind: Kind
    name: str = ""
    namespace: NamespaceName | None = None
    of: Name | None = Field(
        default=None, description="In place of `name`: the pod whose delegate or chaperon is meant."
    )

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if bool(self.name) == bool(self.of):
            raise FieldError(["name"], "give either `name`, or `of` with the name of a submitted pod")
        if self.of and self.kind not in ("Pod", "PodChaperon"):
            raise FieldError(["of"], "goes with the kinds Pod and PodChaperon")
        return self


class ObjectPatch(ObjectReference):
    labels: Labels = {}
    remove_labels: list[str] = []
    annotations: Annotations = {}
    remove_annotations: list[str] = []
    finalizers: list[str] = []
    remove_finalizers: list[str] = []
    unschedulable: bool | None = None
    taints: list[Taint] = []
    remove_taints: list[Text] = []
    allocatable: Quantities = {}
    hard: Quantities = Field(default={}, description="Of a ResourceQuota.")
    quota: Quantities = Field(default={}, description="Of a ClusterQueue.")

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        owners = {kind.quota_field: name for name, kind in KINDS.items() if kind.quota_field}
        owners |= dict.fromkeys(("unschedulable", "taints", "remove_taints", "allocatable"), "Node")
        for field, kind in owners.items():
            if field in self.model_fields_set and self.kind != kind:
                raise FieldError([type(self).model_fields[field].alias or field], f"only a {kind} has this; remove it")
        return self

    def build(self) -> objects.Patch:
        return objects.Patch(
            labels=self.labels,
            drop_labels=tuple(self.remove_labels),
            annotations=self.annotations,
            drop_annotations=tuple(self.remove_annotations),
            finalizers=tuple(self.finalizers),
            drop_finalizers=tuple(self.remove_finalizers),
            unschedulable=self.unschedulable,
            taints=tuple(taint.build() for taint in self.taints),
            drop_taints=tuple(self.remove_taints),
            allocatable=amounts(self.allocatable),
            quota=amounts(self.hard | self.quota),
        )


_LASTING = ("api_server", "fault", "partition", "restart", "add_target", "remove_target")


class Event(Section):
    at: Duration = 0.0
    cluster: Name | None = Field(default=None, description="A cluster or a whole group.")
    length: Duration | None = Field(default=None, alias="for", description="How long a fault or a restart lasts.")

    add_nodes: list[Nodes] | None = None
    remove_nodes: list[Name] | None = None
    create: Contents | None = None
    apply: Annotated[list[Json], AfterValidator(check_manifests)] | None = Field(
        default=None, description="Manifests, each of which is created or takes the place of the object of its name."
    )
    patch: ObjectPatch | None = None
    delete: ObjectReference | None = None
    delete_pod: Name | None = None
    remove_gate: GateRemoval | None = None
    api_server: Literal["up", "hung", "down"] | None = None
    fail_binds: int | None = Field(default=None, ge=1, description="The next so many.")
    extender_rejects: list[Name] | None = Field(
        default=None, description="The nodes that the extender rejects. The scheduler is not told of the change."
    )
    fault: Fault | None = None
    break_watches: Watches | None = None
    partition: Name | None = Field(default=None, description="The source that cannot reach this cluster.")
    restart: str | None = Field(default=None, description="A component, which loses its memory and lists again.")
    add_target: Reference | None = None
    remove_target: Name | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self._given()
        if len(given) != 1:
            choices = ", ".join(self.key(name) for name in self._actions())
            problem = f"an event does one thing; make {self.key(given[-1])} an event of its own" if given else ""
            raise FieldError([self.key(name) for name in given[-1:]], problem or f"does nothing; add one of {choices}")
        if self.length is not None and given[0] not in _LASTING:
            raise FieldError(["for"], f"{self.key(given[0])} happens at once and does not end; remove `for`")
        return self

    @property
    def contents(self) -> Contents | None:
        """The objects that it creates or applies."""
        if self.apply is not None:
            return Contents.model_construct(manifests=self.apply)
        return self.create if self.add_nodes is None else Contents(nodes=self.add_nodes)

    @property
    def action(self) -> str:
        """The name of the one field that says what happens."""
        return self._given()[0]

    @classmethod
    def key(cls, field: str) -> str:
        return cls.model_fields[field].alias or field

    @classmethod
    def _actions(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in ("at", "cluster", "length")]

    def _given(self) -> list[str]:
        return [name for name in self._actions() if getattr(self, name) is not None]
