"""What a fleet held and what was done to it in a run, as manifests and timed kubectl commands."""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple

import yaml
from msgspec.structs import replace

from towtank.clusters.fleet import actions, log
from towtank.clusters.fleet.spec import ClusterSpec, FleetSpec
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import (
    Labels,
    Namespace,
    Node,
    Object,
    Patch,
    Pod,
    PodTemplate,
    ResourceQuota,
    ValidatingWebhook,
    plural,
)
from towtank.manifests import core
from towtank.manifests.fields import Json, present
from towtank.manifests.kinds import converters, to_apply
from towtank.manifests.pods import class_for
from towtank.manifests.values import quantities
from towtank.running.run import Run

# KWOK keeps a node with this annotation ready, and starts the pods on it.
_KWOK = {"kwok.x-k8s.io/node": "fake"}
# Pods that run from the start need all the rest, and were there before any quota.
_ORDER: dict[type[Object], int] = {Namespace: -1, Pod: 1, ResourceQuota: 2}
_SERVER = {
    "hung": "Make the API server hang, for example with SIGSTOP",
    "down": "Stop the API server",
    "up": "Let the API server run again",
}


class SystemExport:
    """What a system gives to an export. The module `exporting` of its package exports a subclass as `PART`."""

    # The release that the model follows, as the page names it.
    release: ClassVar[str]
    # Sentences for the page that say what the reader must install first.
    installation: ClassVar[str]
    # The label with which it marks the objects that it makes for a pod. Its value is the UID of that pod.
    parent_label: ClassVar[str]

    def link_manifests(self, links: Sequence[Link]) -> list[Json]:
        """The objects that give a source these links."""
        return []

    def namespace_labels(self, cluster: ClusterSpec, templates: Sequence[PodTemplate]) -> Labels:
        """The labels that a namespace needs in this cluster, if the fleet is sent these pods in that namespace."""
        return {}

    def deployment(self, component: str) -> tuple[str, str] | None:
        """The namespace and the label selector of a component's Deployment, if it is one of this system's."""
        return None


class CaseStep(NamedTuple):
    at: float
    cluster: str
    # A shell command, or with `by_hand` a sentence that says what kubectl cannot do.
    text: str
    by_hand: bool = False


class CaseSteps:
    def __init__(self, fleet: FleetSpec, run: Run, system: SystemExport) -> None:
        self._fleet, self._run, self._system = fleet, run, system
        # The manifests that the steps apply, by their path in the folder.
        self.files: dict[str, str] = {}
        self.set_up = [step for cluster in fleet.clusters for step in self._set_up(cluster)]
        self.timed = sorted((step for record in run.records for step in self._of(record)), key=lambda step: step.at)

    def _set_up(self, cluster: ClusterSpec) -> Iterator[CaseStep]:
        templates = [arrival.template for group in self._fleet.workload for arrival in group.arrivals]
        # A pod may be passed on to any cluster, and needs its PriorityClass there too.
        things: list[Object] = list(filter(None, (class_for(each.spec) for each in templates)))
        for thing in sorted(cluster.objects, key=lambda thing: _ORDER.get(type(thing), 0)):
            if isinstance(thing, Namespace):
                own = [each for each in templates if each.namespace == thing.name]
                thing = replace(thing, labels={**thing.labels, **self._system.namespace_labels(cluster, own)})
            elif not _can_apply(type(thing).__name__):
                yield CaseStep(0.0, cluster.name, f"There is {_described(thing)}", by_hand=True)
            things.append(thing)
        links = self._system.link_manifests([link for link in self._fleet.links if link.source == cluster.name])
        path = f"clusters/{cluster.name}.yaml"
        self.files[path] = _as_text([*_manifests(things), *links])
        yield _kubectl(0.0, cluster.name, "apply", "-f", path)

    def _of(self, record: log.Record) -> Iterator[CaseStep]:
        at, cluster = round(record.at, 1), record.cluster
        match record:
            case log.Submitted():
                yield from self._apply(at, cluster, [record.template.named(record.pod)])
            case log.NodeWritten(by="autoscaler" | "spot-reclaimer", gone=True):
                yield _kubectl(at, cluster, "delete", "node", record.node.name)
            case log.NodeWritten(by="autoscaler", verb="create"):
                yield from self._apply(at, cluster, [record.node])
            case log.Acted(action=actions.Create(objects=objects)):
                yield from self._apply(at, cluster, objects)
            case log.Acted(action=actions.Change() as change):
                yield from self._change(at, change)
            case log.Acted(action=actions.SetTarget(links=links, present=present)):
                path = self._write("targets", self._system.link_manifests(links))
                yield _kubectl(at, cluster, "apply" if present else "delete", "-f", path)
            case log.Acted(action=actions.Restart() as restart) if found := self._system.deployment(restart.component):
                scale = ("-n", found[0], "scale", "deployment", "-l", found[1])
                yield _kubectl(at, cluster, *scale, "--replicas=0")
                yield _kubectl(round(at + restart.downtime, 1), cluster, *scale, "--replicas=1")
            case log.Acted(action=action):
                yield CaseStep(at, cluster, _in_words(action), by_hand=True)

    def _apply(self, at: float, cluster: str, objects: Sequence[Object]) -> Iterator[CaseStep]:
        if manifests := _manifests(objects):
            yield _kubectl(at, cluster, "apply", "-f", self._write(objects[0].name, manifests))
        for thing in objects:
            if not _can_apply(type(thing).__name__):
                yield CaseStep(at, cluster, f"Create {_described(thing)}", by_hand=True)

    def _write(self, name: str, manifests: Iterable[Json]) -> str:
        path = f"steps/{len(self.files) - len(self._fleet.clusters) + 1:03}-{name[:60]}.yaml"
        self.files[path] = _as_text(manifests)
        return path

    def _change(self, at: float, change: actions.Change) -> Iterator[CaseStep]:
        if not _can_apply(change.kind):
            text = f"{'Change' if change.patch else 'Delete'} the {change.kind} {change.name}"
            yield CaseStep(at, change.cluster, text, by_hand=True)
            return
        which = shlex.join([*(["-n", change.namespace] if change.namespace else []), plural(change.kind)])
        name = shlex.quote(change.name)
        if change.by_parent:
            # What a system makes for a pod has a generated name, and is found by the UID of that pod.
            source = self._run.pods[change.name].source if change.name in self._run.pods else change.cluster
            uid = f"kubectl --context {source} -n {change.namespace} get pod {name} -o 'jsonpath={{.metadata.uid}}'"
            find = f"kubectl --context {change.cluster} get {which} -l {self._system.parent_label}=$({uid})"
            name = f"$({find} -o 'jsonpath={{.items[0].metadata.name}}')"
        for verb, *rest in _edits(change.kind, change.patch) if change.patch else [("delete", "--wait=false")]:
            yield CaseStep(
                at, change.cluster, f"kubectl --context {change.cluster} {verb} {which} {name} {shlex.join(rest)}"
            )


