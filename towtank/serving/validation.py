"""Checks a client's pods and events by the rules of scenario files, and turns them into commands.

Whatever passes here can be written to the result folder's scenario, and read back.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from google.protobuf import json_format
from google.protobuf.message import Message
from grpc import StatusCode
from msgspec.structs import replace

from towtank.actors.generated import service_pb2 as pb
from towtank.clusters.fleet import actions
from towtank.clusters.fleet.kinds import AnyObject
from towtank.clusters.kube.controllers.gangs import Gang
from towtank.clusters.kube.objects import Node, PodTemplate, PriorityClass
from towtank.kubeapi.resource import served_systems
from towtank.manifests.fields import FieldError, dotted, unmodelled_warnings
from towtank.manifests.names import object_name
from towtank.scenario.events import Event
from towtank.scenario.fleet import Plan, needs_of
from towtank.scenario.values import MAX_PODS
from towtank.scenario.workload import MixEntry, Pods
from towtank.serving.commands import EventCommand, PodCommand, identity
from towtank.terminal import console, printer

DEFAULT_GROUP = "submitted"


class CallError(Exception):
    """A call fails with this code, and nothing has changed."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def no_such_pod(name: str) -> CallError:
    return CallError(StatusCode.NOT_FOUND, f"no pod named {name!r} was submitted")


class _PodSpec(NamedTuple):
    """Everything about a submitted pod except its name, validated once for all pods that are alike."""

    entry: Pods
    cluster: str
    template: PodTemplate
    gang: Gang | None
    queue: str
    needs: list[AnyObject]
    warnings: list[str]


