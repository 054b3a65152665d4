"""A kind as the HTTP API serves it, with its columns in `kubectl get`, and what a system may add to that API."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from msgspec.structs import replace

from towtank import registry
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.objects import Job, Node, Object, Pod
from towtank.kubeapi import ignored
from towtank.kubeapi.status import invalid
from towtank.manifests.converter import Converter, Reading, show_metadata
from towtank.manifests.fields import FieldError, Json, Remarks, dig, dotted, present

# When things happened to an object, in seconds since 1970: "created", "deleted", and the steps of its status.
Times = Mapping[str, float]

_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")
_MODELLED_METADATA = ("namespace", "labels", "annotations", "finalizers", *_SET_BY_THE_SERVER)
NONE = "<none>"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
# An age below each of these limits is written in these units.
_UNITS = ((120, "s"), (600, "ms"), (3 * 3600, "m"), (8 * 3600, "hm"), (48 * 3600, "h"), (8 * 86400, "dh"))


class Column(NamedTuple):
    """A column of the table that `kubectl get` prints."""

    name: str
    cell: Callable[[Json], object]
    # A wide column shows only with `-o wide`.
    wide: bool = False


def at(*path: str) -> Callable[[Json], Any]:
    return lambda manifest: NONE if (found := dig(manifest, *path)) in (None, "") else found


def pairs(mapping: object) -> str:
    return ", ".join(f"{key}={value}" for key, value in mapping.items()) if isinstance(mapping, dict) else NONE


def since(stamp: object) -> str:
    try:
        seconds = max(0, int(time.time() - datetime.fromisoformat(str(stamp)).timestamp()))
    except ValueError:
        return "<unknown>"
    text = ""
    for unit in next((units for limit, units in _UNITS if seconds < limit), "d"):
        count, seconds = divmod(seconds, _SECONDS[unit])
        text += f"{count}{unit}" if count or not text else ""
    return text


NAME = Column("Name", at("metadata", "name"))
AGE = Column("Age", lambda manifest: since(manifest["metadata"].get("creationTimestamp")))


@dataclass(frozen=True, eq=False)
class Resource:
    converter: Converter
    # Adds to a manifest what follows from the rest of it, and from the times.
    finish: Callable[[Json, Times], None] = lambda manifest, times: None
    # Raises FieldError for an update that the kind does not allow.
    check_update: Callable[[Json, Json], None] = lambda old, new: None
    has_status: bool = False
    # The model's controllers alone write it, or its status.
    read_only: bool = False
    read_only_status: bool = False
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    columns: Sequence[Column] = ()
    # For field selectors, besides the name and the namespace. None reads the field from the manifest.
    fields: Mapping[str, Callable[[Any], str] | None] = field(default_factory=dict)

    @cached_property
    def api_version(self) -> str:
        return self.converter.api_version

    @cached_property
    def kind(self) -> str:
        return self.converter.kind

    @cached_property
    def model(self) -> type[Object]:
        return self.converter.model

    @cached_property
    def plural(self) -> str:
        return self.converter.plural

    @cached_property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def qualified(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def custom(self) -> bool:
        """A real cluster would have it from a CustomResourceDefinition."""
        return "." in self.group and not self.group.endswith(".k8s.io")

    def details(self, name: str) -> Json:
        return {"name": name, "kind": self.plural} | present(group=self.group)

    def manifest(self, thing: Object, times: Times | None = None) -> Json:
        """The manifest lacks what only a stored object has, such as a resourceVersion."""
        shown = self.modelled(thing)
        ignored.restore(shown, ignored.kept_by(thing))
        shown["metadata"] |= present(uid=thing.uid) | show_metadata(thing, {})
        self.finish(shown, times or {})
        return shown

    def read(self, manifest: Json, remarks: Remarks | None = None) -> Object:
        """What the model makes of a manifest. Raises StatusError."""
        with self.validating(manifest):
            return self.converter.read(Reading(manifest, remarks or Remarks()))

    def keeping(self, thing: Object, manifest: Json, *, status: bool = False) -> Object:
        """The object, with what it does not hold of the manifest: either of its status, or of all the rest."""
        metadata = {key: value for key, value in manifest["metadata"].items() if key not in _MODELLED_METADATA}
        fresh = ignored.differences(self.modelled(thing), manifest | {"metadata": metadata})

        def is_written(difference: ignored.Difference) -> bool:
            return not self.has_status or (difference.path[0] == "status") == status

        kept = [*filter(is_written, fresh), *(each for each in ignored.kept_by(thing) if not is_written(each))]
        return replace(thing, annotations=ignored.keeping(thing, sorted(kept, key=lambda each: each.path)))

    @contextmanager
    def validating(self, manifest: Json) -> Iterator[None]:
        try:
            yield
        except FieldError as problem:
            name = str(dig(manifest, "metadata", "name") or "")[:253]
            raise invalid(self.kind, name, dotted(problem.path), str(problem)) from None

    def modelled(self, thing: Object) -> Json:
        return {
            "apiVersion": self.api_version,
            "kind": self.kind,
            "metadata": {"name": thing.name},
            **self.converter.body(thing),
        }


class SystemServing:
    """A system's part `serving`: its kinds in the HTTP API, and what it makes of the work that clients create."""

    resources: ClassVar[tuple[Resource, ...]] = ()
    # For the metrics: by the role of each of its schedulers, that scheduler's profile.
    profiles: ClassVar[Mapping[str, str]] = {}
    # The annotations of a Job that it acts on.
    job_annotations: ClassVar[tuple[str, ...]] = ()

    @staticmethod
    def roles(cluster: ClusterSpec) -> list[str]:
        """The roles of its schedulers whose metrics a cluster has from the start."""
        return []

    @staticmethod
    def warnings(pod: Pod, nodes: Iterable[Node]) -> list[str]:
        """The warnings for the client that creates the pod."""
        return []

    @staticmethod
    def places_each_pod(job: Job, cluster: ClusterSpec) -> bool:
        """Whether it sends the pods of this Job to other clusters one by one."""
        return False

    @staticmethod
    def refusal(thing: Object, cluster: ClusterSpec) -> str:
        """Why a cluster that already runs cannot be given this object, if it cannot."""
        return ""

    @staticmethod
    def as_submitted(thing: Pod | Job, cluster: ClusterSpec, *, direct: bool) -> tuple[Pod | Job, Json]:
        """The work without what the system itself would set, and the keys of a workload's entry that stand for that.

        With `direct`, the entry goes straight to the cluster, and not through its system.
        """
        return thing, {}

    @staticmethod
    def is_inert(annotation: str, value: str, system: str, *, in_job: bool) -> bool:
        """Whether one of its annotations on a pod makes no difference in a fleet that runs under `system`."""
        return False


def served_systems() -> dict[str, type[SystemServing]]:
    return registry.parts("serving", SystemServing)
