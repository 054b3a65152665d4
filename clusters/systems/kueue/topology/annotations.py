"""The annotations with which a pod template asks for a topology, and the marks that a started job's pods get."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from towtank.clusters.kube.objects import Labels, Pod, PodTemplate
from towtank.clusters.systems.kueue.keys import PREFIX
from towtank.clusters.systems.kueue.objects.topology import SliceConstraint, TopologyRequest
from towtank.clusters.systems.kueue.objects.workload import Workload

# Users set these on a pod template.
REQUIRED = PREFIX + "podset-required-topology"
PREFERRED = PREFIX + "podset-preferred-topology"
UNCONSTRAINED = PREFIX + "podset-unconstrained-topology"
SLICE_LEVEL = PREFIX + "podset-slice-required-topology"
SLICE_SIZE = PREFIX + "podset-slice-size"
SLICE_LAYERS = PREFIX + "podset-slice-required-topology-constraints"
GROUP = PREFIX + "podset-group-name"

# Kueue sets this gate, annotation and label on the pods that have been given domains.
TOPOLOGY_GATE = PREFIX + "topology"
WORKLOAD = PREFIX + "workload"
POD_SET = PREFIX + "podset"

_TRUE, _FALSE = ("1", "t", "T", "true", "True", "TRUE"), ("0", "f", "F", "false", "False", "FALSE")
_MOST_LAYERS = 3
_DNS_PART = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LABEL_NAME = r"[A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = re.compile(rf"((?=[^/]{{1,253}}/){_DNS_PART}(\.{_DNS_PART})*/)?{_LABEL_NAME}")

P = TypeVar("P", Pod, PodTemplate)


class _Layer(Struct):
    topology: str = ""
    size: int = 0


def topology_request(annotations: Labels) -> TopologyRequest | None:
    """What a pod template asks for. Slices that `topology_error` would refuse are left out."""
    slices = () if any(_slice_errors(annotations)) else _slices(annotations)
    group = annotations.get(GROUP, "")
    if REQUIRED in annotations:
        return TopologyRequest(required=annotations[REQUIRED], slices=slices, group=group)
    if PREFERRED in annotations:
        return TopologyRequest(preferred=annotations[PREFERRED], slices=slices, group=group)
    if UNCONSTRAINED in annotations or slices:
        return TopologyRequest(unconstrained=annotations.get(UNCONSTRAINED) in _TRUE, slices=slices)
    return None


def annotations_of(request: TopologyRequest) -> dict[str, str]:
    """The annotations that make this request."""
    named = {REQUIRED: request.required, PREFERRED: request.preferred, GROUP: request.group}
    annotations = {key: value for key, value in named.items() if value}
    if request.unconstrained or not (request.required or request.preferred or request.slices):
        annotations[UNCONSTRAINED] = str(request.unconstrained).lower()
    if len(request.slices) == 1:
        annotations |= {SLICE_LEVEL: request.slices[0].level, SLICE_SIZE: str(request.slices[0].size)}
    elif request.slices:
        annotations[SLICE_LAYERS] = json.encode([_Layer(each.level, each.size) for each in request.slices]).decode()
    return annotations


def topology_error(templates: Sequence[tuple[str, Labels, int]]) -> str:
    """Why Kueue's webhook refuses a job, or "". Each of its pod sets is given as a name, annotations and a count."""
    groups: dict[str, list[tuple[Labels, int]]] = defaultdict(list)
    for name, annotations, count in templates:
        for error in _template_errors(annotations, count):
            return f"pod set {name}: {error}" if len(templates) > 1 else error
        if GROUP in annotations:
            groups[annotations[GROUP]].append((annotations, count))
    for group, members in groups.items():
        if len(members) != 2:
            return f"{GROUP} {group!r} must be on exactly 2 pod sets, and is on {len(members)}"
        (first, first_count), (second, second_count) = members
        if 1 not in (first_count, second_count):
            return f"one pod set with {GROUP} {group!r} must have 1 pod, and they have {first_count} and {second_count}"
        if any(first.get(key) != second.get(key) for key in (REQUIRED, PREFERRED)):
            return f"both pod sets with {GROUP} {group!r} must require, or both prefer, the same level"
    return ""


def uses_topology(pod: Pod) -> bool:
    """Such a pod's room is counted through its Workload. Kueue takes the annotation's word for it, even with none."""
    annotations = pod.annotations
    return any(key in annotations for key in (REQUIRED, PREFERRED, UNCONSTRAINED, SLICE_LEVEL, SLICE_LAYERS))


