"""Kueue's Configuration as settings, and the workers of a MultiKueue manager."""

from collections.abc import Iterator

from towtank.importing.admiralty.targets import Target
from towtank.importing.kubernetes import Manifest, PartialModel, Raw
from towtank.importing.kueue.queues import KueueObjects
from towtank.importing.notes import Notes

CONFIG_GROUP = "config.kueue.x-k8s.io"
_DISPATCHERS = {
    "kueue.x-k8s.io/multikueue-dispatcher-all-at-once": "AllAtOnce",
    "kueue.x-k8s.io/multikueue-dispatcher-incremental": "Incremental",
}
_UNMODELLED = ("fairSharing", "admissionFairSharing", "resources", "manageJobsWithoutQueueName")


class _PodsReady(PartialModel):
    # Only v1beta1 has this field.
    enable: bool = False
    timeout: str = ""
    block_admission: bool | None = None


class _MultiKueue(PartialModel):
    gc_interval: str = ""
    worker_lost_timeout: str = ""
    dispatcher_name: str = ""


class _Connection(PartialModel):
    qps: str = ""
    burst: str = ""


class _Controller(PartialModel):
    group_kind_concurrency: dict[str, str] = {}


class _Configuration(PartialModel):
    api_version: str = ""
    wait_for_pods_ready: _PodsReady = _PodsReady()
    multi_kueue: _MultiKueue = _MultiKueue()
    client_connection: _Connection = _Connection()
    controller: _Controller = _Controller()


class _Workers(PartialModel):
    clusters: list[str] = []


def stated_settings(manifest: Manifest, notes: Notes) -> Iterator[tuple[str, str]]:
    config = manifest.read(_Configuration)
    ready, multi = config.wait_for_pods_ready, config.multi_kueue
    timeout, blocks = ready.timeout, ready.block_admission
    if config.api_version.endswith("v1beta1"):
        timeout, blocks = (timeout or "5m", blocks is not False) if ready.enable else ("never", False)
    if multi.dispatcher_name and multi.dispatcher_name not in _DISPATCHERS:
        notes.unmodelled("an external MultiKueue dispatcher", multi.dispatcher_name, "AllAtOnce is used")
    for key in filter(manifest.document.data.get, _UNMODELLED):
        notes.unmodelled(f"{key} in Kueue's Configuration")
    stated: Raw = {
        "wait-for-pods-ready": timeout,
        "block-admission": "true" if blocks else "",
        "dispatcher": _DISPATCHERS.get(multi.dispatcher_name),
        "gc-interval": "never" if multi.gc_interval in ("0", "0s") else multi.gc_interval,
        "worker-lost-timeout": multi.worker_lost_timeout,
        "kueue-qps": config.client_connection.qps,
        "kueue-burst": config.client_connection.burst,
        "workload-workers": config.controller.group_kind_concurrency.get("Workload.kueue.x-k8s.io"),
    }
    yield from ((key, text) for key, text in stated.items() if text)


def workers_of(objects: KueueObjects, notes: Notes) -> list[Target]:
    """A worker serves every namespace. Without a MultiKueueConfig, every MultiKueueCluster counts."""
    configs = objects.of_kind("MultiKueueConfig")
    if len(configs) > 1:
        notes.unmodelled("a second MultiKueueConfig", outcome="every queue may use every worker")
    names = [name for config in configs for name in config.read(_Workers, "spec").clusters]
    return [
        Target(name, "")
        for name in dict.fromkeys(names or [each.name for each in objects.of_kind("MultiKueueCluster")])
    ]
