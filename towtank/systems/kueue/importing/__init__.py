"""What an import knows of Kueue.

`setup` keeps a cluster's Kueue objects as manifests. `workloads` reads one Workload, and `dumps` makes entries of the
jobs that a cluster holds, with `ownership` and `running`. `jobs` does for the other entries what Kueue's webhooks
would, and `checks` warns of all that will keep a job from being admitted.

For a history, `following` joins the versions of each Workload, `observed` tells what became of it, and `past` puts it
into the scenarios. `completeness` and `impossible` say how far the files can be trusted.
"""

from collections.abc import Mapping
from dataclasses import replace

from towtank.clusters.systems.kueue import keys
from towtank.files.documents import Document
from towtank.importing.inventory import Inventory
from towtank.importing.manifest import Manifest, Meta, Notes
from towtank.importing.shapes import PodShape
from towtank.importing.system import Fleet, SystemImporter
from towtank.importing.versions import Sighting
from towtank.systems.kueue.importing import checks, completeness, dumps, following, jobs, setup
from towtank.systems.kueue.importing.past import KueuePast
from towtank.systems.kueue.importing.workloads import DumpedWorkload, read_workload
from towtank.systems.kueue.manifests.referenced import GROUP


class KueueImporter(SystemImporter):
    kinds = {GROUP: f"Workload {' '.join(setup.KINDS)}"}
    configurations = {f"config.{GROUP}": "Configuration"}
    resources = ("workloads",)
    followed_kinds = ("Workload",)
    dump_command = completeness.DUMP_ALL
    labels = (keys.QUEUE_NAME, keys.PRIORITY_CLASS, keys.MAX_EXEC_TIME)

    def read(self, manifest: Manifest, notes: Notes) -> setup.KueueObject | DumpedWorkload | None:
        if manifest.kind == "Node":
            return None
        return read_workload(manifest) if manifest.kind == "Workload" else setup.read_object(manifest, notes)

    def follow(self, cluster: Inventory, manifest: Manifest, sighting: Sighting) -> None:
        following.follow(cluster, read_workload(manifest), sighting)

    def read_other(self, document: Document, notes: Notes, *, is_skipped: bool) -> object:
        found = setup.read_installation(document, notes) or (None if is_skipped else following.read_job(document))
        return found or (checks.read_skipped(document.data) if is_skipped else None)

    def read_shape(self, manifest: Manifest, meta: Meta, shape: PodShape) -> PodShape:
        marks = {key: meta.annotation(key) for key in meta.annotations if keys.PREFIX in key}
        if marks:
            kept = {key: text for key, text in marks.items() if jobs.is_kept_on_pods(key)}
            shape = replace(shape, annotations=shape.annotations | kept, marks=shape.marks | marks)
        if written := shape.spec.get("schedulingGates"):
            # The model's Kueue adds its own gates again.
            gates = [gate for gate in written if not gate["name"].startswith(keys.PREFIX)]
            shape = replace(shape, spec=shape.spec | {"schedulingGates": gates})
        return shape

    def stands_alone(self, cluster: Inventory) -> bool:
        return setup.runs_kueue(cluster)

    def past(self, clusters: Mapping[str, Inventory], since: float | None) -> KueuePast | None:
        is_used = any(each.followed or setup.runs_kueue(each) for each in clusters.values())
        return KueuePast(clusters, since) if is_used else None

    def gather(self, fleet: Fleet) -> None:
        setups = setup.setups_of(fleet)
        # An incident is made of the pods that the dumps show, whatever admitted them.
        held = dumps.Dumps(fleet, setups, with_jobs=not fleet.request.incident)
        fleet.submissions[:] = jobs.in_groups(
            [each for each in fleet.submissions if not held.covers(each)], fleet.notes
        )
        for entry in fleet.submissions:
            jobs.join(entry, fleet, setups)
        fleet.submissions[:0] = held.entries
        checks.refuse_skipped(fleet, setups, held)
        for name, each in setups.items():
            each.write(fleet.clusters[name], fleet)

    def prepare(self, fleet: Fleet) -> None:
        checks.warn_of_closed_queues(fleet)


PART = KueueImporter