def with_topology(pod: P, workload: Workload, pod_set: str) -> P:
    """If the pod set has been given domains, its pods wait at a gate until the ungater has picked one for each."""
    assignments = workload.status.reservation.assignments if workload.status.reservation else ()
    if not any(each.name == pod_set and each.topology is not None for each in assignments):
        return pod
    annotations = {**pod.annotations, WORKLOAD: workload.name}
    if REQUIRED not in annotations and PREFERRED not in annotations:
        annotations.setdefault(UNCONSTRAINED, "true")
    spec = replace(pod.spec, gates=tuple(dict.fromkeys((*pod.spec.gates, TOPOLOGY_GATE))))
    return replace(pod, annotations=annotations, labels={**pod.labels, POD_SET: pod_set}, spec=spec)


def _slices(annotations: Labels) -> tuple[SliceConstraint, ...]:
    if SLICE_LAYERS in annotations:
        layers = json.decode(annotations[SLICE_LAYERS], type=list[_Layer])
        return tuple(SliceConstraint(layer.topology, layer.size) for layer in layers)
    if SLICE_LEVEL in annotations:
        return (SliceConstraint(annotations[SLICE_LEVEL], int(annotations[SLICE_SIZE])),)
    return ()


def _template_errors(annotations: Labels, count: int) -> Iterator[str]:
    """Each check relies on those before it, so only the first error may be taken."""
    if len(modes := [key for key in (REQUIRED, PREFERRED, UNCONSTRAINED) if key in annotations]) > 1:
        yield f"{modes[0]} and {modes[1]} cannot both be set"
    for key in (REQUIRED, PREFERRED):
        if key in annotations and not _LABEL_KEY.fullmatch(annotations[key]):
            yield f"{key} must be the key of a node label, not {annotations[key]!r}"
    if annotations.get(UNCONSTRAINED, "true") not in _TRUE + _FALSE:
        yield f"{UNCONSTRAINED} must be true or false, not {annotations[UNCONSTRAINED]!r}"
    yield from _slice_errors(annotations)
    if (slices := _slices(annotations)) and slices[0].size > count:
        yield f"a slice of {slices[0].size} pods is larger than the pod set, which has {count}"
    if GROUP in annotations:
        if re.fullmatch("[0-9]+", annotations[GROUP]):
            yield f"{GROUP} must not be a number"
        if slices:
            yield f"{GROUP} cannot be set together with slices"
        if REQUIRED not in annotations and PREFERRED not in annotations:
            yield f"{GROUP} needs {REQUIRED} or {PREFERRED}"


def _slice_errors(annotations: Labels) -> Iterator[str]:
    """Each check relies on those before it, so only the first error may be taken."""
    if SLICE_LAYERS in annotations and (SLICE_LEVEL in annotations or SLICE_SIZE in annotations):
        yield f"{SLICE_LAYERS} cannot be set together with {SLICE_LEVEL} or {SLICE_SIZE}"
    if (SLICE_LEVEL in annotations) != (SLICE_SIZE in annotations):
        yield f"{SLICE_LEVEL} and {SLICE_SIZE} must be set together"
    if not re.fullmatch("[-+]?[0-9]{1,9}", annotations.get(SLICE_SIZE, "1")):
        yield f"{SLICE_SIZE} must be a whole number, not {annotations[SLICE_SIZE]!r}"
    try:
        slices = _slices(annotations)
    except DecodeError as error:
        yield f"{SLICE_LAYERS} must be a JSON list of objects with a topology and a size: {error}"
        return
    if SLICE_LAYERS in annotations and not 1 <= len(slices) <= _MOST_LAYERS:
        yield f"{SLICE_LAYERS} must have 1 to {_MOST_LAYERS} entries, not {len(slices)}"
    for each in slices:
        if not _LABEL_KEY.fullmatch(each.level):
            yield f"a slice's level must be the key of a node label, not {each.level!r}"
        if each.size < 1:
            yield f"a slice's size must be at least 1, not {each.size}"
    if len({each.level for each in slices}) < len(slices):
        yield f"{SLICE_LAYERS} names a level twice"
    for outer, inner in pairwise(slices):
        if outer.size % inner.size:
            yield f"a slice of {outer.size} pods cannot be divided into slices of {inner.size}"
