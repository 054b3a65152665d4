"""What an import knows of MultiKueue: a manager's workers, and its part of Kueue's Configuration."""

from collections.abc import Iterator

from towtank.clusters.systems.kueue.keys import PREFIX, QUEUE_NAME
from towtank.importing.inventory import Inventory, Target
from towtank.importing.manifest import Manifest, Notes
from towtank.importing.shapes import Submission
from towtank.importing.system import Fleet, SystemImporter
from towtank.manifests.fields import Section
from towtank.systems.kueue.importing import GROUP, KueueObject, of_kind

_DISPATCHERS = {
    PREFIX + "multikueue-dispatcher-all-at-once": "AllAtOnce",
    PREFIX + "multikueue-dispatcher-incremental": "Incremental",
}


class _ConfigSpec(Section):
    clusters: list[str] = []


class _Settings(Section):
    gc_interval: str = ""
    worker_lost_timeout: str = ""
    dispatcher_name: str = ""


class MultiKueueImporter(SystemImporter):
    kinds = {GROUP: "MultiKueueCluster MultiKueueConfig"}

    def read(self, manifest: Manifest, notes: Notes) -> KueueObject | None:
        return None if manifest.kind == "Node" else KueueObject(manifest)

    def targets(self, source: Inventory, notes: Notes) -> list[Target]:
        """A worker serves every namespace. Without a MultiKueueConfig, every MultiKueueCluster counts."""
        configs = of_kind(source, "MultiKueueConfig")
        if len(configs) > 1:
            notes.unmodelled("a second MultiKueueConfig", outcome="every queue may use every worker")
        names = [name for config in configs for name in config.read(_ConfigSpec, "spec").clusters]
        names = names or [each.name for each in of_kind(source, "MultiKueueCluster")]
        return [Target(name) for name in dict.fromkeys(names)]

    def route(self, entry: Submission, fleet: Fleet) -> None:
        if not (entry.queue or QUEUE_NAME in entry.shape.labels):
            entry.cluster = fleet.request.source_name if fleet.source.has_nodes else ""
            outcome = "stays in the manager" if entry.cluster else "gets one, as the manager has no nodes"
            fleet.notes.warn(f"work without a queue {outcome}", entry.subject)

    def settings(self, configuration: Manifest, notes: Notes) -> Iterator[tuple[str, str | None]]:
        stated = configuration.read(_Settings, "multiKueue")
        if stated.dispatcher_name and stated.dispatcher_name not in _DISPATCHERS:
            notes.unmodelled("an external MultiKueue dispatcher", stated.dispatcher_name, "AllAtOnce is used")
        yield "dispatcher", _DISPATCHERS.get(stated.dispatcher_name)
        yield "gc-interval", "never" if stated.gc_interval in ("0", "0s") else stated.gc_interval
        yield "worker-lost-timeout", stated.worker_lost_timeout


PART = MultiKueueImporter
