"""Reads a history's files once, and makes each scenario that replays it by an import of its own."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Literal

from towtank.errors import InputError
from towtank.importing.assembly import Import, Staged
from towtank.importing.history import HistoryRequest, Replayable
from towtank.importing.inventory import Inventory
from towtank.importing.manifest import Manifest, Notes, seconds
from towtank.importing.overlay import Overlay
from towtank.importing.reader import Reader
from towtank.importing.sources import STANDARD_INPUT, Progress
from towtank.importing.system import Past, Request, systems
from towtank.importing.versions import Versions
from towtank.manifests.fields import dig
from towtank.registry import DEFAULT_SYSTEM
from towtank.scenario.cluster import DEFAULT_SOURCE
from towtank.scenario.model import Scenario
from towtank.scenario.values import numbered
from towtank.terminal import some


def read_history(request: HistoryRequest, progress: Progress | None = None) -> Replayable:
    """Raises InputError."""
    with _without_collection():
        return _Files(request, progress).replayable()


class _Files:
    def __init__(self, request: HistoryRequest, progress: Progress | None) -> None:
        if DEFAULT_SOURCE in request.targets:
            raise InputError(f"{DEFAULT_SOURCE} is the name of the first cluster; give the other one another name")
        self._request, self._notes = request, Notes()
        files = {DEFAULT_SOURCE: request.source, **request.targets}
        words = [*(file for each in files.values() for file in each), *(w.rpartition("=")[2] for w in request.apply)]
        if words.count(STANDARD_INPUT) > 1:
            raise InputError("standard input can be read only once; save the other to a file")
        self._versions = {name: Versions() for name in files}
        self._clusters = {name: self._read(name, paths, progress) for name, paths in files.items()}
        self._past = _past(self._clusters, request.since)
        self._changed_notes = deepcopy(self._notes)
        self._overlay = Overlay(request, self._versions, self._changed_notes)
        self._limits: Sequence[str] = ()

    def replayable(self) -> Replayable:
        imported = self._import("past", is_changed=False)
        history = self._past.history(imported.fleet, imported.target_map.clusters)
        self._limits = [*history.limits, *_changes(self._versions, history.start)]
        history = replace(history, limits=self._limits)
        warnings, submitted = imported.notes.warnings, []
        if self._request.apply or self._request.delete:
            # This import is small, and finds all that is wrong with the edits.
            changed = self._import("present", is_changed=True)
            known = {*warnings, *self._import("present", is_changed=False).notes.warnings}
            warnings += [each for each in changed.notes.warnings if each not in known]
            submitted = [entry for entry in changed.fleet.submissions if entry.origin]
            if not (submitted or self._overlay.edits):
                warnings.append("nothing under --apply bears on queues, nodes or jobs, so nothing changes")
        edits = [*self._overlay.edits, *map(self._overlay.submitted, submitted)]
        names = [name for entry in submitted for name in numbered(entry.name, entry.count)]
        return Replayable(history, self._scenario(imported), edits, names, warnings, self._build)

    def _read(self, cluster: str, files: Sequence[str], progress: Progress | None) -> Inventory:
        try:
            return Reader(self._notes, versions=self._versions[cluster]).read(files, progress)
        except InputError as error:
            raise InputError(f"{error}\n{how_to_dump()}") from None

    def _build(self, is_present: bool, is_changed: bool) -> Scenario:
        with _without_collection():
            return self._scenario(self._import("present" if is_present else "past", is_changed=is_changed))

    def _import(self, stage: Literal["past", "present"], *, is_changed: bool) -> Import:
        request, notes = self._request, deepcopy(self._changed_notes if is_changed else self._notes)
        clusters = {name: cluster.copy() for name, cluster in self._clusters.items()}
        if is_changed:
            self._overlay.lay_over(clusters)
        offered = self._overlay.jobs(notes) if is_changed and stage == "present" else ()
        is_incident = self._past.is_incident and stage == "past"
        since = request.since if is_incident else None
        files = Request(request.name, request.targets, incident=is_incident, since=since, ignore=request.ignore)
        return Import(files, Staged(notes, clusters, self._past, stage, offered))

    def _scenario(self, imported: Import) -> Scenario:
        imported.data["assumptions"] = [*self._limits, *imported.notes.warnings]
        try:
            return imported.scenario()
        except InputError as error:
            raise InputError(f"these files make a scenario that cannot run: {error}") from None


def _past(clusters: Mapping[str, Inventory], since: float | None) -> Past:
    """The default system goes first, since the others may be at work within the clusters that it joins."""
    for name in sorted(systems(), key=lambda name: name != DEFAULT_SYSTEM):
        if past := systems()[name].past(clusters, since):
            return past
    raise InputError(f"the files have no jobs and no queues to replay\n{how_to_dump()}")


def _changes(clusters: Mapping[str, Versions], start: float) -> Iterator[str]:
    """A dump shows each object only as it was in the end."""
    manifests = [each for versions in clusters.values() for each in versions.manifests.values()]
    late = [each for each in manifests if (seconds(each.meta.creation_timestamp) or start) > start]
    if late := [each for each in late if each.kind not in ("Namespace", "ServiceAccount", "PersistentVolumeClaim")]:
        yield f"These were created along the way, and are replayed as if there from the start: {_listed(late)}."
    generations = ((each, str(dig(each.document.data, "metadata", "generation"))) for each in manifests)
    if edited := [each for each, generation in generations if generation.isdecimal() and generation not in ("0", "1")]:
        yield f"These have been edited at some time, and are replayed as they were in the end: {_listed(edited)}."


def _listed(manifests: Sequence[Manifest]) -> str:
    return some([str(each) for each in manifests], shown=4)


def how_to_dump() -> str:
    commands = (system.dump_command for system in systems().values() if system.dump_command)
    return "\n".join(["To dump the cluster:", *commands])


@contextmanager
def _without_collection() -> Iterator[None]:
    """Nearly everything that an import builds stays in use, so garbage collection would only waste time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
