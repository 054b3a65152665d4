"""Puts Kueue together in one cluster."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, get_args

from towtank.clusters.kube.api.admission import Step
from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.controllers.restoring import Restoration
from towtank.clusters.kube.objects import Job, Object
from towtank.clusters.kube.picks import Switch
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.batch import BatchJobReconciler
from towtank.clusters.systems.kueue.cache import Cache
from towtank.clusters.systems.kueue.checks import Checks
from towtank.clusters.systems.kueue.keys import QUEUE_NAME
from towtank.clusters.systems.kueue.log import (
    KueueRecord,
    cohort_records,
    configuration_records,
    local_queue_records,
    queue_records,
    workload_records,
)
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, AdmissionCheck
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.provisioning import ProvisioningRequestConfig
from towtank.clusters.systems.kueue.objects.queues import (
    ClusterQueue,
    Cohort,
    LocalQueue,
    ResourceFlavor,
    WorkloadPriorityClass,
)
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.pods import (
    AdmitAfterOtherGates,
    PodGroupIndex,
    PodReconciler,
    QueueingRule,
    RollBackFailedUngate,
    Ungating,
)
from towtank.clusters.systems.kueue.provisioning import ProvisioningController
from towtank.clusters.systems.kueue.resuming import resume
from towtank.clusters.systems.kueue.scheduler import Scheduler
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.clusters.systems.kueue.topology.cache import on_first_topology
from towtank.clusters.systems.kueue.topology.node_failures import NodeFailureController
from towtank.clusters.systems.kueue.topology.ungater import TopologyUngater
from towtank.clusters.systems.kueue.webhooks import Webhooks
from towtank.clusters.systems.kueue.workloads import WorkloadController
from towtank.clusters.systems.system import Start, System

COMPONENT = "kueue"
_REPORT = "https://github.com/kubernetes-sigs/kueue/issues/7433"


class Instance(NamedTuple):
    """Kueue's process, with what it knows of its cluster."""

    process: Process
    cache: Cache
    checks: Checks


class Kueue(System):
    name = "kueue"
    kinds: ClassVar[Sequence[type[Object]]] = (
        ClusterQueue,
        LocalQueue,
        Workload,
        ResourceFlavor,
        Cohort,
        WorkloadPriorityClass,
        Topology,
        AdmissionCheck,
        ProvisioningRequestConfig,
        Configuration,
    )
    records = get_args(KueueRecord)
    settings_class = KueueSettings
    queue_label = QUEUE_NAME
    describers = {
        Workload: workload_records,
        ClusterQueue: queue_records,
        Cohort: cohort_records,
        LocalQueue: local_queue_records,
        Configuration: configuration_records,
    }
    switches: ClassVar[Sequence[Switch]] = (
        Switch(
            "admit-after-other-gates",
            "patch",
            "Kueue admits a pod only when no other gate is left",
            _REPORT,
            {QueueingRule: AdmitAfterOtherGates},
        ),
        Switch(
            "rollback-failed-ungate",
            "patch",
            "Kueue gives quota back when it cannot ungate the pod",
            _REPORT,
            {Ungating: RollBackFailedUngate},
        ),
    )

    # The queues that a scenario gives in shorthand have this check.
    implied_check: ClassVar[AdmissionCheck | None] = None

    instance: Instance | None = None

    @cached_property
    def configuration(self) -> Configuration:
        return Configuration.among(self.cluster.first_objects_of(self.cluster.name))

    @cached_property
    def _webhooks(self) -> Webhooks:
        return Webhooks(self.configuration, self.implied_check)

    def components(self) -> dict[str, Start]:
        return {COMPONENT: self._start}

    def webhooks(self) -> Sequence[Step]:
        return [self._webhooks.default_pod]

    def admit_job(self, store: Store, job: Job) -> Job:
        return self._webhooks.default_job(store, job)

    def restore_job(self, store: Store, restoration: Restoration) -> None:
        resume(store, self.configuration, restoration, self.implied_check)

    def start_checks(self, process: Process, client: Client, checks: Checks, groups: PodGroupIndex) -> None:
        """Start the controllers of admission checks, which run in Kueue's own process."""
        # Only a manager has workers.
        checks.register(MULTIKUEUE, lambda check: False)

    def _start(self, process: Process) -> None:
        settings = KueueSettings.of(process.settings)
        client = process.client(settings.kueue_qps, settings.kueue_burst)
        checks = Checks(process, self.implied_check)
        cache = Cache(process, self.configuration, checks, self.instance.cache if self.instance else None)
        self.instance = Instance(process, cache, checks)
        groups = PodGroupIndex(process)
        ProvisioningController(process, client, checks)
        self.start_checks(process, client, checks, groups)
        Scheduler(process, client, cache, checks)
        WorkloadController(process, client, cache, checks)
        BatchJobReconciler(process, client, self.configuration)
        PodReconciler(process, client, groups, self.configuration)
        on_first_topology(process, partial(TopologyUngater, process, client))
        on_first_topology(process, partial(NodeFailureController, process, client))
