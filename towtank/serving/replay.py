"""Adds the writes of Kubernetes clients to a served run's scenario, or marks it as one that cannot be replayed.

Each write is said in a scenario's terms, built back into the model's objects and compared with what the client wrote.
So a write that a scenario cannot express raises UnrepeatableError, and is never replayed as something else.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from towtank.clusters.kube import objects
from towtank.clusters.kube.controllers.gangs import Gang
from towtank.clusters.kube.objects import STANDS_FOR, Job, Node, Object, Pod, PodTemplate, PriorityClass
from towtank.clusters.systems.reach import ONLY_CLUSTERS
from towtank.errors import InputError
from towtank.kubeapi.pods import PODS
from towtank.kubeapi.resource import served_systems
from towtank.kubeapi.submissions import GROUP, UNLOGGED, ClientWrite, submitted_template
from towtank.manifests.fields import Json, present
from towtank.manifests.kinds import converters, show
from towtank.manifests.placement import show_taints
from towtank.manifests.pods import show_spec
from towtank.manifests.values import quantities
from towtank.scenario.cluster import Contents
from towtank.scenario.events import Event, ObjectPatch
from towtank.scenario.extending import SECTIONS
from towtank.scenario.fleet import Plan, needs_of, plan
from towtank.scenario.model import Scenario
from towtank.scenario.workload import Pods, queue_of
from towtank.serving.commands import Identity, identity, rounded

_MOST_REASONS = 20
T = TypeVar("T", bound=Object)


def with_writes(
    scenario: Scenario, served: Plan, writes: Sequence[ClientWrite], created: Mapping[Identity, float]
) -> Scenario:
    """`served` is the plan that ran, and `created` says when its events and the gRPC service created objects."""
    workload, reasons = list(scenario.workload), []
    events: list[tuple[ClientWrite, Event]] = []
    created = dict(created)
    for write in writes:
        try:
            if write.before is None and isinstance(write.after, Pod | Job):
                workload.append(as_entry(write, write.after, served))
            else:
                events += [(write, event) for event in as_events(write, served)]
        except ValueError as error:
            reasons.append(f"{_told(write)}, and {error}")
        if write.before is None and write.after is not None:
            key = identity(write.cluster, write.after)
            created[key] = min(write.at, created.get(key, write.at))
    whole = scenario.model_copy(update={"workload": workload, "events": [*scenario.events, *(e for _, e in events)]})
    try:
        early = _first_objects(plan(whole.model_copy(update={name: [] for name in SECTIONS}))) - _first_objects(served)
    except InputError as error:
        early = set()
        reasons.append(f"what clients wrote makes no valid scenario: {error}")
    # A scenario's source has from the start what its pods refer to, so that must not be created a second time.
    reasons += _needed_too_soon(writes, early, created)
    kept = list(scenario.events)
    for write, event in events:
        if event.create is not None and write.after is not None and identity(write.cluster, write.after) in early:
            early.remove(identity(write.cluster, write.after))
        else:
            kept.append(event)
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"{len(reasons) - _MOST_REASONS:,} more writes cannot be repeated"]
    return whole.model_copy(update={"events": kept, "incomplete": reasons})


def _first_objects(planned: Plan) -> set[Identity]:
    return {identity(cluster.name, thing) for cluster in planned.fleet.clusters for thing in cluster.objects}


def _needed_too_soon(
    writes: Sequence[ClientWrite], early: set[Identity], created: Mapping[Identity, float]
) -> list[str]:
    """Why the objects that only a replay would start with would change what happens."""
    reasons = [
        f"{cluster} never had the {kind} {key}, which a replay would supply"
        for cluster, kind, key in sorted(early - created.keys())
    ]
    for write in writes:
        if write.before is None and isinstance(thing := write.after, Pod | Job):
            template = submitted_template(thing, in_source=True)
            needs = [*needs_of(template), PriorityClass(name=template.spec.priority_class)]
            needed = [identity(write.cluster, each) for each in needs]
            reasons += [
                f"{_told(write)} before its {key[1]} {key[2]} existed, which a replay would supply from the start"
                for key in needed
                if key in early and created.get(key, 0.0) > write.at
            ]
    return reasons


def _told(write: ClientWrite) -> str:
    thing = write.before or write.after
    assert thing is not None
    did = "created" if write.before is None else "deleted" if write.after is None else "changed"
    return f"at {write.at:.1f} s a client {did} the {type(thing).__name__} {thing.name} in {write.cluster}"


class UnrepeatableError(ValueError):
    """Its message says what a scenario cannot express."""


def as_entry(write: ClientWrite, thing: Pod | Job, plan: Plan) -> Pods:
    """The workload's entry for a new pod or Job. Raises ValueError."""
    cluster = plan.fleet.by_name[write.cluster]
    template = submitted_template(thing, in_source=cluster.is_source)
    if thing.finalizers:
        raise UnrepeatableError("a scenario cannot submit it with finalizers")
    systems = served_systems().values()
    # A workload's entry has keys of its own for these.
    as_keys = [key for system in systems for key in system.job_annotations if key in thing.annotations]
    annotations = {key: value for key, value in template.annotations.items() if key not in as_keys}
    fields = {
        "name": thing.name,
        "at": rounded(write.at),
        "namespace": template.namespace,
        "runFor": template.spec.run_for,
        "spec": _spec(thing.template.named("") if isinstance(thing, Job) else thing),
        "mix": [{"name": GROUP}],
        **present(labels=template.labels, annotations=annotations, startsIn=template.spec.starts_in),
    }
    if isinstance(thing, Job):
        [pods] = thing.pod_sets
        fields |= {"kind": "Job", "gang": pods.count, "completions": pods.completions}
        fields |= {"ttlAfterFinished": thing.ttl, "activeDeadline": thing.active_deadline}
        fields |= _marks_of(thing, as_keys)
    # Work that goes through the source's system can be replayed under another system, so that form comes first.
    differing = ""
    for place in ("source", "cluster") if cluster.is_source and not template.node else ("cluster",):
        work = thing
        own: Json = {place: cluster.name}
        for system in systems:
            work, keys = system.as_submitted(work, cluster, direct=place == "cluster")
            own |= keys
        if isinstance(work, Job) and work.suspend:
            own["suspend"] = True
        if isinstance(work, Job) and work.managed_by:
            raise UnrepeatableError("a scenario cannot set a Job's managedBy")
        entry = Pods.checked(fields | own)
        built = plan.systems.submission(entry, cluster.name, entry.template(elect=place == "source"))
        found = _first_difference(_essence(template, work, plan), _essence(*built, plan))
        if not found:
            return entry
        differing = differing or found
    raise UnrepeatableError(f"a scenario cannot submit it with the same {differing}")


