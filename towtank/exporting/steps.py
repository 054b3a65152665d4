"""What was done to the fleet in a run, as timed kubectl commands."""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from towtank.clusters.fleet import actions, log
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.kube.objects import Object, Patch, ValidatingWebhook, plural
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.admiralty import keys
from towtank.exporting.manifests import as_text, manifest_of, target_manifest
from towtank.kubeapi.kinds import RESOURCES
from towtank.kubeapi.status import Json
from towtank.running.run import Run

# By component, the label `component` of its Deployment in Admiralty's chart.
_DEPLOYMENTS = {
    "admiralty-agent": "controller-manager",
    "proxy-scheduler": "proxy-scheduler",
    "candidate-scheduler": "candidate-scheduler",
}
_SERVER = {
    "hung": "Make the API server hang, for example with SIGSTOP",
    "down": "Stop the API server",
    "up": "Let the API server run again",
}


class Step(NamedTuple):
    at: float
    cluster: str
    # A shell command, or with `by_hand` a sentence that says what kubectl cannot do.
    text: str
    by_hand: bool = False


class Steps:
    def __init__(self, run: Run) -> None:
        self._run = run
        # The manifests that the steps apply, by their path in the folder.
        self.files: dict[str, str] = {}
        self.all = sorted((step for record in run.records for step in self._of(record)), key=lambda step: step.at)

    def _of(self, record: log.Record) -> Iterator[Step]:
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
                path = self._write("targets", map(target_manifest, links))
                yield _kubectl(at, cluster, "apply" if present else "delete", "-f", path)
            case log.Acted(action=actions.Restart(component=component, downtime=downtime)) if component in _DEPLOYMENTS:
                scale = ("-n", "admiralty", "scale", "deployment", "-l", f"component={_DEPLOYMENTS[component]}")
                yield _kubectl(at, cluster, *scale, "--replicas=0")
                yield _kubectl(round(at + downtime, 1), cluster, *scale, "--replicas=1")
            case log.Acted(action=action):
                yield Step(at, cluster, _in_words(action), by_hand=True)

    def _apply(self, at: float, cluster: str, objects: Sequence[Object]) -> Iterator[Step]:
        if manifests := list(filter(None, map(manifest_of, objects))):
            yield _kubectl(at, cluster, "apply", "-f", self._write(objects[0].name, manifests))
        for thing in objects:
            if manifest_of(thing) is None:
                yield Step(at, cluster, f"Create {described(thing)}", by_hand=True)

    def _write(self, name: str, manifests: Iterable[Json]) -> str:
        path = f"steps/{len(self.files) + 1:03}-{name[:60]}.yaml"
        self.files[path] = as_text(manifests)
        return path

    def _change(self, at: float, change: actions.Change) -> Iterator[Step]:
        if manifest_of(KINDS[change.kind](name="any")) is None:
            yield Step(
                at,
                change.cluster,
                f"{'Change' if change.patch else 'Delete'} the {change.kind} {change.name}",
                by_hand=True,
            )
            return
        which = shlex.join([*(["-n", change.namespace] if change.namespace else []), plural(change.kind)])
        name = shlex.quote(change.name)
        if change.by_parent:
            # A chaperon and its pod have a generated name, and are found by the UID of their proxy pod.
            source = self._run.pods[change.name].source if change.name in self._run.pods else change.cluster
            uid = f"kubectl --context {source} -n {change.namespace} get pod {name} -o 'jsonpath={{.metadata.uid}}'"
            find = f"kubectl --context {change.cluster} get {which} -l {keys.PARENT_UID}=$({uid})"
            name = f"$({find} -o 'jsonpath={{.items[0].metadata.name}}')"
        for verb, *rest in _edits(change.kind, change.patch) if change.patch else [("delete", "--wait=false")]:
            yield Step(
                at, change.cluster, f"kubectl --context {change.cluster} {verb} {which} {name} {shlex.join(rest)}"
            )


def _kubectl(at: float, cluster: str, *words: str) -> Step:
    return Step(at, cluster, shlex.join(["kubectl", "--context", cluster, *words]))


def _edits(kind: str, patch: Patch) -> Iterator[tuple[str, ...]]:
    """Each as kubectl's verb, and the words that follow the object's name."""
    metadata = _present(
        labels={**patch.labels, **dict.fromkeys(patch.drop_labels)},
        annotations={**patch.annotations, **dict.fromkeys(patch.drop_annotations)},
        finalizers=list(patch.finalizers),
        **{"$deleteFromPrimitiveList/finalizers": list(patch.drop_finalizers)},
    )
    spec = _present(
        schedulingGates=[{"name": gate, "$patch": "delete"} for gate in patch.drop_gates],
        hard={name: format_amount(name, amount) for name, amount in patch.quota.items()},
    ) | ({} if patch.unschedulable is None else {"unschedulable": patch.unschedulable})
    if body := _present(metadata=metadata, spec=spec):
        # Only the built-in kinds take a strategic merge patch.
        yield "patch", f"--type={'merge' if RESOURCES[kind].custom else 'strategic'}", "-p", json.dumps(body)
    if room := {name: format_amount(name, amount) for name, amount in patch.allocatable.items()}:
        yield "patch", "--subresource=status", "-p", json.dumps({"status": {"capacity": room, "allocatable": room}})
    taints = [f"{each.key}={each.value}:{each.effect}" for each in patch.taints]
    if words := [*taints, *(f"{key}-" for key in patch.drop_taints)]:
        yield "taint", "--overwrite", "--", *words


def _present(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value}


def described(thing: Object) -> str:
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
