"""--apply and --delete: lays manifests over the clusters of a history, and tells which lines make the difference."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from towtank.errors import InputError, suggest
from towtank.files.documents import FieldPath
from towtank.importing import controllers
from towtank.importing.history import Edit, HistoryRequest
from towtank.importing.inventory import Configures, Inventory
from towtank.importing.manifest import Manifest, Notes
from towtank.importing.reader import Reader
from towtank.importing.shapes import Submission
from towtank.importing.versions import Key, Versions
from towtank.manifests.fields import Json, dig, dotted, present

_SHORT_NAMES = {
    "no": "node",
    "ns": "namespace",
    "pc": "priorityclass",
    "sa": "serviceaccount",
    "quota": "resourcequota",
}
_NAMESPACED = ("ServiceAccount", "ResourceQuota", "LimitRange", "PersistentVolumeClaim")
# An object that a manifest names with `kubectl apply` in mind, and that decides nothing unless a pod refers to it.
_INCIDENTAL = ("ServiceAccount", "PersistentVolumeClaim")


class Overlay:
    """Creating it reads the files. Raises InputError."""

    def __init__(self, request: HistoryRequest, dumped: Mapping[str, Versions], notes: Notes) -> None:
        """The source is the first of the clusters that were `dumped`."""
        self._dumped, self._notes = dumped, notes
        self.edits: list[Edit] = []
        files: dict[str, list[str]] = {}
        for word in request.apply:
            cluster, file = self._split("--apply", word) if not Path(word).exists() else (next(iter(dumped)), word)
            files.setdefault(cluster, []).append(file)
        self._applied = {cluster: self._read(cluster, paths) for cluster, paths in files.items()}
        self._deleted = [self._find(word) for word in request.delete]

    def lay_over(self, clusters: Mapping[str, Inventory]) -> None:
        for name, applied in self._applied.items():
            clusters[name].apply(replace(applied, nodes={}, node_pools={}), self._notes)
            clusters[name].edited |= applied.objects.keys()
            clusters[name].nodes |= applied.nodes
            clusters[name].capacities |= applied.capacities
            clusters[name].node_pools |= applied.node_pools
        for name, key in self._deleted:
            had_nodes = clusters[name].has_nodes
            _delete(clusters[name], key)
            if had_nodes and not clusters[name].has_nodes and len(clusters) == 1:
                raise InputError(
                    f"--delete: without the {key[0]} {key[2]} the cluster has no node, so no job could run"
                )

    def jobs(self, notes: Notes) -> list[Submission]:
        """All that the manifests would run, whether or not it joins a queue."""
        found = []
        for name, applied in self._applied.items():
            for entry in controllers.submissions(applied, notes):
                entry.cluster = "" if name == next(iter(self._dumped)) else name
                found.append(entry)
        return found

    def submitted(self, entry: Submission) -> Edit:
        assert entry.origin is not None
        kind, meta, cluster = entry.origin.kind, entry.origin.meta, entry.cluster or next(iter(self._dumped))
        manifests = (each for applied in self._applied.values() for each in applied.controllers.values())
        found = next((each.document for each in manifests if each.meta is meta), None)
        place = (found.name, found.line([])) if found else ("", 0)
        return Edit("submitted", kind, entry.shape.namespace, entry.name, cluster, *place)

    def _split(self, flag: str, word: str) -> tuple[str, str]:
        cluster, is_named, rest = word.partition("=")
        if is_named and cluster not in self._dumped:
            raise InputError(f"{flag} {word}: no cluster is named {cluster!r}; {suggest(cluster, self._dumped)}")
        return (cluster, rest) if is_named else (next(iter(self._dumped)), word)

    def _read(self, cluster: str, files: list[str]) -> Inventory:
        versions, dumped, notes = Versions(is_ordered=True), self._dumped[cluster].manifests, Notes()
        notes.refusals = self._notes.refusals
        applied = Reader(notes, with_workload=True, versions=versions).read(files)
        for warning in notes.warnings:
            self._notes.warn(f"under --apply, {warning}")
        if applied.trace_pods or applied.followed:
            what = "a trace" if applied.trace_pods else "a dump of jobs"
            raise InputError(f"--apply: {what} is among the files; give it only manifests")
        for key, new in versions.manifests.items():
            old = dumped.get(key)
            if new.kind == "Node" and old and not any(new.document.data["status"].values()):
                # A manifest that relabels or cordons a node does not say how large it is.
                new.document.data["status"] = old.document.data["status"]
                applied.nodes |= _meaning(new, _compared(new)).nodes
            if new.kind not in _INCIDENTAL:
                self.edits.append(_edit(cluster, old, new))
        for each in applied.all(Configures):
            where = (each.document.name, each.document.line([]))
            self.edits.append(Edit("changed", "Configuration", "", "", cluster, *where))
        return applied

    def _find(self, word: str) -> tuple[str, Key]:
        cluster, reference = self._split("--delete", word)
        spelling, *names = reference.split("/")
        if not 1 <= len(names) <= 2:
            raise InputError(f"--delete {word}: write it as KIND/NAME, or as KIND/NAMESPACE/NAME")
        known = self._dumped[cluster].manifests
        kinds = list(dict.fromkeys(kind for kind, _, name in known if name))
        if (kind := next((each for each in kinds if _spells(spelling, each)), None)) is None:
            if _spells(spelling, "ConfigMap") or _spells(spelling, "Configuration"):
                raise InputError(f"--delete {word}: a configuration cannot be deleted; give --apply the one to use")
            raise InputError(f"--delete {word}: the dump has no kind {spelling!r}; {suggest(spelling, kinds)}")
        same = {
            "/".join(filter(None, [_namespace(each), key[2]])): key for key, each in known.items() if key[0] == kind
        }
        found = [name for name, key in same.items() if name == "/".join(names) or [key[2]] == names]
        if len(found) != 1:
            hint = f"say which, as in {kind}/{found[0]}" if found else suggest("/".join(names), same)
            raise InputError(f"--delete {word}: the dump has {len(found) or 'no'} such objects; {hint}")
        manifest = known[same[found[0]]]
        self.edits.append(Edit("deleted", kind, _namespace(manifest), manifest.name, cluster))
        return cluster, same[found[0]]


def _spells(spelling: str, kind: str) -> bool:
    """As kubectl takes it: in any case, in the plural, with its group, or by its initials."""
    word, lower = spelling.lower().partition(".")[0], kind.lower()
    initials = "".join(filter(str.isupper, kind)).lower()
    return _SHORT_NAMES.get(word, word) in (lower, f"{lower}s", f"{lower}es", f"{lower[:-1]}ies", initials)


def _namespace(manifest: Manifest) -> str:
    return manifest.namespace if manifest.kind in _NAMESPACED else manifest.meta.namespace


def _delete(cluster: Inventory, key: Key) -> None:
    kind, namespace, name = key
    cluster.objects.pop(key, None)
    match kind:
        case "Node":
            cluster.nodes.pop(name, None)
            cluster.pods = {key: pod for key, pod in cluster.pods.items() if pod.node != name}
        case "NodePool":
            cluster.node_pools.pop(name, None)
        case "Namespace":
            # Its jobs are still submitted, and then find nothing of what it held.
            cluster.objects = {key: each for key, each in cluster.objects.items() if key[1] != name or not key[0]}
        case "ResourceQuota":
            cluster.quotas.pop((namespace, name), None)
        case "LimitRange":
            cluster.defaults.ranges.get(namespace, {}).pop(name, None)
        case "PriorityClass" | "RuntimeClass" | "ServiceAccount" | "PersistentVolumeClaim":
            raise InputError(f"--delete: deleting a {kind} is not modelled; leave {name} out")


def _edit(cluster: str, old: Manifest | None, new: Manifest) -> Edit:
    edit = Edit("added", new.kind, _namespace(new), new.name, cluster, *new.document.place([]))
    if old is None:
        paths = [path for path, _ in _differences({}, _compared(new), [])]
        return replace(edit, fields={dotted(path): new.document.place(path)[1] for path in paths})
    before, after = _compared(old), _compared(new)
    meant = _meaning(old, before)
    if meant == _meaning(new, after):
        return replace(edit, action="unchanged")
    fields = {}
    for path, is_dropped in _differences(before, after, []):
        # The API server fills in defaults, so a dump has many fields that its manifest never had.
        if not (is_dropped and _means_the_same(old, _without(before, path), meant)):
            fields[dotted(path)] = new.document.place(path)[1]
    return replace(edit, action="changed", fields=fields)


def _compared(manifest: Manifest) -> Json:
    """The object without what only a cluster writes."""
    data, labels = manifest.document.data, manifest.meta.labels
    if manifest.kind == "Namespace":
        data, labels = {}, {key: text for key, text in labels.items() if key != "kubernetes.io/metadata.name"}
    left_out = ("apiVersion", "kind", "metadata", *(() if manifest.kind == "Node" else ("status",)))
    return present(metadata=present(labels=labels)) | {key: part for key, part in data.items() if key not in left_out}


def _meaning(manifest: Manifest, compared: Json) -> Inventory:
    """What an import keeps of the object."""
    data = deepcopy(compared) | {key: manifest.document.data.get(key) for key in ("apiVersion", "kind")}
    data["metadata"] = data.get("metadata", {}) | present(name=manifest.name, namespace=manifest.meta.namespace)
    return Reader(Notes()).read_document(manifest.document.nested(data))


def _means_the_same(manifest: Manifest, compared: Json, meant: Inventory) -> bool:
    try:
        return _meaning(manifest, compared) == meant
    except InputError:
        return False


def _differences(old: Any, new: Any, path: FieldPath) -> Iterator[tuple[FieldPath, bool]]:
    """The path of each value that differs, and whether the new object has dropped it."""
    if isinstance(new, dict) and new:
        for key, part in new.items():
            yield from _differences(dig(old, key), part, [*path, key])
        yield from (([*path, key], True) for key in (old if isinstance(old, dict) else ()) if key not in new)
    elif isinstance(new, list) and new:
        earlier = old if isinstance(old, list) else []
        for index, part in enumerate(new):
            yield from _differences(earlier[index] if index < len(earlier) else None, part, [*path, index])
        yield from (([*path, index], True) for index in range(len(new), len(earlier)))
    # JSON has flags where YAML has their words.
    elif str(old) != str(new) and (bool not in (type(old), type(new)) or str(old).lower() != str(new).lower()):
        yield path, False


def _without(data: Json, path: FieldPath) -> Json:
    rest = deepcopy(data)
    inner: Any = rest
    for step in path[:-1]:
        inner = inner[step]
    del inner[path[-1]]
    return rest
