"""Says one write of a Kubernetes client in a scenario's terms.

Each result is built back into the model's objects and compared with what the client wrote. So a write that a scenario
cannot express raises UnrepeatableError, and is never replayed as something else.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from towtank.clusters.kube import objects
from towtank.clusters.kube.controllers.gangs import Gang
from towtank.clusters.kube.objects import STANDS_FOR, Job, Node, Object, Pod, PodTemplate
from towtank.clusters.systems.admiralty import keys as admiralty
from towtank.clusters.systems.central.keys import GANG_SIZE
from towtank.clusters.systems.kueue.keys import MULTIKUEUE, QUEUE_NAME, WORKLOAD_PRIORITY
from towtank.clusters.systems.reach import ONLY_CLUSTERS
from towtank.kubeapi.pods import PODS, show_spec
from towtank.kubeapi.resource import present, quantities
from towtank.kubeapi.status import Json
from towtank.kubeapi.submissions import GROUP, UNLOGGED, submitted_template
from towtank.kubeapi.transcript import ClientWrite
from towtank.scenario.cluster import Contents
from towtank.scenario.events import Event, ObjectPatch
from towtank.scenario.fleet import Plan
from towtank.scenario.workload import Pods

T = TypeVar("T", bound=Object)


class UnrepeatableError(ValueError):
    """Its message says what a scenario cannot express."""


def as_entry(write: ClientWrite, thing: Pod | Job, plan: Plan) -> Pods:
    """The workload's entry for a new pod or Job. Raises ValueError."""
    cluster = plan.fleet.by_name[write.cluster]
    template = submitted_template(thing, in_source=cluster.is_source)
    has_kueue = cluster.has("kueue") or cluster.has("multikueue")
    if thing.finalizers:
        raise UnrepeatableError("a scenario cannot submit it with finalizers")
    fields = {
        "name": thing.name,
        "at": rounded(write.at),
        "namespace": template.namespace,
        "runFor": template.spec.run_for,
        "spec": _spec(thing.template.named("") if isinstance(thing, Job) else thing),
        "mix": [{"name": GROUP}],
        **present(labels=template.labels, annotations=template.annotations),
    }
    if isinstance(thing, Job):
        queue = thing.labels.get(QUEUE_NAME)
        # Kueue sets these two fields itself on a Job that names a queue.
        if thing.suspend and not (queue and has_kueue):
            raise UnrepeatableError("a scenario cannot submit a suspended Job")
        if thing.managed_by and not (queue and thing.managed_by == MULTIKUEUE and cluster.has("multikueue")):
            raise UnrepeatableError("a scenario cannot set a Job's managedBy")
        fields |= {"kind": "Job", "gang": thing.size, "queue": queue, "ttlAfterFinished": thing.ttl}
    if (priority := thing.annotations.get(WORKLOAD_PRIORITY)) is not None:
        annotations = {key: value for key, value in template.annotations.items() if key != WORKLOAD_PRIORITY}
        fields |= {"workloadPriority": int(priority), "annotations": annotations}
    # Work that goes through the source's system can be replayed under another system, so that form comes first.
    differing = ""
    for place in ("source", "cluster") if cluster.is_source and not template.node else ("cluster",):
        if place == "cluster" and isinstance(thing, Job) and not has_kueue:
            # Nothing read the Job's label, and with `queue` a replay would start Kueue there.
            fields["queue"], thing = None, replace(thing, labels={})
        entry = Pods.model_validate(fields | {place: cluster.name})
        built = plan.systems.submission(entry, cluster.name, entry.template(elect=place == "source"))
        found = _first_difference(_essence(template, thing, plan), _essence(*built, plan))
        if not found:
            return entry
        differing = differing or found
    raise UnrepeatableError(f"a scenario cannot submit it with the same {differing}")


def as_events(write: ClientWrite, plan: Plan) -> list[Event]:
    """For any write but the creation of a pod or a Job. Raises ValueError."""
    when = {"at": rounded(write.at), "cluster": write.cluster}
    return [Event.model_validate(when | action) for action in _actions(write, plan)]


def rounded(at: float) -> float:
    return round(max(0.0, at), 6)


def _spec(pod: Pod) -> Json:
    """Of the containers, only what the scheduler reads is kept, since the rest may hold secrets."""
    written = PODS.manifest(pod)["spec"]
    spec = {key: value for key, value in show_spec(pod.spec).items() if key != "schedulerName"}
    for key in written.keys() & {"containers", "initContainers"}:
        spec[key] = [_only(each, "resources", "ports", "restartPolicy") for each in written[key]]
    return spec | _only(written, "overhead", "hostNetwork") | present(nodeName=pod.node)


def _only(data: Mapping[str, Any], *keys: str) -> Json:
    return {key: data[key] for key in keys if data.get(key)}


def _essence(template: PodTemplate, owner: Object | Gang | None, plan: Plan) -> Json:
    """What the model acts on in a submission, under the names that a client knows."""
    # Each pod of a Job gets the Job's priority in a scenario, where Kueue reads only the Job's.
    is_job = isinstance(owner, Job | Gang)
    annotations = {
        key: value
        for key, value in template.annotations.items()
        if (plan.scenario.system == "admiralty" or not key.startswith(admiralty.PREFIX))
        and (key, value) != (GANG_SIZE, "1")
        and not (is_job and key == WORKLOAD_PRIORITY)
    }
    essence = {"schedulerName": template.spec.scheduler_name, "spec": template.spec}
    essence |= {"labels on its pods": template.labels, "annotations on its pods": annotations}
    if owner is not None and is_job:
        essence["queue"] = owner.labels.get(QUEUE_NAME)
        essence["annotations"] = _only(owner.annotations, WORKLOAD_PRIORITY, ONLY_CLUSTERS)
    return essence


