"""Changes to MultiKueue that need no patch: those to Kueue, and the manager's configuration."""

from collections.abc import Iterator

from towtank.advising.change import Change, Evidence
from towtank.advising.edits import Configure
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings
from towtank.systems.kueue.advice import KueueAdvice
from towtank.systems.kueue.program import KUEUE

_DISPATCHERS = {"AllAtOnce": "all-at-once", "Incremental": "incremental"}


def manager_settings(evidence: Evidence) -> Iterator[Change]:
    fleet = evidence.plan.fleet
    manager = next(cluster for cluster in fleet.clusters if cluster.is_source)
    settings = MultiKueueSettings.of(manager.settings or fleet.settings)
    for dispatcher, suffix in _DISPATCHERS.items():
        if dispatcher != settings.dispatcher:
            patch = {"multiKueue": {"dispatcherName": f"kueue.x-k8s.io/multikueue-dispatcher-{suffix}"}}
            edits = [Configure(entry, KUEUE, patch) for entry in evidence.sources]
            yield Change("dispatcher", f"Use the {dispatcher} dispatcher", edits)
    workers = 4 * settings.workload_workers
    concurrency = {"controller": {"groupKindConcurrency": {"Workload.kueue.x-k8s.io": workers}}}
    title = f"Raise the Workload controllers' workers from {settings.workload_workers} to {workers}"
    yield Change("workload-workers", title, [Configure(entry, KUEUE, concurrency) for entry in evidence.sources])


class MultiKueueAdvice(KueueAdvice):
    proposers = (*KueueAdvice.proposers, manager_settings)


PART = MultiKueueAdvice
