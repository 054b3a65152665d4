"""Changes to MultiKueue that need no patch: those to Kueue, and the manager's configuration."""

from collections.abc import Iterator
from functools import partial

from towtank.advising.change import Change, Evidence, as_yaml, set_in_sources, set_setting
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings
from towtank.systems.kueue.advice import KueueAdvice

_CONFIG = "In the manager, in the Configuration of the ConfigMap kueue-manager-config, set"
_DISPATCHERS = {"AllAtOnce": "all-at-once", "Incremental": "incremental"}


def manager_settings(evidence: Evidence) -> Iterator[Change]:
    fleet = evidence.plan.fleet
    manager = next(cluster for cluster in fleet.clusters if cluster.is_source)
    settings = MultiKueueSettings.of(manager.settings or fleet.settings)
    for dispatcher, suffix in _DISPATCHERS.items():
        if dispatcher != settings.dispatcher:
            text = as_yaml({"multiKueue": {"dispatcherName": f"kueue.x-k8s.io/multikueue-dispatcher-{suffix}"}})
            apply = partial(set_setting, "dispatcher", dispatcher)
            yield Change("dispatcher", f"Use the {dispatcher} dispatcher", apply, _CONFIG, text)
    workers = 4 * settings.workload_workers
    text = as_yaml({"controller": {"groupKindConcurrency": {"Workload.kueue.x-k8s.io": workers}}})
    title = f"Raise the Workload controllers' workers from {settings.workload_workers} to {workers}"
    yield Change("workload-workers", title, partial(set_in_sources, "workload-workers", workers), _CONFIG, text)


class MultiKueueAdvice(KueueAdvice):
    proposers = (*KueueAdvice.proposers, manager_settings)


PART = MultiKueueAdvice
