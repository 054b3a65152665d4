"""The edits that a change is made of. Each says what it does to the scenario, what it touches, and how to make it.

Where the scenario holds the user's object, the patch that is printed is also what changes the scenario. An edit to
anything else, such as a NodePool or a node group at a cloud provider, brings a function that emulates it.
"""

import copy
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from towtank.advising.objects import Data, entry_in, identity, manifest_in, manifest_of, put_manifest, put_settings
from towtank.advising.patches import (
    PatchData,
    described,
    differences,
    patch_for,
    patch_text,
    with_patch,
    written_paths,
)
from towtank.files.compact_yaml import to_yaml
from towtank.manifests.fields import Json
from towtank.manifests.kinds import implied_settings
from towtank.scenario.cluster import Cluster
from towtank.terminal import some

# Within a cluster: a namespace or "", a kind, a name, and the path to a field. A shorter place covers all below it.
Place = tuple[str, ...]
# It changes the scenario's data.
Emulation = Callable[[Data], object]

# These stand in a command until the cluster and the file are known. No valid name has braces.
KUBECTL, FILE = "{kubectl}", "{file}"


class Recipe(NamedTuple):
    """How to make an edit in any one of its clusters."""

    heading: str
    # What changes, for a reader.
    shown: str = ""
    command: str = ""
    # The file that the command reads.
    suffix: str = ""
    content: str = ""
    note: str = ""


class Edit:
    # It is made in each cluster of this entry. With None, it is made outside all clusters.
    entry: Cluster | None
    # Nothing that is done in these places is of any use after this edit. Each begins with a cluster's name.
    abandons: Sequence[Place] = ()

    def apply(self, data: Data) -> None:
        """Raises InputError."""
        raise NotImplementedError

    def places(self) -> Iterable[Place]:
        raise NotImplementedError

    def recipe(self) -> Recipe:
        raise NotImplementedError

    @property
    def clusters(self) -> list[str]:
        return self.entry.names() if self.entry else []

    def clashes_with(self, other: "Edit") -> bool:
        """Whether one of the two would overwrite the other, or make it pointless."""
        own, others = (
            [(cluster, *place) for place in edit.places() for cluster in edit.clusters or [""]]
            for edit in (self, other)
        )
        return self != other and (_overlap([*own, *self.abandons], others) or _overlap(own, other.abandons))


def _overlap(first: Sequence[Place], second: Sequence[Place]) -> bool:
    return any(one[: len(other)] == other[: len(one)] for one in first for other in second)


@dataclass(frozen=True, eq=False)
class Patch(Edit):
    entry: Cluster
    # It names the object. Only its apiVersion, kind and metadata are read.
    manifest: Json
    patch: PatchData
    shown: str
    _: KW_ONLY
    emulate: Emulation | None = None
    note: str = ""

    @classmethod
    def between(
        cls, entry: Cluster, before: Json, after: Json, *, emulate: Emulation | None = None, note: str = ""
    ) -> "Patch":
        found = list(differences(before, after))
        shown = "\n".join(described(before, each) for each in found)
        return cls(entry, before, patch_for(before, found), shown, emulate=emulate, note=note)

    def apply(self, data: Data) -> None:
        if self.emulate:
            self.emulate(data)
            return
        entry = entry_in(data, self.entry.name)
        held = manifest_in(entry, identity(self.manifest))
        assert held is not None
        put_manifest(entry, with_patch(held, self.patch))

    def places(self) -> Iterator[Place]:
        return ((*_place_of(self.manifest), *path) for path in written_paths(self.patch))

    def recipe(self) -> Recipe:
        kind, namespace, name = identity(self.manifest)
        group, _, version = self.manifest["apiVersion"].rpartition("/")
        # The paths in a patch are those of one version, and kubectl would otherwise take the server's newest.
        resource = f"{kind.lower()}.{version}.{group}" if group else kind.lower()
        command = f"{_kubectl(namespace, 'patch', resource, name)} {_patch_flags(self.patch)}"
        return Recipe(
            f"Patch {_named([self.manifest])}", self.shown, command, ".json", patch_text(self.patch), self.note
        )


