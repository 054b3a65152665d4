"""Finds the teams that a change stops, and the lines of the change that stop them.

A system says which objects each team's work passes through, and whether they let any of it in. This needs no play, so
it also finds a team that has no job in the history.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from towtank.importing.history import Edit
from towtank.registry import parts
from towtank.scenario.fleet import Plan, plan
from towtank.scenario.model import Scenario


class Suspect(NamedTuple):
    """An object. With `fields`, only an edit of a field whose path has one of those words matters."""

    kind: str
    name: str
    namespace: str = ""
    fields: tuple[str, ...] = ()


class Closure(NamedTuple):
    why: str
    suspects: Sequence[Suspect]


@dataclass(frozen=True)
class Route:
    """One team's way into one cluster."""

    objects: list[Suspect] = field(default_factory=list)
    # Each of these is enough to keep all its work out.
    closures: list[Closure] = field(default_factory=list)


class SystemRoutes:
    # By kind, the fields that the API server lets nobody change.
    immutable: ClassVar[Mapping[str, tuple[str, ...]]] = {}

    def __init__(self, planned: Plan, cluster: str) -> None:
        self.planned, self.cluster = planned, cluster

    def teams(self) -> list[str]:
        """The teams that have a queue in the cluster."""
        raise NotImplementedError

    def route(self, team: str) -> Route:
        """The team need not have a queue."""
        raise NotImplementedError


class Place(NamedTuple):
    """A line of the change. What --delete names has no file."""

    file: str
    line: int
    what: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line} ({self.what})" if self.file else self.what


class Stop(NamedTuple):
    team: str
    why: str
    places: Sequence[Place]

    def __str__(self) -> str:
        return f"{self.team} is stopped: {self.why}{see(self.places)}"


def see(places: Sequence[Place], most: int = 4) -> str:
    more = f" and {len(places) - most:,} more" if places[most:] else ""
    return f"; see {', '.join(map(str, places[:most]))}{more}" if places else ""


class Routes:
    def __init__(self, before: Scenario, after: Scenario, edits: Sequence[Edit]) -> None:
        """Raises InputError."""
        self._edits = edits
        old, new = plan(before), plan(after)
        self._entrances = {group.cluster for group in old.fleet.workload}
        # By team and cluster, its route before and after the change.
        self._routes: dict[str, dict[str, tuple[Route, Route]]] = {}
        for part in parts("routes", SystemRoutes).values():
            for cluster in (each.name for each in old.fleet.clusters):
                was, now = part(old, cluster), part(new, cluster)
                for team in was.teams():
                    self._routes.setdefault(team, {})[cluster] = was.route(team), now.route(team)

    def stops(self) -> Iterator[Stop]:
        """A team is stopped if the cluster that takes its work shuts it out, or if all the others do."""
        for team, routes in sorted(self._routes.items()):
            was_open = {cluster: after for cluster, (before, after) in routes.items() if not before.closures}
            closed = [cluster for cluster, after in was_open.items() if after.closures]
            others = [cluster for cluster in was_open if cluster not in self._entrances]
            if set(others) - set(closed):
                closed = [cluster for cluster in closed if cluster in self._entrances]
            if closed:
                closures = [(cluster, closure) for cluster in closed for closure in was_open[cluster].closures]
                where = {cluster: f" in {cluster}" * (len(routes) > 1) for cluster in closed}
                why = ", and ".join(dict.fromkeys(closure.why + where[cluster] for cluster, closure in closures))
                places = self._places({cluster: _suspects(was_open[cluster].closures) for cluster in closed})
                yield Stop(team, why, places or self.places_on_route(team))

    def places_on_route(self, team: str) -> list[Place]:
        """The edits of all that the team's work passes through. If there are none, any other edit may be the cause."""
        routes = self._routes.get(team, {})
        found = self._places({cluster: [*old.objects, *new.objects] for cluster, (old, new) in routes.items()})
        return found or [place for edit in self._edits for place in _places_in(edit, ())]

    def _places(self, suspects: Mapping[str, Sequence[Suspect]]) -> list[Place]:
        places = (
            place
            for cluster, each in suspects.items()
            for suspect in each
            for edit in self._edits
            if (edit.kind, edit.namespace, edit.name) == (suspect.kind, suspect.namespace, suspect.name)
            and edit.cluster == cluster
            for place in _places_in(edit, suspect.fields)
        )
        return list(dict.fromkeys(places))


def immutable_fields(edits: Iterable[Edit]) -> Iterator[str]:
    """A sentence for each edit that `kubectl apply` could not make."""
    for edit in (edit for edit in edits if edit.action == "changed"):
        fixed = [path for part in parts("routes", SystemRoutes).values() for path in part.immutable.get(edit.kind, ())]
        for place in _places_in(edit, fixed)[:1] if fixed and edit.fields else ():
            yield (
                f"The API server will refuse {place}, since that field is immutable. "
                "The replay takes the object to be deleted and created again."
            )


def _suspects(closures: Iterable[Closure]) -> list[Suspect]:
    return [suspect for closure in closures for suspect in closure.suspects]


def name_of(edit: Edit) -> str:
    return f"{edit.kind} {edit.namespace}/{edit.name}" if edit.namespace else f"{edit.kind} {edit.name}".strip()


def _places_in(edit: Edit, words: Sequence[str]) -> list[Place]:
    paths = [path for path in edit.fields if any(word in path for word in words)]
    if edit.action == "deleted":
        return [Place(edit.file, edit.line, f"the deletion of the {name_of(edit)}")]
    if edit.action == "added" and not paths:
        return [Place(edit.file, edit.line, f"the new {name_of(edit)}")]
    if edit.action == "changed" and not edit.fields:
        return [Place(edit.file, edit.line, f"the {name_of(edit)}")]
    return [
        Place(edit.file, edit.fields[path], f"{path} of the {name_of(edit)}")
        for path in (paths if words else edit.fields)
    ]
