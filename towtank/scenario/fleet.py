"""Makes the model's fleet from a scenario, and finds the mistakes that only show across sections."""

import graphlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as with_fields

from msgspec.structs import replace

from towtank.clusters.fleet import actions
from towtank.clusters.fleet.assembly import component_names
from towtank.clusters.fleet.extensions.building import CONTROLLERS
from towtank.clusters.fleet.kinds import AnyObject
from towtank.clusters.fleet.spec import ClusterSpec, FleetSpec
from towtank.clusters.fleet.switches import expand
from towtank.clusters.kube.controllers.workload import ArrivalGroup
from towtank.clusters.kube.objects import Node, PersistentVolumeClaim, PodTemplate, PriorityClass, ServiceAccount
from towtank.errors import InputError, suggest
from towtank.files.documents import FieldPath
from towtank.manifests.core import namespace_object
from towtank.manifests.fields import FieldError, within
from towtank.scenario.events import Event
from towtank.scenario.extension_plan import build_extensions
from towtank.scenario.layout import Layout
from towtank.scenario.limits import FleetSize
from towtank.scenario.model import Scenario
from towtank.scenario.scaling import written_out
from towtank.scenario.systems import FleetSystems
from towtank.scenario.timeline import API_SERVER, Timed, event_actions
from towtank.scenario.tuning import build_settings
from towtank.scenario.values import MAX_PODS
from towtank.scenario.workload import Pods

# Clients that a fault may name, besides the components that can be restarted.
_OTHER_CLIENTS = ("garbage-collector", "operator", "workload", "ledger", "job-controller")


@dataclass(frozen=True)
class Plan:
    """A scenario, checked and ready to run."""

    scenario: Scenario
    fleet: FleetSpec
    layout: Layout
    size: FleetSize
    systems: FleetSystems
    # The entry behind each group of the fleet's workload. With a `load`, these are not the scenario's own.
    workload: Sequence[Pods]
    # The scenario's own, and those that only show once its code is loaded.
    warnings: tuple[str, ...] = ()

    @property
    def targets(self) -> int:
        return sum(cluster.is_target for cluster in self.fleet.clusters)

    @property
    def fleet_in_use(self) -> FleetSpec:
        """The fleet for a run that takes no commands. It lacks the scenario's system if nothing could reach that.

        Most users of Kueue have no Admiralty, whose heartbeats would be most of the work in a quiet month.
        """
        fleet, system = self.fleet, self.scenario.system
        reached = {each.cluster for each in (*fleet.workload, *(action for _, action in fleet.timeline))}
        is_wanted = (
            self.scenario.sources
            or not fleet.workload
            or not reached.isdisjoint(self.layout.sources)
            or any(event.restart in self.systems.chosen.own_names for event in self.scenario.events)
            # A user's controller may submit pods anywhere.
            or any(each.component == CONTROLLERS for each in fleet.extensions)
        )
        if is_wanted:
            return fleet
        without = (replace(each, systems=tuple(filter(system.__ne__, each.systems))) for each in fleet.clusters)
        return replace(fleet, clusters=tuple(without))

    def actions(self, event: Event, label: str) -> list[Timed]:
        """The actions of an event that comes while the fleet runs. Raises FieldError."""
        self.size.add_event(event)
        timed = event_actions(event, self.layout, label)
        _check_components(event, timed, self.fleet)
        return timed


def plan(scenario: Scenario) -> Plan:
    """Raises InputError."""
    try:
        return _plan(scenario) if scenario.load == 1 else _plan_under_load(scenario)
    except FieldError as problem:
        raise scenario.located(problem) from None


def needs_of(template: PodTemplate) -> list[AnyObject]:
    """What a source must have before it accepts such a pod. A source is taken to have all of it."""
    namespace, spec = template.namespace, template.spec
    needs: list[AnyObject] = [namespace_object(namespace)]
    if spec.service_account != "default":
        needs.append(ServiceAccount(name=spec.service_account, namespace=namespace))
    return needs + [PersistentVolumeClaim(name=claim, namespace=namespace) for claim in spec.volume_claims]