def patched(
    entry: Cluster, kind: str, name: str, change: Callable[[Json], object], namespace: str = ""
) -> Patch | None:
    """The patch that does what `change` does to the user's manifest. None if there is none, or it stays as it is."""
    if (before := manifest_of(entry, kind, name, namespace)) is None:
        return None
    change(after := copy.deepcopy(before))
    return None if after == before else Patch.between(entry, before, after)


class Create(Edit):
    """The manifests are of one kind and namespace."""

    entry: Cluster

    def __init__(self, entry: Cluster, *manifests: Json, emulate: Emulation | None = None, note: str = "") -> None:
        self.entry, self.manifests, self._emulate, self._note = entry, manifests, emulate, note

    def apply(self, data: Data) -> None:
        if self._emulate:
            self._emulate(data)
        else:
            entry_in(data, self.entry.name).setdefault("manifests", []).extend(copy.deepcopy(self.manifests))

    def places(self) -> Iterator[Place]:
        return map(_place_of, self.manifests)

    def recipe(self) -> Recipe:
        # `apply` would overwrite an object that was made since the dump, and `-f FILE` splits a name at its commas.
        text, command = "---\n".join(map(to_yaml, self.manifests)), f"{KUBECTL} create -f - < {FILE}"
        return Recipe(f"Create {_named(self.manifests)}", text.rstrip(), command, ".yaml", text, self._note)


class Delete(Edit):
    """The manifests are of one kind and namespace, and only name the objects."""

    entry: Cluster

    def __init__(
        self, entry: Cluster, *manifests: Json, emulate: Emulation, abandons: Sequence[Place] = (), note: str = ""
    ) -> None:
        self.entry, self.manifests, self.abandons, self._emulate, self._note = entry, manifests, abandons, emulate, note

    def apply(self, data: Data) -> None:
        self._emulate(data)

    def places(self) -> Iterator[Place]:
        return map(_place_of, self.manifests)

    def recipe(self) -> Recipe:
        kind, namespace, _ = identity(self.manifests[0])
        command = _kubectl(namespace, "delete", kind.lower(), *(identity(each)[2] for each in self.manifests))
        text = "---\n".join(map(to_yaml, self.manifests))
        return Recipe(f"Delete {_named(self.manifests)}", "", command, ".yaml", text, self._note)


@dataclass(frozen=True)
class Program:
    """A program that reads its configuration, when it starts, from one key of a ConfigMap."""

    name: str
    key: str
    # The ConfigMap of a default installation, as namespace/name.
    config_map: str
    # It gives the name of the program's Deployment, from that of the ConfigMap.
    deployment: Callable[[str], str]
    # The value of its Helm chart that holds the file, if there is one.
    chart_value: str = ""
    # What it runs with unless a cluster has its own. None if scenarios hold no such manifest, but only settings.
    shipped: Json | None = None

    def installed_in(self, entry: Cluster) -> tuple[str, str]:
        """The namespace and the name of its ConfigMap."""
        namespace, _, name = entry.config_maps.get(self.key, self.config_map).rpartition("/")
        return namespace or "default", name

    def configuration_of(self, entry: Cluster) -> Json:
        assert self.shipped is not None
        return next((each for each in entry.manifests if each["kind"] == self.shipped["kind"]), self.shipped)

    def note(self, entry: Cluster) -> str:
        """What Helm's users must know of an edit to it."""
        helm = f"With Helm, make the same change in the chart's value {self.chart_value}, or an upgrade will undo it."
        no_value = "The Helm chart has no value for this, so make the edit again after each `helm upgrade`."
        assumed = " The names are those of a default installation." * (self.key not in entry.config_maps)
        return (helm if self.chart_value else no_value) + assumed


