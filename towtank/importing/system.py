"""How a system takes part in an import: its module `importing` exports a subclass of `SystemImporter` as `PART`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar, Protocol

from towtank import registry
from towtank.analysis.checks import Finding
from towtank.analysis.pods import PodResult
from towtank.importing.inventory import ImportedPod, Inventory, Target
from towtank.importing.manifest import Manifest, Meta, Notes
from towtank.importing.shapes import PodShape, Submission
from towtank.scenario.cluster import DEFAULT_SOURCE


@dataclass(frozen=True)
class Request:
    """What `towtank import` was given."""

    name: str
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    source_name: str = DEFAULT_SOURCE
    source: Sequence[str] = ()
    workload: Sequence[str] = ()
    scheduler: Sequence[str] = ()
    # By cluster.
    metrics: Mapping[str, str] = field(default_factory=dict)
    incident: bool = False
    # Seconds since 1970.
    since: float | None = None
    run_for: float | None = None
    elect: bool = False
    split: int = 1
    compress: float = 1.0
    keep_run_times: bool = False
    # The names of the features to go on without.
    ignore: Sequence[str] = ()


@dataclass
class Fleet:
    """All that has been read."""

    request: Request
    notes: Notes
    # The name of the system that places the work.
    system: str
    # The source comes first.
    clusters: dict[str, Inventory]
    submissions: list[Submission]

    @property
    def source(self) -> Inventory:
        return self.clusters[self.request.source_name]


class Incident(Protocol):
    """What dumps show of work that went through a system."""

    # Seconds since 1970, and the seconds from then to the latest time in any dump.
    start: float
    length: float
    submissions: list[Submission]

    def rows(self, clusters: Mapping[str, str]) -> list[PodResult]:
        """`clusters` has the cluster behind each target's name. Call it once submissions have their final names."""

    def findings(self) -> list[Finding]: ...


class SystemImporter:
    """The methods are listed in the order in which an import calls them. Any of them may raise InputError."""

    # By API group, the kinds that `read` takes, and those that `settings` takes, with spaces between them.
    kinds: ClassVar[Mapping[str, str]] = {}
    configurations: ClassVar[Mapping[str, str]] = {}
    # The system's own schedulers, each with the setting for its scoring strategy, and the plugins that they enable.
    schedulers: ClassVar[Mapping[str, str]] = {}
    plugins: ClassVar[Sequence[str]] = ()
    # The resources that it calls an API server for, as that server's metrics name them.
    resources: ClassVar[Sequence[str]] = ()
    # The labels that it reads on a submitted pod, and the prefix that it gives to the labels of its copy of a pod.
    labels: ClassVar[Sequence[str]] = ()
    label_prefix: ClassVar[str] = ""

    def read(self, manifest: Manifest, notes: Notes) -> object:
        """What to keep of an object of the system's `kinds`, or of a Node that is its own. None keeps nothing."""
        return None

    def read_shape(self, manifest: Manifest, meta: Meta, shape: PodShape) -> PodShape:
        """Add what the system makes of the metadata of a pod, or of a pod template, in the manifest."""
        return shape

    def read_pod(self, manifest: Manifest, pod: ImportedPod) -> ImportedPod:
        """Mark a pod that the system has made or changed."""
        return pod

    def submit(self, entry: Submission, kind: str, meta: Meta, notes: Notes) -> None:
        """Change an entry according to the pod or controller, of this kind and metadata, from which it was made."""

    def targets(self, source: Inventory, notes: Notes) -> list[Target]:
        """The system that finds targets in the source is the one that places the work."""
        return []

    def incident(self, fleet: Fleet) -> Incident | None:
        """For `--incident`: take the pods that are to be submitted again out of the fleet's clusters."""
        return None

    def route(self, entry: Submission, fleet: Fleet) -> None:
        """Set the `cluster` of an entry that is not elected, if this system would not place it."""

    def prepare(self, fleet: Fleet) -> None:
        """Check the finished submissions against the clusters, and add to each cluster's `contents`."""

    def settings(self, configuration: Manifest, notes: Notes) -> Iterable[tuple[str, str | None]]:
        """The settings in the configuration of any component. An empty one is not stated."""
        return ()


@cache
def systems() -> dict[str, SystemImporter]:
    return {name: part() for name, part in registry.parts("importing", SystemImporter).items()}