def _first_difference(wanted: Json, built: Json) -> str:
    return next((name for name in wanted if wanted[name] != built.get(name)), "")


def _actions(write: ClientWrite, plan: Plan) -> Iterator[Json]:
    before, after = write.before, write.after
    if write.verb == "bind":
        raise UnrepeatableError("a scenario cannot bind a pod")
    if before is None:
        assert after is not None
        contents = _contents(after)
        yield {"create": contents}
        [(_, before)] = Contents.model_validate(contents).objects()
    is_submitted = isinstance(before, Pod) and plan.layout.pods.get(before.name) == (write.cluster, before.namespace)
    if after is None:
        yield {"deletePod": before.name} if is_submitted else {"delete": _reference(before, plan)}
        return
    if isinstance(before, Pod) and isinstance(after, Pod) and is_submitted:
        for gate in before.spec.gates:
            if gate not in after.spec.gates:
                yield {"removeGate": {"pod": before.name, "gate": gate}}
        before = replace(before, spec=replace(before.spec, gates=after.spec.gates))
    reference, before, after = _reference(before, plan), _modelled(before), _modelled(after)
    changes = _changes(before, after)
    patched = _modelled(ObjectPatch.model_validate(reference | changes).build().apply(before))
    for field in after.__struct_fields__:
        if getattr(patched, field) != getattr(after, field):
            raise UnrepeatableError(f"no event of a scenario changes its {field.replace('_', ' ')} in that way")
    if changes:
        yield {"patch": reference | changes}


def _reference(thing: Object, plan: Plan) -> Json:
    kind, parent = type(thing).__name__, thing.annotations.get(STANDS_FOR)
    # The name of a delegate or a chaperon is drawn anew in each run.
    if parent is not None and kind in ("Pod", "PodChaperon"):
        with suppress(ValueError):
            plan.layout.home_of(parent, [])
            return {"kind": kind, "of": parent}
    return {"kind": kind, "name": thing.name} | present(namespace=thing.namespace)


def _contents(thing: Object) -> Json:
    match thing:
        case objects.Namespace():
            return {"namespaces": [thing.name]}
        case objects.ServiceAccount():
            return {"serviceAccounts": [f"{thing.namespace}/{thing.name}"]}
        case objects.PersistentVolumeClaim():
            return {"volumeClaims": [f"{thing.namespace}/{thing.name}"]}
        case objects.ResourceQuota():
            return {"quotas": [{"name": thing.name, "namespace": thing.namespace, "hard": quantities(thing.hard)}]}
        case objects.PriorityClass():
            rest = present(globalDefault=thing.global_default, preemptionPolicy=thing.never_preempts and "Never")
            return {"priorityClasses": [{"name": thing.name, "value": thing.value, **rest}]}
        case Node():
            rest = present(labels=thing.labels, taints=_taints(thing.taints), unschedulable=thing.unschedulable)
            return {
                "nodes": [{"name": thing.name, "allocatable": {"pods": "0"} | quantities(thing.allocatable), **rest}]
            }
    raise UnrepeatableError("a scenario cannot create this kind")


def _modelled(thing: T) -> T:
    """Without what makes no difference to the model."""
    changes: Json = {
        "annotations": {key: value for key, value in thing.annotations.items() if key not in UNLOGGED},
        "finalizers": tuple(sorted(thing.finalizers)),
    }
    if isinstance(thing, Node):
        changes["allocatable"] = {name: amount for name, amount in thing.allocatable.items() if amount}
        changes["taints"] = tuple(sorted(thing.taints, key=repr))
    return replace(thing, **changes)


def _changes(before: Object, after: Object) -> Json:
    changes = present(
        labels=_new_in(after.labels, before.labels),
        removeLabels=[key for key in before.labels if key not in after.labels],
        annotations=_new_in(after.annotations, before.annotations),
        removeAnnotations=[key for key in before.annotations if key not in after.annotations],
        finalizers=[name for name in after.finalizers if name not in before.finalizers],
        removeFinalizers=[name for name in before.finalizers if name not in after.finalizers],
    )
    if isinstance(before, Node) and isinstance(after, Node):
        # A patch replaces all the taints that have a key.
        keys = sorted({taint.key for taint in set(before.taints) ^ set(after.taints)})
        changes |= present(
            taints=_taints(tuple(taint for taint in after.taints if taint.key in keys)),
            removeTaints=[key for key in keys if all(taint.key != key for taint in after.taints)],
            allocatable=quantities(
                _new_in({**dict.fromkeys(before.allocatable, 0), **after.allocatable}, before.allocatable)
            ),
        )
        if before.unschedulable != after.unschedulable:
            changes["unschedulable"] = after.unschedulable
    elif isinstance(before, objects.ResourceQuota) and isinstance(after, objects.ResourceQuota):
        changes |= present(hard=quantities(_new_in(after.hard, before.hard)))
    return changes


def _new_in(after: Mapping[str, Any], before: Mapping[str, Any]) -> Json:
    return {key: value for key, value in after.items() if before.get(key) != value}


def _taints(taints: tuple[objects.Taint, ...]) -> list[Json]:
    return [present(key=taint.key, value=taint.value, effect=taint.effect) for taint in taints]