def _plan_under_load(scenario: Scenario) -> Plan:
    # A mistake is reported where it was written, and also if the load leaves its entry out.
    _plan(scenario)
    scaled = written_out(scenario)
    try:
        return with_fields(_plan(scaled), scenario=scenario)
    except FieldError as problem:
        raise InputError(f"at a load of {scenario.load:g}: {problem}") from None


def _plan(scenario: Scenario) -> Plan:
    if not scenario.targets and not scenario.sources:
        raise FieldError(["targets"], "is missing; list at least one cluster")
    size = FleetSize(scenario)
    layout = Layout(scenario)
    workload = _workload(scenario, layout)
    by_event: dict[int, list[Timed]] = {}
    for index, event in sorted(enumerate(scenario.events), key=lambda entry: entry[1].at):
        with within("events", index):
            by_event[index] = event_actions(event, layout, f"events[{index}]")
    later: dict[str, list[AnyObject]] = {}
    for _, action in (timed for each in by_event.values() for timed in each):
        if isinstance(action, actions.Create):
            later.setdefault(action.cluster, []).extend(action.objects)
    clusters = _clusters(scenario, layout, workload, later)
    entries = {name: entry for name, (entry, _) in layout.clusters.items()}
    systems = FleetSystems(scenario.system, clusters, entries=entries, links=layout.known_links, later=later)
    submitted = []
    for index, group in enumerate(workload):
        with within("workload", index):
            submitted.append(systems.group(scenario.workload[index], group))
    by_event = {
        index: timed
        for index, timed in by_event.items()
        if not systems.skips(scenario.events[index], f"events[{index}]")
    }
    timeline = sorted((timed for each in by_event.values() for timed in each), key=lambda timed: timed[0])
    extensions, modules, warnings = build_extensions(scenario, layout)
    systems.check_switches(scenario.with_)
    systems.check_extensions(extensions)
    fleet = FleetSpec(
        seed=scenario.seed,
        clusters=systems.installed(),
        links=layout.links,
        workload=tuple(submitted),
        timeline=tuple(timeline),
        settings=build_settings(scenario.settings),
        switches=frozenset(expand(scenario.with_)),
        extensions=extensions,
        modules=modules,
    )
    for index, timed in by_event.items():
        with within("events", index):
            _check_components(scenario.events[index], timed, fleet, systems.lacks)
    said = (*scenario.warnings, *warnings, *systems.warnings())
    return Plan(scenario, fleet, layout, size, systems, scenario.workload, said)


def _workload(scenario: Scenario, layout: Layout) -> tuple[ArrivalGroup, ...]:
    groups: dict[str, ArrivalGroup] = {}
    for index, entry in enumerate(scenario.workload):
        with within("workload", index):
            cluster = layout.cluster_for(entry)
            if entry.name in groups:
                raise FieldError(["name"], f"another group is named {entry.name}; choose another name")
            groups[entry.name] = group = entry.build(cluster, scenario.seed)
            for arrival in group.arrivals:
                pods = entry.pod_names(arrival.name)
                if taken := [name for name in (arrival.name, *pods) if name in layout.pods or name in layout.gangs]:
                    raise FieldError(["name"], f"another group has a pod named {taken[0]}; choose another name")
                layout.pods |= dict.fromkeys(pods, (cluster, arrival.template.namespace))
                if pods != [arrival.name]:
                    layout.gangs.add(arrival.name)
            # Random arrivals may come out above the number that was expected.
            if len(layout.pods) > MAX_PODS:
                raise FieldError(["count"], f"a scenario may have at most {MAX_PODS:,} pods; lower it")
    entries = {entry.name: entry for entry in scenario.workload}
    for index, entry in enumerate(scenario.workload):
        for name in entry.after:
            path: FieldPath = ["workload", index, "after"]
            if name not in groups:
                raise FieldError(path, f"no group is named {name!r}; {suggest(name, groups)}")
            if groups[name].cluster != groups[entry.name].cluster:
                raise FieldError(path, f"{name} is submitted to another cluster, where this group cannot see it")
            if not entries[name].finishes():
                raise FieldError(path, f"{name} never finishes; give it a runFor")
    try:
        graphlib.TopologicalSorter({name: group.after for name, group in groups.items()}).prepare()
    except graphlib.CycleError as cycle:
        path = ["workload", list(groups).index(cycle.args[1][0]), "after"]
        raise FieldError(path, f"these wait for each other: {' -> '.join(cycle.args[1])}") from None
    return tuple(groups.values())