def _as_text(manifests: Iterable[Json]) -> str:
    return str(yaml.safe_dump_all(manifests, sort_keys=False, allow_unicode=True))


def _can_apply(kind: str) -> bool:
    return kind in converters()


def _manifests(things: Iterable[Object]) -> list[Json]:
    """Each object comes after what it needs, which is there only once. towtank's own annotations are left out."""
    found = {}
    for thing in things:
        for manifest in to_apply(thing):
            metadata = manifest["metadata"]
            own = {key: text for key, text in metadata.pop("annotations", {}).items() if not key.startswith("towtank/")}
            metadata |= present(annotations=own | _KWOK if isinstance(thing, Node) else own)
            found[manifest["kind"], metadata.get("namespace"), metadata["name"]] = manifest
    return list(found.values())


def _kubectl(at: float, cluster: str, *words: str) -> CaseStep:
    return CaseStep(at, cluster, shlex.join(["kubectl", "--context", cluster, *words]))


def _edits(kind: str, patch: Patch) -> Iterator[tuple[str, ...]]:
    """Each as kubectl's verb, and the words that follow the object's name."""
    metadata = present(
        labels={**patch.labels, **dict.fromkeys(patch.drop_labels)},
        annotations={**patch.annotations, **dict.fromkeys(patch.drop_annotations)},
        finalizers=list(patch.finalizers),
        **{"$deleteFromPrimitiveList/finalizers": list(patch.drop_finalizers)},
    )
    spec = present(
        schedulingGates=[{"name": gate, "$patch": "delete"} for gate in patch.drop_gates],
        hard=quantities(patch.quota),
    ) | ({} if patch.unschedulable is None else {"unschedulable": patch.unschedulable})
    if body := present(metadata=metadata, spec=spec):
        # Only the built-in kinds take a strategic merge patch.
        style = "strategic" if converters()[kind] in core.CONVERTERS else "merge"
        yield "patch", f"--type={style}", "-p", json.dumps(body)
    if room := quantities(patch.allocatable):
        yield "patch", "--subresource=status", "-p", json.dumps({"status": {"capacity": room, "allocatable": room}})
    taints = [f"{each.key}={each.value}:{each.effect}" for each in patch.taints]
    if words := [*taints, *(f"{key}-" for key in patch.drop_taints)]:
        yield "taint", "--overwrite", "--", *words


def _described(thing: Object) -> str:
    if isinstance(thing, ValidatingWebhook):
        pods = f"pods with the labels {json.dumps(dict(thing.match_labels))}" if thing.match_labels else "any pod"
        return f"a validating webhook {thing.name} that refuses to {' or '.join(thing.operations)} {pods}"
    return f"the {type(thing).__name__} {thing.name}, as scenario.yaml describes it"


def _in_words(action: actions.Action) -> str:
    match action:
        case actions.SetServer(state=state):
            return _SERVER[state]
        case actions.SetPartition(source=source, cut=cut):
            return f"{'Drop all' if cut else 'Stop dropping'} packets between {source} and this cluster's API server"
        case actions.StartFault(fault=fault):
            what = "watch events" if fault.effect == "slow-watch" else f"{'/'.join(fault.verbs) or 'all'} calls"
            details = [
                f"about {', '.join(map(plural, fault.kinds))}" if fault.kinds else "",
                f"for {', '.join(fault.components)}" if fault.components else "",
                f"by {fault.delay:g} s" if fault.delay else "",
                f"({fault.share:.0%} of them)" if fault.share < 1 else "",
                f"(the next {fault.calls})" if fault.calls else "",
            ]
            verb = {"error": "Fail", "lost-reply": "Lose the replies to", "hang": "Hang"}.get(fault.effect, "Delay")
            return (
                " ".join(filter(None, [verb, what, *details])) + f", with a proxy before the API server ({fault.name})"
            )
        case actions.EndFault(name=name):
            return f"End the fault {name}"
        case actions.BreakWatches(kinds=kinds, components=components):
            whose = f" of {', '.join(components)}" if components else ""
            return f"Break the watches{whose} on {', '.join(map(plural, kinds)) or 'every kind'}"
        case actions.Restart(component=component, downtime=downtime):
            return f"Stop the {component}, and start it again {downtime:g} s later"
        case actions.SetExtender(rejects=rejects):
            return f"Have a scheduler extender reject {', '.join(rejects) or 'no node'}"
    raise AssertionError(action)
