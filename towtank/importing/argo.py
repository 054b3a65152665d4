"""Unrolls an Argo Workflow's steps and DAGs into groups of pods that wait for one another."""

import graphlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from towtank.errors import InputError, suggest
from towtank.files.documents import FieldPath
from towtank.files.limits import MAX_DEPTH
from towtank.importing.argo_spec import Reference, Step, Template, WorkflowSpec, step_shape, substituted
from towtank.importing.manifest import Manifest, Notes
from towtank.importing.shapes import PodShape, Submission
from towtank.manifests.fields import Json

MAX_STEPS, MAX_WAITS = 50_000, 1_000_000

# The objects that a templateRef can refer to, by kind, namespace and name.
Library = Mapping[tuple[str, str, str], Manifest]
# The groups that must finish before something may start.
Frontier = list[Submission]

_UNMODELLED = (
    *("synchronization", "daemon", "memoize", "activeDeadlineSeconds", "timeout", "suspend", "resource"),
    *("hooks", "volumeClaimTemplates", "podDisruptionBudget", "podResources", "resourceClaims", "priority", "shutdown"),
)
_NO_POD = PodShape()
# In `depends`, a task's name and perhaps how it has to end.
_TASK = re.compile(r"([\w-]+)(?:\.(\w+))?")


@dataclass(frozen=True)
class _Call:
    """One call of a template."""

    # The Workflow or WorkflowTemplate in which template names are looked up.
    definitions: Manifest
    name: str
    # The calls that led here, each as the name of an object and of a template in it.
    stack: tuple[tuple[str, str], ...] = ()
    parallelism: int = 0


def expand_workflow(manifest: Manifest, library: Library, notes: Notes) -> list[Submission]:
    # Building the pods is the slow part, so a first pass without them refuses an oversized workflow quickly.
    _Unroller(manifest, library, Notes(), count_only=True).run()
    return _Unroller(manifest, library, notes).run()


