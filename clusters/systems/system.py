"""The interface between a fleet and a system that is installed in its clusters, such as Admiralty or Kueue."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar, Protocol

from towtank.clusters.kube.api.admission import Step
from towtank.clusters.kube.api.journal import Describe
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.controllers.autoscaler import NodeGroup
from towtank.clusters.kube.controllers.restoring import Restoration
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Job, Object, PodTemplate
from towtank.clusters.kube.picks import Picks, Switch
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.scheduler import Profile
from towtank.clusters.kube.settings import KubeSettings
from towtank.clusters.sim.log import BaseRecord

# Starts a component in a new process, at the start of the run and after each restart.
Start = Callable[[Process], object]


class Cluster(Protocol):
    """What a system may know of the cluster in which it is installed."""

    name: str
    is_source: bool
    is_target: bool
    seed: int
    settings: KubeSettings
    picks: Picks
    # Its links to targets, as they are now.
    links: list[Link]

    def first_objects_of(self, cluster: str) -> Sequence[Object]:
        """What any cluster holds at time zero, from which a system works out what it had made by then."""

    def node_groups_of(self, cluster: str) -> Sequence[NodeGroup]:
        """What any cluster's autoscaler may add."""

    def templates(self) -> Iterable[PodTemplate]:
        """The templates of the pods that the workload submits here."""

    def start_scheduler(self, handle: Handle, profile: Profile) -> None:
        """Run a scheduler with the default plugins, the profile's, and the user's."""

    def node_profile(self, handle: Handle, plugins: Sequence[Plugin] = ()) -> Profile:
        """The profile of a scheduler that places pods on this cluster's real nodes."""


class System:
    """One cluster's installation of a system. It outlives the restarts of its components."""

    name: ClassVar[str]
    # Its own kinds of object. To run on Ray, protos/fabric.proto must mirror them.
    kinds: ClassVar[Sequence[type[Object]]] = ()
    # Its own types of record in the log.
    records: ClassVar[Sequence[type[BaseRecord]]] = ()
    settings_class: ClassVar[type[KubeSettings] | None] = None
    # The label with which a pod joins one of its queues, if it has queues.
    queue_label: ClassVar[str] = ""
    switches: ClassVar[Sequence[Switch]] = ()
    # By kind, what makes the log's record of a write. Any other kind is logged as `ObjectWritten`.
    describers: ClassVar[Mapping[type[Object], Describe]] = {}
    # The components that may run on another machine than their cluster's API server.
    detachable: ClassVar[tuple[str, ...]] = ()
    # The components that read the links when they start, and so get a rolling restart when those change.
    read_links: ClassVar[tuple[str, ...]] = ()
    # By component, the classes that a user may replace there.
    replaceable: ClassVar[Mapping[str, Sequence[type]]] = {}

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    def components(self) -> dict[str, Start]:
        """Its components by name. A scheduler is named after its role: `proxy-scheduler`."""
        return {}

    def first_objects(self) -> Iterable[Object]:
        """What the system had made in this cluster before time zero."""
        return ()

    def webhooks(self) -> Sequence[Step]:
        """Its mutating admission steps for new pods."""
        return ()

    def admit_job(self, store: Store, job: Job) -> Job:
        """Its mutating admission step for new Jobs."""
        return job

    def restore_job(self, store: Store, restoration: Restoration) -> None:
        """Add what it had made by time zero of a Job that is older. The Job has been through `admit_job`."""

    def on_links_changed(self) -> None:
        """The cluster's `links` are no longer what they were."""

    def on_crash(self, component: str) -> None:
        """Every replica of a component has stopped. It may be one of another system."""