class RequestValidator:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._layout, self._clusters = plan, plan.layout, plan.fleet.by_name
        held = [(cluster.name, thing) for cluster in plan.fleet.clusters for thing in cluster.objects]
        self._present = {identity(cluster, thing) for cluster, thing in held}
        self._classes = {thing.name: thing for _, thing in held if isinstance(thing, PriorityClass)}
        # The classes that events create. As in a scenario, the source is not given these.
        self._later_classes = _classes_created(plan.fleet.timeline)
        self._groups = {group.name for group in plan.fleet.workload}
        self._replaced = {each.name for group in plan.fleet.workload if group.replaces for each in group.arrivals}
        self._events = len(plan.scenario.events)
        # A load has many pods but few distinct specs. Pods with the same spec share one template, which saves memory.
        self._spec_of = lru_cache(maxsize=256)(self._read_spec)

    def pod(self, pod: pb.Pod, at: float = 0.0, *, room: bool) -> tuple[PodCommand, list[str]]:
        """Returns the command and its warnings. If `room` is false, even a valid pod is rejected."""
        if not 0 <= at < math.inf:
            raise CallError(StatusCode.INVALID_ARGUMENT, f"at: should be zero or more seconds, not {at}")
        name = pod.name
        with _invalid("pod", "name"):
            if not name:
                raise ValueError("is missing; add it")
            object_name(name)
        nameless = pb.Pod()
        nameless.CopyFrom(pod)
        nameless.name = ""
        spec = self._spec_of(nameless.SerializeToString(deterministic=True))
        original, _, ordinal = name.rpartition(".")
        taken = (self._layout.pods, self._layout.gangs, self._groups)
        if any(name in names for names in taken) or (ordinal.isdigit() and original in self._replaced):
            raise CallError(StatusCode.ALREADY_EXISTS, f"pod.name: {name} is taken in this run; choose another")
        if len(self._layout.pods) >= MAX_PODS:
            raise CallError(StatusCode.RESOURCE_EXHAUSTED, f"a run takes at most {MAX_PODS:,} pods; start another")
        if not room:
            problem = (
                "the number of waiting pods has reached --max-waiting; try again when some are scheduled or deleted"
            )
            raise CallError(StatusCode.RESOURCE_EXHAUSTED, problem)

        self._layout.pods[name] = (spec.cluster, spec.template.namespace)
        submit = actions.Submit(spec.cluster, name, spec.template, pod.group or DEFAULT_GROUP, spec.gang, spec.queue)
        needs: list[actions.Action] = []
        if missing := tuple(thing for thing in spec.needs if identity(spec.cluster, thing) not in self._present):
            self._present.update(identity(spec.cluster, thing) for thing in missing)
            needs.append(actions.Create(spec.cluster, missing, for_pods=True))
        return PodCommand(name, spec.entry, needs, submit, round(at, 6)), spec.warnings

    def event(self, message: pb.Event) -> EventCommand:
        with _invalid("event"):
            context: dict[str, Any] = {}
            event = Event.checked(_as_data(message), context)
            for pod in (event.delete_pod, message.remove_gate.pod, message.patch.of, message.delete.of):
                # The scenario's own check would suggest a similar name, which is slow among thousands of pods.
                if pod and pod not in self._layout.pods and pod.rpartition(".")[0] not in self._replaced:
                    raise no_such_pod(pod)
            links = list(self._layout.known_links)
            try:
                timed = self._plan.actions(event, f"events[{self._events}]")
                for _, action in timed:
                    self._check_component_runs(action)
            except (FieldError, CallError):
                self._layout.known_links = links
                raise
        # The reply to an event has no field for these.
        for warning in unmodelled_warnings(context):
            printer(console(stderr=True))(f"towtank: warning: {warning}")
        self._events += 1
        self._later_classes |= _classes_created(timed)
        return EventCommand(event, timed)

    def _read_spec(self, encoded: bytes) -> _PodSpec:
        pod = pb.Pod.FromString(encoded)
        with _invalid("pod", "group"):
            group = object_name(pod.group or DEFAULT_GROUP)
        context: dict[str, Any] = {}
        with _invalid("pod"):
            fields = {key: value for key, value in _as_data(pod).items() if key != "group"}
            # A scenario sets a pod's group through the name of its entry in `mix`.
            entry = Pods.checked({**fields, "name": group, "mix": [MixEntry(name=group)]}, context)
            template = entry.template(elect=entry.cluster is None)
            cluster = self._layout.cluster_for(entry)
            needs = [] if entry.cluster else self._needs(template)
            queue = entry.queue_of(template)
            template, gang = self._plan.systems.submission(entry, cluster, template, late=True)
            notes = self._plan.systems.warnings()
        return _PodSpec(entry, cluster, template, gang, queue, needs, [*unmodelled_warnings(context), *notes])

    def _needs(self, template: PodTemplate) -> list[AnyObject]:
        name = template.spec.priority_class
        if name in self._classes:
            return [*needs_of(template), replace(self._classes[name], global_default=False)]
        if name and name not in self._later_classes and not name.startswith("system-"):
            problem = f"no cluster of the scenario has the class {name!r}; add it to a cluster's priorityClasses"
            raise FieldError(["spec", "priorityClassName"], problem)
        return needs_of(template)

    def _check_component_runs(self, action: actions.Action) -> None:
        """Reject an action that needs a component which is not running. Components are only started with the fleet."""
        if isinstance(action, actions.SetTarget):
            for link in action.links:
                if not self._clusters[link.target].is_target:
                    problem = f"{link.target} was not started as a target; name it as one in the scenario"
                    raise CallError(StatusCode.FAILED_PRECONDITION, problem)
        elif isinstance(action, actions.Create):
            spot = any(isinstance(thing, Node) and thing.mean_lifetime for thing in action.objects)
            if spot and not self._clusters[action.cluster].spot:
                problem = f"{action.cluster} was started without spot nodes; give it some in the scenario"
                raise CallError(StatusCode.FAILED_PRECONDITION, problem)
            for thing in action.objects:
                for system in served_systems().values():
                    if problem := system.refusal(thing, self._clusters[action.cluster]):
                        raise CallError(StatusCode.FAILED_PRECONDITION, problem)


def _classes_created(timed: Iterable[tuple[float, actions.Action]]) -> set[str]:
    things = (thing for _, action in timed if isinstance(action, actions.Create) for thing in action.objects)
    return {thing.name for thing in things if isinstance(thing, PriorityClass)}


def _as_data(message: Message) -> dict[str, Any]:
    try:
        return json_format.MessageToDict(message)
    except json_format.Error as error:
        raise ValueError(str(error)) from None


@contextmanager
def _invalid(*path: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        field = dotted([*path, *getattr(error, "path", ())])
        raise CallError(StatusCode.INVALID_ARGUMENT, f"{field}: {error}") from None
