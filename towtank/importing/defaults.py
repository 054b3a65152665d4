"""What a cluster adds to a pod's requests: the defaults of LimitRanges, and the overhead of a RuntimeClass."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from towtank.importing.manifest import Manifest, Notes
from towtank.importing.shapes import PodShape, Submission
from towtank.manifests.fields import Json, Section, present
from towtank.manifests.pods import CONTAINERS
from towtank.manifests.values import Quantities, amounts


class _Limit(Section):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}

    # The API server fills in both sorts of default when it stores a LimitRange.
    @property
    def limits(self) -> dict[str, str]:
        return self.max | self.default

    @property
    def requests(self) -> dict[str, str]:
        return self.min | self.limits | self.default_request


class _LimitRange(Section):
    limits: list[_Limit] = []


class _Overhead(Section):
    pod_fixed: Quantities = {}


class _RuntimeClass(Section):
    overhead: _Overhead = _Overhead()
    scheduling: Json = {}


@dataclass
class Defaults:
    # By namespace, and then by the name of the LimitRange.
    ranges: dict[str, dict[str, list[_Limit]]] = field(default_factory=dict)
    runtime_classes: dict[str, _RuntimeClass] = field(default_factory=dict)

    def read(self, manifest: Manifest) -> None:
        if manifest.kind == "RuntimeClass":
            self.runtime_classes[manifest.name] = manifest.read(_RuntimeClass)
        else:
            self.ranges.setdefault(manifest.namespace, {})[manifest.name] = manifest.read(_LimitRange, "spec").limits

    def update(self, other: "Defaults") -> None:
        self.runtime_classes |= other.runtime_classes
        for namespace, ranges in other.ranges.items():
            self.ranges.setdefault(namespace, {}).update(ranges)

    def applied(self, shape: PodShape, entry: Submission, notes: Notes) -> PodShape:
        """What the pod asks for in this cluster. A queue would refuse some pods, and so does the import."""
        subject, is_queued = entry.subject, entry.is_queued
        if (runtime := self.runtime_classes.get(shape.runtime_class)) is not None:
            left = tuple(name for name in shape.unmodelled if name != "runtimeClassName" or runtime.scheduling)
            shape = replace(shape, spec=present(overhead=runtime.overhead.pod_fixed) | shape.spec, unmodelled=left)
        elif shape.runtime_class and is_queued and "overhead" not in shape.spec:
            what = f"the overhead of the RuntimeClass {shape.runtime_class}, which no file has"
            notes.refusals.add("runtime-class", what, subject)
        if not (limits := [limit for each in self.ranges.get(shape.namespace, {}).values() for limit in each]):
            return shape
        # A queue sees the template of a job, but a pod only after the API server has filled it in.
        is_template = is_queued and entry.is_whole and entry.kind == "Job" and entry.framework != "pod"
        shape = _with_defaults(shape, [each for each in limits if each.type == "Container"], is_template=is_template)
        if breach := next(_breaches(shape, limits), ""):
            if is_queued:
                notes.refusals.add("limit-range", f"a job that is never admitted, as {breach}", subject)
            else:
                notes.unmodelled("the refusal of a pod by a LimitRange", subject, "the pod is accepted")
        return shape


def _with_defaults(shape: PodShape, limits: list[_Limit], *, is_template: bool) -> PodShape:
    """In a pod, a limit stands in for a missing request before any default does. In a template, defaults go first."""
    spec = dict(shape.spec)
    for key in filter(spec.__contains__, CONTAINERS):
        spec[key] = list(spec[key])
        for index, container in enumerate(spec[key]):
            written = container.get("resources", {})
            own, bounds = written.get("requests", {}), written.get("limits", {})
            requests = {
                name: text
                for name, text in own.items()
                if not (is_template and (key, index, name) in shape.from_limits)
            }
            for limit in limits:
                requests, bounds = limit.requests | requests, limit.limits | bounds
            spec[key][index] = container | {"resources": {"requests": own | requests, "limits": bounds}}
    return replace(shape, spec=spec)


def _breaches(shape: PodShape, limits: list[_Limit]) -> Iterator[str]:
    whole = shape.resources()
    written = (container["resources"] for key in CONTAINERS for container in shape.spec.get(key, ()))
    containers = [(amounts(each["requests"]), amounts(each["limits"])) for each in written]
    for requests, bounds in containers:
        yield from (f"its {name} is above its limit" for name in bounds if requests.get(name, 0) > bounds[name])
    checked = {"Container": containers, "Pod": [(dict(whole.requests), dict[str, int]())]}
    for limit in limits:
        for requests, bounds in checked.get(limit.type, []):
            for name, most in amounts(limit.max).items():
                if max(requests.get(name, 0), bounds.get(name, 0)) > most:
                    yield f"its {name} is above a LimitRange's max"
            for name, least in amounts(limit.min).items():
                if requests.get(name, 0) < least:
                    yield f"its {name} is below a LimitRange's min"