def _clusters(
    scenario: Scenario, layout: Layout, workload: Iterable[ArrivalGroup], later: Mapping[str, list[AnyObject]]
) -> Iterator[ClusterSpec]:
    """The clusters, as yet without their systems. `later` has the objects that events create."""
    contents = {name: _contents(layout, name) for name in (names[0] for names in layout.groups.values())}
    classes = {
        thing.name: thing for held in contents.values() for thing in held.values() if isinstance(thing, PriorityClass)
    }
    created = {thing.name for things in later.values() for thing in things if isinstance(thing, PriorityClass)}
    needs: dict[str, list[AnyObject]] = {}
    for index, group in enumerate(workload):
        if scenario.workload[index].cluster is not None:
            continue
        for template in {id(each): each for arrival in group.arrivals for each in arrival.templates}.values():
            needed = needs.setdefault(group.cluster, [])
            needed += needs_of(template)
            if (name := template.spec.priority_class) in classes:
                needed.append(replace(classes[name], global_default=False))
            elif name and name not in created and not name.startswith("system-"):
                path: FieldPath = ["workload", index, "spec", "priorityClassName"]
                raise FieldError(path, f"no cluster has the class {name!r}; add it to a cluster's priorityClasses")
    with_spot = {
        name for name, things in later.items() for thing in things if isinstance(thing, Node) and thing.mean_lifetime
    }
    targeted = {link.target for link in layout.known_links}
    for names in layout.groups.values():
        entry = layout.clusters[names[0]][0]
        node_groups = tuple(filter(None, (nodes.node_group() for nodes in entry.nodes)))
        settings = build_settings(own) if (own := entry.settings_over(scenario.settings)) else None
        first_nodes = (thing for thing in contents[names[0]].values() if isinstance(thing, Node))
        spot = any(nodes.mean_lifetime for nodes in entry.nodes) or any(node.mean_lifetime for node in first_nodes)
        for name in names:
            held = {_identity(thing): thing for thing in needs.get(name, ())} | contents[names[0]]
            yield ClusterSpec(
                name,
                tuple(held.values()),
                is_source=name in layout.sources,
                is_target=name in targeted or name not in layout.sources,
                node_groups=node_groups,
                ledger=entry.ledger,
                spot=spot or name in with_spot,
                settings=settings,
            )


def _identity(thing: AnyObject) -> tuple[str, str]:
    return type(thing).__name__, thing.key


def _contents(layout: Layout, cluster: str) -> dict[tuple[str, str], AnyObject]:
    entry, path = layout.clusters[cluster]
    held: dict[tuple[str, str], AnyObject] = {}
    with within(*path):
        described = list(entry.objects())
    for place, thing in described:
        if _identity(thing) in held:
            raise FieldError(
                [*path, *place], f"there is already a {type(thing).__name__} named {thing.name}; rename one"
            )
        held[_identity(thing)] = thing
    namespaces = map(
        namespace_object, dict.fromkeys(["default", *(each.namespace for each in held.values() if each.namespace)])
    )
    return {_identity(namespace): namespace for namespace in namespaces} | held


def _check_components(
    event: Event, timed: list[Timed], fleet: FleetSpec, excused: Callable[[str], bool] = lambda name: False
) -> None:
    if event.restart not in (None, API_SERVER):
        clusters = {action.cluster for _, action in timed}
        for cluster in (fleet.by_name[name] for name in sorted(clusters)):
            known = [API_SERVER, *(name for name in component_names(fleet, cluster) if name != "workload")]
            if event.restart not in known:
                raise FieldError(
                    ["restart"], f"{cluster.name} has no {event.restart!r}; {suggest(event.restart, known)}"
                )
    if (watches := event.fault or event.break_watches) and watches.components:
        known = sorted({*_OTHER_CLIENTS, *(name for each in fleet.clusters for name in component_names(fleet, each))})
        for name in watches.components:
            if name not in known and not excused(name):
                raise FieldError(
                    [Event.key(event.action), "components"], f"no component is named {name!r}; {suggest(name, known)}"
                )
