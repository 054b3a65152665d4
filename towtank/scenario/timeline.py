"""Turns one event of a scenario into actions, each with its time and its one cluster."""

from collections.abc import Iterator

from towtank.clusters.fleet import actions
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.kube.objects import Patch
from towtank.manifests.fields import FieldError, dig, within
from towtank.manifests.kinds import converters, read_all
from towtank.scenario.cluster import Contents
from towtank.scenario.events import Event, ObjectPatch, ObjectReference
from towtank.scenario.layout import Layout

# How long a restarted component is away, unless the event says.
DEFAULT_DOWNTIME = 2.0
API_SERVER = "api-server"

Timed = tuple[float, Action]


def event_actions(event: Event, layout: Layout, label: str) -> list[Timed]:
    """`label` names the fault that the event may start. A FieldError's path is counted from the event."""
    key = Event.key(event.action)
    if (pod := event.remove_gate.pod if event.remove_gate else event.delete_pod) is not None:
        cluster, namespace = layout.home_of(pod, [key])
        if event.cluster not in (None, cluster):
            raise FieldError(["cluster"], f"{pod} is submitted to {cluster}; remove this, or use `delete` with `of`")
        patch = Patch(drop_gates=(event.remove_gate.gate,)) if event.remove_gate else None
        return [(event.at, actions.Change(cluster, "Pod", namespace, pod, patch))]
    if event.cluster is not None:
        clusters = layout.clusters_of(event.cluster, ["cluster"])
    elif event.add_target or event.remove_target:
        clusters = layout.sources[:1]
    else:
        raise FieldError(["cluster"], f"is missing; say in which cluster or group {key} happens")

    timed: list[Timed] = []
    for cluster in clusters:
        for start, end in _actions(event, layout, cluster, label):
            timed.append((event.at, start))
            length = DEFAULT_DOWNTIME if event.restart and event.length is None else event.length
            if end is not None and length is not None:
                timed.append((event.at + length, end))
    return timed


def _actions(event: Event, layout: Layout, cluster: str, label: str) -> Iterator[tuple[Action, Action | None]]:
    """Each action, with the one that ends it."""
    downtime = DEFAULT_DOWNTIME if event.length is None else event.length
    if (contents := event.contents) is not None:
        yield _create(event, contents, layout, cluster), None
    elif event.remove_nodes is not None:
        for name in event.remove_nodes:
            yield actions.Change(cluster, "Node", "", name), None
    elif (reference := event.patch or event.delete) is not None:
        yield _change(reference, layout, cluster, event.action), None
    elif event.api_server or event.restart == API_SERVER:
        yield actions.SetServer(cluster, event.api_server or "down"), actions.SetServer(cluster, "up")
    elif event.fail_binds:
        fault = actions.Fault(label, "error", ("bind",), calls=event.fail_binds, message="injected bind failure")
        yield actions.StartFault(cluster, fault), None
    elif written := event.fault:
        scope = (tuple(written.verbs), tuple(written.resources), tuple(written.components))
        fault = actions.Fault(
            label, written.effect, *scope, written.delay, written.share, written.calls or 0, written.message
        )
        yield actions.StartFault(cluster, fault), actions.EndFault(cluster, label)
    elif watches := event.break_watches:
        yield actions.BreakWatches(cluster, tuple(watches.resources), tuple(watches.components)), None
    elif event.partition:
        if (source := layout.source(event.partition, ["partition"])) == cluster:
            raise FieldError(["partition"], "a cluster cannot be cut off from itself; put the target in `cluster`")
        yield actions.SetPartition(cluster, source, True), actions.SetPartition(cluster, source, False)
    elif event.restart is not None:
        yield actions.Restart(cluster, event.restart, downtime), None
    elif event.extender_rejects is not None:
        yield actions.SetExtender(cluster, tuple(event.extender_rejects)), None
    elif event.add_target:
        links = layout.links_to(layout.source(cluster, ["cluster"]), event.add_target, ["addTarget"])
        layout.known_links += links
        yield actions.SetTarget(cluster, tuple(links), True, downtime), None
    elif event.remove_target:
        leaving = layout.clusters_of(event.remove_target, ["removeTarget"])
        links = [
            link for link in dict.fromkeys(layout.known_links) if link.source == cluster and link.target in leaving
        ]
        if not links:
            raise FieldError(["removeTarget"], f"{event.remove_target} is not a target of {cluster}")
        yield actions.SetTarget(cluster, tuple(links), False, downtime), None
        for node in filter(None, map(layout.system.virtual_node, links)):
            # A virtual node is left behind, for the operator to delete.
            yield actions.Change(cluster, "Node", "", node), None


def _create(event: Event, contents: Contents, layout: Layout, cluster: str) -> actions.Create:
    key, first = Event.key(event.action), layout.clusters[cluster][0].manifests
    if contents.holds("Pod") or any(group.autoscale or group.running for group in contents.nodes):
        raise FieldError([key], "`autoscale`, `running` and Pod manifests go only with a cluster's first nodes")
    with within(key):
        things = tuple(thing for _, thing in contents.objects(first))
    for thing in things:
        converter = converters().get(kind := type(thing).__name__)
        if converter and converter.only_name:
            raise FieldError([key], f"a {kind} is read when its program starts; put it in the cluster's `manifests`")
        if converter and converter.is_copied:
            before = [each for _, each in read_all([each for each in first if each["kind"] == kind], beside=None)]
            if any(each.name == thing.name and each != thing for each in before):
                raise FieldError([key], f"a change to the {kind} {thing.name} is not modelled; give it a new name")
    return actions.Create(cluster, things, replaces=event.apply is not None)


def _change(reference: ObjectReference, layout: Layout, cluster: str, key: str) -> actions.Change:
    namespace = reference.namespace or "default" if KINDS[reference.kind].namespaced else ""
    if reference.of:
        namespace = layout.home_of(reference.of, [key, "of"])[1]
    patch = reference.build() if isinstance(reference, ObjectPatch) else None
    if isinstance(reference, ObjectPatch) and reference.quota:
        written = (each for each in layout.clusters[cluster][0].manifests if each["kind"] == reference.kind)
        if any(dig(each, "metadata", "name") == reference.name for each in written):
            raise FieldError([key, "quota"], f"{reference.name} is written as a manifest; change it with `apply`")
    return actions.Change(cluster, reference.kind, namespace, reference.of or reference.name, patch, bool(reference.of))
