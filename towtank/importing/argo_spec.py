"""The fields of an Argo Workflow that an import reads, and its `{{...}}` parameters."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from towtank.importing.kubernetes import Count, PartialModel, Raw

_TAG = re.compile(r"\{\{([^{}]{1,200})\}\}")
# Parameters can double at each level of templates. No real scheduling field is nearly this long.
_MAX_SUBSTITUTED_LENGTH = 2**18


class Parameter(PartialModel):
    name: str
    value: Any = None
    default: Any = None


class Parameters(PartialModel):
    parameters: list[Parameter] = []

    def given(self) -> Raw:
        values = {each.name: each.default if each.value is None else each.value for each in self.parameters}
        return {name: value for name, value in values.items() if value is not None}


class Reference(PartialModel):
    name: str
    template: str = ""
    cluster_scope: bool = False


class Sequence(PartialModel):
    count: str = ""
    start: str = "0"
    end: str = ""


class Step(PartialModel):
    """A step, or a task of a DAG."""

    name: str
    template: str = ""
    template_ref: Reference | None = None
    inline: Raw | None = None
    arguments: Parameters = Parameters()
    dependencies: list[str] = []
    depends: str = ""
    when: str = ""
    with_items: list[Any] | None = None
    with_param: Any = None
    with_sequence: Sequence | None = None
    hooks: Raw = {}
    on_exit: str = ""


class Dag(PartialModel):
    tasks: list[Step] = []
    target: str = ""


class ContainerSet(PartialModel):
    containers: list[Raw] = []


class Template(PartialModel):
    name: str = ""
    inputs: Parameters = Parameters()
    steps: list[list[Step] | Step] | None = None
    dag: Dag | None = None
    container: Raw | None = None
    script: Raw | None = None
    container_set: ContainerSet | None = None
    init_containers: list[Raw] = []
    sidecars: list[Raw] = []
    volumes: list[Raw] = []
    metadata: Raw = {}
    parallelism: Count = 0


class WorkflowSpec(PartialModel):
    entrypoint: str = ""
    on_exit: str = ""
    templates: list[Raw] = []
    template_defaults: Raw = {}
    workflow_template_ref: Reference | None = None
    arguments: Parameters = Parameters()
    pod_metadata: Raw = {}
    volumes: list[Raw] = []
    parallelism: Count = 0
    pod_gc: Raw = Field(default={}, alias="podGC")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def substituted(data: Any, scope: Mapping[str, Any]) -> Any:
    """Replace the `{{...}}` tags in `data`. A tag that is not in `scope`, such as a step's output, is kept."""
    if isinstance(data, dict):
        return {key: substituted(value, scope) for key, value in data.items()}
    if isinstance(data, list):
        return [substituted(item, scope) for item in data]
    if not isinstance(data, str) or "{{" not in data:
        return data
    remaining = _MAX_SUBSTITUTED_LENGTH

    def value_of(tag: re.Match[str]) -> str:
        nonlocal remaining
        text = as_text(scope.get(tag[1].strip(), tag[0])) if remaining > 0 else tag[0]
        remaining -= len(text)
        return text

    return _TAG.sub(value_of, data)
