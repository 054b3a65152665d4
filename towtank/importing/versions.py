"""Several dumps of one cluster, or a stream of its watch events, may show an object many times. The latest counts."""

from dataclasses import dataclass
from typing import Self

from towtank.files.documents import Document
from towtank.importing.inventory import Inventory
from towtank.importing.manifest import Manifest, Notes
from towtank.manifests.fields import dig

# A kind, a namespace and a name. An object that has no namespace counts as one of `default`.
Key = tuple[str, str, str]
# A file's name, and the place of a list in it. All that a file holds outside lists is one dump.
Dump = tuple[str, int | None]

_EVENTS = ("ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR")


def unwrapped(document: Document, notes: Notes) -> tuple[str, Document]:
    """The type of a watch event and its object, whose data is None if it has none. Anything else has the type ""."""
    data = document.data
    if not (isinstance(data, dict) and data.get("type") in _EVENTS and isinstance(data.get("object"), dict)):
        return "", document
    if data["type"] == "ERROR":
        notes.warn("a watch stream reports an error, so it may have missed events", document.name)
    return data["type"], document.nested(None if data["type"] in ("BOOKMARK", "ERROR") else data["object"])


@dataclass(frozen=True, slots=True)
class Sighting:
    dump: Dump
    # This is the resourceVersion, or 0 if there is none.
    version: int
    is_deletion: bool

    @classmethod
    def of(cls, document: Document, event: str) -> Self:
        written = str(dig(document.data, "metadata", "resourceVersion"))
        version = int(written) if written.isdecimal() and len(written) < 40 else 0
        return cls((document.name, document.list_number), version, event == "DELETED")

    def is_before(self, other: "Sighting") -> bool:
        """Without versions, the order of the files decides."""
        return 0 < self.version < other.version


class Versions:
    """The latest sighting of each object in one cluster's files."""

    def __init__(self, *, is_ordered: bool = False) -> None:
        """If the files are ordered, as manifests are, the last counts whatever its version."""
        self._is_ordered = is_ordered
        self._latest: dict[Key, Sighting] = {}
        # By kind, the dumps of which a later one shows some of the same objects.
        self._outdated: set[tuple[str, Dump]] = set()
        # These make up the cluster, and so are neither pods nor what makes pods.
        self.manifests: dict[Key, Manifest] = {}

    def admit(self, manifest: Manifest, sighting: Sighting) -> bool:
        """Whether this is the latest version so far."""
        key = (manifest.kind, manifest.namespace, manifest.name)
        known = self._latest.get(key) if manifest.meta.name and not self._is_ordered else None
        is_latest = known is None or not sighting.is_before(known)
        # Of two sightings of one version, neither tells which dump is the later.
        if known and known.dump != sighting.dump and known.version != sighting.version:
            self._outdated.add((manifest.kind, (known if is_latest else sighting).dump))
        if is_latest:
            self._latest[key] = sighting
        return is_latest

    def keep(self, manifest: Manifest) -> None:
        if manifest.kind == "Node":
            # Most of a node's status is a list of images.
            data = manifest.document.data
            data["status"] = {key: dig(data, "status", key) for key in ("allocatable", "capacity")}
        self.manifests[manifest.kind, manifest.namespace, manifest.name] = manifest

    def drop_what_has_gone(self, cluster: Inventory) -> None:
        """A queue that is gone stays, since its jobs need it. Nodes and pods would add up to more than there was."""
        for (kind, namespace, name), sighting in self._latest.items():
            if sighting.is_deletion or (kind, sighting.dump) in self._outdated:
                if kind == "Node":
                    cluster.nodes.pop(name, None)
                    self.manifests.pop((kind, namespace, name), None)
                elif kind == "Pod":
                    cluster.pods.pop((namespace, name), None)