class _Unroller:
    def __init__(self, manifest: Manifest, library: Library, notes: Notes, *, count_only: bool = False) -> None:
        self._count_only = count_only
        self._workflow, self._library, self._notes, self._subject = manifest, library, notes, str(manifest)
        self._groups: list[Submission] = []
        self._templates: dict[int, dict[str, Json]] = {}
        # For each template that has been used, by its `id`: the template with its defaults, raw and validated.
        self._validated: dict[int, tuple[Json, Template]] = {}
        self._paths: dict[int, FieldPath] = {}
        self._steps = self._waits = 0
        own = manifest.read(WorkflowSpec, "spec")
        self._definitions = self._resolve(own.workflow_template_ref) if own.workflow_template_ref else manifest
        base = self._definitions.read(WorkflowSpec, "spec")
        self._raw: Json = (self._definitions.document.data.get("spec") or {}) | (
            manifest.document.data.get("spec") or {}
        )
        self._spec = manifest.check(WorkflowSpec, self._raw, ["spec"])
        arguments = base.arguments.given() | own.arguments.given()
        self._arguments = arguments
        self._globals = {f"workflow.parameters.{name}": value for name, value in arguments.items()}
        self._globals |= {"workflow.name": manifest.name, "workflow.namespace": manifest.namespace}

    def run(self) -> list[Submission]:
        spec = self._spec
        self._report(self._raw)
        if not spec.entrypoint:
            raise self._workflow.error(["spec", "entrypoint"], "is missing; name the template to start from")
        call = _Call(self._definitions, self._workflow.name, parallelism=spec.parallelism)
        ends = self._expand_template(call, self._template(self._definitions, spec.entrypoint), self._arguments, [])
        if spec.on_exit:
            self._expand_template(
                replace(call, name=f"{call.name}-exit"), self._template(self._definitions, spec.on_exit), {}, ends
            )
        self._notes.unmodelled("the executor that Argo adds to each pod", self._subject, "its requests are missing")
        return self._groups

    def _expand_template(self, call: _Call, raw: Json, arguments: Json, after: Frontier) -> Frontier:
        self._count(1, len(after))
        path = self._paths.get(id(raw), ["spec", "templates"])
        if id(raw) not in self._validated:
            merged = self._spec.template_defaults | raw
            self._validated[id(raw)] = merged, call.definitions.check(Template, merged, path)
            self._report(merged)
        raw, template = self._validated[id(raw)]
        if template.name and (call.definitions.name, template.name) in call.stack:
            self._notes.unmodelled("a template that calls itself", self._subject, "it runs once")
            return after
        if len(call.stack) >= MAX_DEPTH:
            raise self._error(f"templates call one another more than {MAX_DEPTH} deep, which is the limit")
        limit = min(filter(None, (call.parallelism, template.parallelism)), default=0)
        call = replace(call, stack=(*call.stack, (call.definitions.name, template.name)), parallelism=limit)
        inputs = substituted(template.inputs.given(), self._globals) | arguments
        scope = self._globals | {f"inputs.parameters.{name}": value for name, value in inputs.items()}
        if template.steps is not None:
            for steps in template.steps:
                together = steps if isinstance(steps, list) else [steps]
                after = self._join(call, [self._expand_step(call, step, scope, after) for step in together]) or after
            return after
        if template.dag is not None:
            return self._expand_dag(call, template.dag.tasks, template.dag.target, scope, after)
        if raw.keys() & {"suspend", "http", "plugin"}:
            return after
        shape = _NO_POD
        if not self._count_only:
            shape = step_shape(call.definitions, path, self._raw, self._spec, raw, template, scope)
        collected = self._spec.pod_gc.get("strategy") in ("OnPodCompletion", "OnPodSuccess")
        group = Submission(call.name, shape, self._subject, after=after, ttl=0.0 if collected else None)
        # Two workflows may have the same name. The ID keeps them apart until `workload` gives them unique names.
        group.workflow = f"{self._workflow.name}/{id(self._workflow)}"
        self._groups.append(group)
        return [group]

    def _expand_dag(self, call: _Call, tasks: list[Step], target: str, scope: Json, after: Frontier) -> Frontier:
        by_name = {task.name: task for task in tasks}
        needs = {task.name: self._dependencies(task) for task in tasks}
        for name in (*target.split(), *(name for names in needs.values() for name in names)):
            if name not in by_name and "{{" not in name:
                raise self._error(f"no task is named {name!r}; {suggest(name, by_name)}")
        try:
            order = [name for name in graphlib.TopologicalSorter(needs).static_order() if name in by_name]
        except graphlib.CycleError as cycle:
            raise self._error(f"these tasks wait for each other: {' -> '.join(cycle.args[1])}") from None
        wanted = {name for name in substituted(target, scope).split() if name in by_name} or set(by_name)
        for name in reversed(order):
            wanted.update(needs[name] if name in wanted else ())
        ends: dict[str, Frontier] = {}
        for name in filter(wanted.__contains__, order):
            before = _distinct(ends.get(need, []) for need in needs[name]) or after
            ends[name] = self._expand_step(call, by_name[name], scope, before)
        awaited = {need for name in ends for need in needs[name]}
        last = [frontier for name, frontier in ends.items() if name not in awaited]
        if 0 < call.parallelism < len(ends):
            self._notes.unmodelled("parallelism over different steps", self._subject, "it applies only within a loop")
        return _distinct(last) or after

    def _dependencies(self, task: Step) -> list[str]:
        named = _TASK.findall(task.depends)
        if re.search(r"[|!]", task.depends) or any(end not in ("", "Succeeded") for _, end in named):
            self._notes.unmodelled("a condition in `depends`", self._subject, "the task waits for all that it names")
        return list(dict.fromkeys([*task.dependencies, *(name for name, _ in named)]))

    def _expand_step(self, call: _Call, step: Step, scope: Json, after: Frontier) -> Frontier:
        if step.when:
            self._notes.unmodelled("`when`", self._subject, "the step always runs")
        if step.hooks or step.on_exit:
            self._notes.unmodelled("hooks", self._subject)
        definitions = self._resolve(step.template_ref) if step.template_ref else call.definitions
        name = step.template_ref.template if step.template_ref else step.template
        call = replace(call, definitions=definitions, name=f"{call.name}-{step.name}")
        first, ends = len(self._groups), []
        items = self._items(step, scope)
        for index, item in enumerate([None] if items is None else items):
            fields = {f"item.{key}": value for key, value in item.items()} if isinstance(item, dict) else {}
            inner = scope | fields | {"item": item}
            raw = self._template(definitions, substituted(name, inner)) if step.inline is None else step.inline
            iteration = call if items is None else replace(call, name=f"{call.name}-{index}")
            arguments = substituted(step.arguments.given(), inner)
            ends.append(self._expand_template(iteration, raw, arguments, after))
        made = self._groups[first:]
        alike = all(each.after is after and not each.count and each.shape == made[0].shape for each in made)
        if items and len(made) == len(items) and alike:
            del self._groups[first + 1 :]
            made[0].name, made[0].count = call.name, len(made)
            made[0].parallelism = call.parallelism if 0 < call.parallelism < len(made) else None
            return [made[0]]
        return self._join(call, ends) or after

    def _join(self, call: _Call, frontiers: list[Frontier]) -> Frontier:
        if call.parallelism and len(frontiers) > 1:
            self._notes.unmodelled("parallelism over different steps", self._subject, "it applies only within a loop")
        return _distinct(frontiers)

    def _items(self, step: Step, scope: Json) -> list[Any] | None:
        """What a step loops over, or None if it does not loop."""
        try:
            if step.with_sequence:
                count, start, end = (substituted(text, scope) for text in step.with_sequence.model_dump().values())
                size = int(count) if count else abs(int(end) - int(start)) + 1
                self._count(0, 0, coming=size)
                down = not count and int(end) < int(start)
                return [str(int(start) + (-index if down else index)) for index in range(size)]
            if step.with_param is not None:
                listed = substituted(step.with_param, scope)
                if isinstance(listed := json.loads(listed) if isinstance(listed, str) else listed, list):
                    return listed
                raise ValueError
        except (ValueError, RecursionError):
            self._notes.unmodelled("a loop over another step's output", self._subject, "the step runs once")
        return None if step.with_items is None else list(substituted(step.with_items, scope))

    def _template(self, definitions: Manifest, name: str) -> Json:
        if id(definitions) not in self._templates:
            listed = definitions.read(WorkflowSpec, "spec").templates
            self._templates[id(definitions)] = {str(raw.get("name")): raw for raw in listed}
            self._paths |= {id(raw): ["spec", "templates", index] for index, raw in enumerate(listed)}
        if name not in (known := self._templates[id(definitions)]):
            raise definitions.error(
                ["spec", "templates"], f"no template is named {name[:80]!r}; {suggest(name[:80], known)}"
            )
        return known[name]

    def _resolve(self, reference: Reference) -> Manifest:
        kind = "ClusterWorkflowTemplate" if reference.cluster_scope else "WorkflowTemplate"
        for namespace in (self._workflow.namespace, "default"):
            if manifest := self._library.get((kind, namespace, reference.name)):
                return manifest
        raise self._error(f"it refers to the {kind} {reference.name}; add that file to --workload")

    def _report(self, raw: Json) -> None:
        for key in _UNMODELLED:
            if raw.get(key) not in (None, False, "false"):
                self._notes.unmodelled(f"Argo's {key}", self._subject)

    def _count(self, steps: int, waits: int, coming: int = 0) -> None:
        self._steps += steps
        self._waits += waits
        if self._steps + coming > MAX_STEPS or self._waits > MAX_WAITS:
            raise self._error(
                f"it unrolls to more than {MAX_STEPS:,} steps or {MAX_WAITS:,} dependencies, which is the limit; "
                "shorten its loops"
            )

    def _error(self, problem: str) -> InputError:
        return self._workflow.error([], problem)


def _distinct(frontiers: Iterable[Frontier]) -> Frontier:
    return list(dict.fromkeys(group for frontier in frontiers for group in frontier))
