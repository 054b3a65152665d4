"""Puts a MultiKueue manager together: it is Kueue, with one more admission check. Workers run plain Kueue."""

from typing import get_args

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.picks import Switch
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.checks import Checks
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE
from towtank.clusters.systems.kueue.pods import PodGroupIndex
from towtank.clusters.systems.kueue.system import Kueue
from towtank.clusters.systems.multikueue import copies
from towtank.clusters.systems.multikueue.log import MultiKueueRecord
from towtank.clusters.systems.multikueue.objects import IMPLIED_CHECK, MultiKueueConfig
from towtank.clusters.systems.multikueue.reconciler import IncrementalDispatcher, WorkloadReconciler
from towtank.clusters.systems.multikueue.remote import (
    Adapters,
    JobAdapter,
    JobAdapterWithoutTtl,
    KeepStartTime,
    PodAdapter,
    StatusCopy,
)
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings
from towtank.clusters.systems.multikueue.workers import GarbageCollector, NoWatchTimeout, WatchTimeout, Workers

_KUEUE = "https://github.com/kubernetes-sigs/kueue"


class MultiKueue(Kueue):
    name = "multikueue"
    kinds = (*Kueue.kinds, MultiKueueConfig)
    records = get_args(MultiKueueRecord)
    settings_class = MultiKueueSettings
    switches = (
        Switch(
            "no-watch-timeout",
            "past bug",
            "MultiKueue waits for ever for a worker's watch to open, as before 0.18.0",
            f"{_KUEUE}/issues/11206",
            {WatchTimeout: NoWatchTimeout},
        ),
        Switch(
            "loss-timer-from-admission",
            "past bug",
            "MultiKueue counts a worker's absence from each job's admission, as before 0.19.0",
            f"{_KUEUE}/pull/12999",
            {copies.LossTimer: copies.LossTimerFromAdmission},
        ),
        Switch(
            "stay-on-evicting-worker",
            "past bug",
            "A job that its worker evicts is offered to no other, as before 0.16.0",
            f"{_KUEUE}/issues/8302",
            {copies.WorkerEviction: copies.StayOnEvictingWorker},
        ),
        Switch(
            "remote-job-without-ttl",
            "patch",
            "A worker's copy of a Job has no TTL, so it stays until its status has been read",
            f"{_KUEUE}/issues/14779",
            {JobAdapter: JobAdapterWithoutTtl},
        ),
        Switch(
            "offer-on-reconnect",
            "patch",
            "When a worker connects, MultiKueue offers it the jobs that have no worker yet",
            "docs/multikueue.md#three-faults-that-towtank-found",
            {copies.Reconnection: copies.OfferOnReconnect},
        ),
        Switch(
            "keep-recorded-worker",
            "patch",
            "A worker that returns with an old copy does not displace the one that runs the job now",
            "docs/multikueue.md#three-faults-that-towtank-found",
            {copies.Winner: copies.KeepRecordedWorker},
        ),
        Switch(
            "keep-start-time",
            "patch",
            "The manager's Job keeps its start time when a worker starts the job again, so its status can be copied",
            "docs/multikueue.md#three-faults-that-towtank-found",
            {StatusCopy: KeepStartTime},
        ),
    )

    implied_check = IMPLIED_CHECK

    _running: tuple[Process, Workers, WorkloadReconciler] | None = None

    def start_checks(self, process: Process, client: Client, checks: Checks, groups: PodGroupIndex) -> None:
        super().start_checks(process, client, checks, groups)
        workers, pods = Workers(process, self.cluster.links, checks), PodAdapter(client, groups)
        adapters: Adapters = {"Job": process.picks.build(JobAdapter, process, client), "Pod": pods, "PodGroup": pods}
        reconciler = WorkloadReconciler(process, client, workers, adapters, self.configuration)
        self._running = process, workers, reconciler
        GarbageCollector(process, workers, adapters)
        if MultiKueueSettings.of(process.settings).dispatcher == "Incremental":
            IncrementalDispatcher(process, client, workers)
        checks.register(MULTIKUEUE, workers.is_active)

    def on_links_changed(self) -> None:
        """The links stand for the MultiKueueClusters, which the manager watches."""
        if self._running is not None and self._running[0].alive:
            _, workers, reconciler = self._running
            workers.configure(self.cluster.links)
            reconciler.look_again_at_all()
