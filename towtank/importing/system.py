"""How a system takes part in an import: its module `importing` exports a subclass of `SystemImporter` as `PART`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import ClassVar, Literal, Protocol

from towtank import registry
from towtank.analysis.checks import Finding
from towtank.analysis.pods import PodResult
from towtank.files.documents import Document
from towtank.importing.history import History
from towtank.importing.inventory import ImportedPod, Inventory, Target
from towtank.importing.manifest import Manifest, Meta, Notes
from towtank.importing.shapes import PodShape, Submission
from towtank.importing.versions import Sighting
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

    @property
    def default_run_time(self) -> float:
        """How long a pod that finishes runs, or goes on running, where the files do not say."""
        return 60.0 if self.run_for is None else self.run_for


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
    # The source names these targets, and each `--target` became these clusters.
    known: Sequence[Target] = ()
    given: Mapping[str, list[str]] = field(default_factory=dict)
    # The files of `--workload` and of `--scheduler` hold these.
    manifests: Inventory = field(default_factory=Inventory)
    shared: Inventory = field(default_factory=Inventory)
    # Time zero is the latest time in any dump, in seconds since 1970.
    now: float = 0.0
    # If the fleet is just one cluster that admits work by itself, this names it.
    only_cluster: str = ""
    # For a replay: whether time zero is the start of its history or the end.
    stage: Literal["", "past", "present"] = ""
    incident: "Incident | None" = None
    # The switches that the programs' configurations stand for.
    switches: list[str] = field(default_factory=list)

    @property
    def source(self) -> Inventory:
        return self.clusters[self.request.source_name]

    def entry_point(self, entry: Submission) -> Inventory:
        """The cluster to which the entry is submitted."""
        return self.clusters[entry.cluster or self.request.source_name]


class Incident(Protocol):
    """What dumps show of work that went through a system."""

    # Seconds since 1970, and the seconds from then to the latest time in any dump.
    start: float
    length: float
    submissions: list[Submission]

    def rows(self, clusters: Mapping[str, str]) -> list[PodResult]:
        """`clusters` has the cluster behind each target's name. Call it once submissions have their final names."""

    def findings(self) -> list[Finding]: ...


class Past(Protocol):
    """What the files show of a system's jobs. It takes part in the import of each scenario that replays them."""

    # Its past is imported as with `--incident`.
    is_incident: bool

    def rewind(self, fleet: Fleet) -> None:
        """Before the systems gather their work: set `now`, and put the clusters as they then stood."""

    def set_times(self, fleet: Fleet) -> None:
        """After that: give each job its arrival and its run time."""

    def history(self, fleet: Fleet, clusters: Mapping[str, str]) -> History:
        """Call it with the first finished fleet of the past. `clusters` has the cluster behind each target's name."""


class SystemImporter:
    """The methods are listed in the order in which an import calls them. Any of them may raise InputError."""

    # By API group, the kinds that `read` takes, with spaces between them. The second have no name, and may be in a
    # ConfigMap.
    kinds: ClassVar[Mapping[str, str]] = {}
    configurations: ClassVar[Mapping[str, str]] = {}
    # The system's own schedulers, each with the setting for its scoring strategy, and the plugins that they enable.
    schedulers: ClassVar[Mapping[str, str]] = {}
    plugins: ClassVar[Sequence[str]] = ()
    # Those of its schedulers that only a source runs. Its `prepare` gives their settings to the source.
    source_schedulers: ClassVar[Sequence[str]] = ()
    # The resources that it calls an API server for, as that server's metrics name them.
    resources: ClassVar[Sequence[str]] = ()
    # The labels that it reads on a submitted pod, and the prefix that it gives to the labels of its copy of a pod.
    labels: ClassVar[Sequence[str]] = ()
    label_prefix: ClassVar[str] = ""
    # A history needs every version of the objects of these kinds, and only the latest of any other.
    followed_kinds: ClassVar[Sequence[str]] = ()
    # This command dumps all that a history of the system's jobs needs.
    dump_command: ClassVar[str] = ""

    def read(self, manifest: Manifest, notes: Notes) -> object:
        """What to keep of an object of the system's `kinds`, or of a Node that is its own. None keeps nothing."""
        return None

    def follow(self, cluster: Inventory, manifest: Manifest, sighting: Sighting) -> None:
        """For a history, in place of `read`: add one version of an object of the `followed_kinds` to `followed`."""

    def read_other(self, document: Document, notes: Notes, *, is_skipped: bool) -> object:
        """What to keep of a document of any other kind, or of none. One that `is_skipped` is read by nothing else."""
        return None

    def read_shape(self, manifest: Manifest, meta: Meta, shape: PodShape) -> PodShape:
        """Add what the system makes of the metadata of a pod, or of a pod template, in the manifest."""
        return shape

    def read_pod(self, manifest: Manifest, pod: ImportedPod) -> ImportedPod:
        """Mark a pod that the system has made or changed."""
        return pod

    def submit(self, entry: Submission, kind: str, meta: Meta, notes: Notes) -> None:
        """Change an entry according to the controller, of this kind and metadata, from which it was made."""

    def targets(self, source: Inventory, notes: Notes) -> list[Target]:
        """The system that finds targets in the source is the one that places the work."""
        return []

    def stands_alone(self, cluster: Inventory) -> bool:
        """Whether the system admits work in this cluster, so that the work needs no system between clusters."""
        return False

    def incident(self, fleet: Fleet) -> Incident | None:
        """For `--incident`: take the pods that are to be submitted again out of the fleet's clusters."""
        return None

    def past(self, clusters: Mapping[str, Inventory], since: float | None) -> Past | None:
        """For a history: None if the clusters, of which the source is first, show nothing of this system's."""
        return None

    def gather(self, fleet: Fleet) -> None:
        """Make jobs of the submissions that the system manages, and add those that it holds in the clusters."""

    def route(self, entry: Submission, fleet: Fleet) -> None:
        """Set the `cluster` of an entry that is not elected, if this system would not place it."""

    def prepare(self, fleet: Fleet) -> None:
        """Check the finished submissions against the clusters, and add to each cluster's `contents`."""


@cache
def systems() -> dict[str, SystemImporter]:
    return {name: part() for name, part in registry.parts("importing", SystemImporter).items()}