@dataclass(frozen=True)
class Configure(Edit):
    """It patches a program's configuration. Two changes may both have the same one."""

    entry: Cluster
    program: Program
    patch: PatchData
    # These settings and switches stand for it, if the scenario holds no manifest of the configuration.
    settings: Mapping[str, str] = field(default_factory=dict)
    switches: Sequence[str] = ()
    shown: str = ""

    def apply(self, data: Data) -> None:
        entry, settings = entry_in(data, self.entry.name), dict(self.settings)
        if shipped := self.program.shipped:
            held = entry.setdefault("manifests", [])
            before = next((each for each in held if each["kind"] == shipped["kind"]), shipped)
            after = with_patch(before, self.patch)
            entry["manifests"] = [after, *(each for each in held if each is not before)]
            # What a scenario sets counts above a program's file, and so would hide the edit.
            implied, stated = implied_settings([before]), {**data.get("settings", {}), **entry.get("settings", {})}
            changed = {key: text for key, text in implied_settings([after]).items() if implied.get(key) != text}
            settings |= {key: text for key, text in changed.items() if key in stated}
        if settings:
            put_settings(self.entry, settings, data)
        if self.switches:
            data["with"] = list(dict.fromkeys([*data.get("with", ()), *self.switches]))

    def places(self) -> Iterator[Place]:
        return (("", "file", self.program.key, *path) for path in written_paths(self.patch))

    def recipe(self) -> Recipe:
        """No patch reaches into a ConfigMap's text, so the command reads the file, patches it and writes it back."""
        program, (namespace, name) = self.program, self.program.installed_in(self.entry)
        key = program.key.replace(".", r"\.")
        read = _kubectl(namespace, "get", "configmap", name, "-o", f"jsonpath={{.data.{key}}}")
        wrap = f'{KUBECTL} create configmap new --dry-run=client --from-literal={program.key}="$file"'
        steps = [
            f"file=$({read} |\n  {KUBECTL} patch --local -f - -o yaml {_patch_flags(self.patch)})",
            f"data=$({wrap} -o 'jsonpath={{.data}}')",
            _kubectl(namespace, "patch", "configmap", name, "--type=merge") + r' -p "{\"data\": $data}"',
            _kubectl(namespace, "rollout", "restart", "deployment", program.deployment(name)),
        ]
        restart = f"This needs a restart of {program.name}, which the last line makes. The file loses its comments."
        return Recipe(
            f"Change the configuration of {program.name}",
            self.shown or (to_yaml(self.patch) if isinstance(self.patch, dict) else patch_text(self.patch)).rstrip(),
            " &&\n".join(steps),
            ".json",
            patch_text(self.patch),
            f"{restart} {program.note(self.entry)}",
        )


@dataclass(frozen=True, eq=False)
class Step(Edit):
    """It is something that kubectl cannot do, such as buying nodes."""

    entry: Cluster | None
    instruction: str
    text: str = ""
    _: KW_ONLY
    emulate: Emulation
    # What it touches, such as ("nodes", "gpu").
    subject: Sequence[str]
    namespace: str = ""
    note: str = ""

    def apply(self, data: Data) -> None:
        self.emulate(data)

    def places(self) -> list[Place]:
        return [(self.namespace, *self.subject)]

    def recipe(self) -> Recipe:
        return Recipe(self.instruction, self.text, note=self.note)


def _place_of(manifest: Json) -> Place:
    kind, namespace, name = identity(manifest)
    return name if kind == "Namespace" else namespace, kind, name


def _named(manifests: Sequence[Json]) -> str:
    names = ["/".join(filter(None, identity(each)[1:])) for each in manifests]
    return f"the {manifests[0]['kind']}{'s' * (len(names) > 1)} {some(names)}"


def _kubectl(namespace: str, *words: str) -> str:
    return f"{KUBECTL} {shlex.join(['-n', namespace, *words] if namespace else words)}"


def _patch_flags(patch: PatchData) -> str:
    return f"--type={'merge' if isinstance(patch, dict) else 'json'} --patch-file={FILE}"