def as_events(write: ClientWrite, plan: Plan) -> list[Event]:
    """The events for any write but the creation of a pod or a Job. Raises ValueError."""
    when = {"at": rounded(write.at), "cluster": write.cluster}
    return [Event.checked(when | action) for action in _actions(write, plan)]


def _marks_of(job: Job, as_keys: Sequence[str]) -> Json:
    """The Job's own labels and annotations, apart from the model's and those for which an entry has keys."""
    labels = {key: value for key, value in job.labels.items() if not queue_of({key: value})}
    annotations = {
        key: value
        for key, value in job.annotations.items()
        if key not in (*UNLOGGED, *as_keys) and not key.startswith("towtank/")
    }
    return present(jobLabels=labels, jobAnnotations=annotations)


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
    is_job, systems = isinstance(owner, Job | Gang), served_systems().values()
    annotations = {
        key: value
        for key, value in template.annotations.items()
        if not any(system.is_inert(key, value, plan.scenario.system, in_job=is_job) for system in systems)
    }
    essence = {"schedulerName": template.spec.scheduler_name, "spec": template.spec}
    essence |= {"labels on its pods": template.labels, "annotations on its pods": annotations}
    if owner is not None and is_job:
        essence["queue"] = queue_of(owner.labels)
        read = (key for system in systems for key in system.job_annotations)
        essence["annotations"] = _only(owner.annotations, ONLY_CLUSTERS, *read)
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
        [(_, before)] = Contents.checked(contents).objects()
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
    patched = _modelled(ObjectPatch.checked(reference | changes).build().apply(before))
    for field in after.__struct_fields__:
        if getattr(patched, field) != getattr(after, field):
            raise UnrepeatableError(f"no event of a scenario changes its {field.replace('_', ' ')} in that way")
    if changes:
        yield {"patch": reference | changes}


def _reference(thing: Object, plan: Plan) -> Json:
    kind, parent = type(thing).__name__, thing.annotations.get(STANDS_FOR)
    # The name of what a system makes for a pod is drawn anew in each run.
    if parent is not None and isinstance(getattr(thing, "spec", None), objects.PodSpec):
        with suppress(ValueError):
            plan.layout.home_of(parent, [])
            return {"kind": kind, "of": parent}
    return {"kind": kind, "name": thing.name} | present(namespace=thing.namespace)


def _contents(thing: Object) -> Json:
    converter = converters()[type(thing).__name__]
    if not converter.is_setup:
        raise UnrepeatableError("a scenario cannot create this kind")
    manifest = show(_modelled(thing))
    if not isinstance(thing, Node):
        manifest.pop("status", None)
    return {"manifests": [manifest]}


def _modelled(thing: T) -> T:
    """The object without what makes no difference to the model."""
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
            taints=show_taints(taint for taint in after.taints if taint.key in keys),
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
