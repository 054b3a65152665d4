"""Which of a dump's pods and controllers belong to which job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.topology.annotations import WORKLOAD
from towtank.importing.inventory import ImportedPod, Inventory
from towtank.importing.manifest import Owner
from towtank.importing.shapes import Submission
from towtank.systems.kueue.importing.workloads import Admission, DumpedWorkload


@dataclass(eq=False)
class HeldJob:
    # A job that has finished, or that stands for one in another cluster, has no entry.
    entry: Submission | None
    admission: Admission | None = None
    # By pod set, this many completions are done.
    succeeded: Mapping[str, int] = field(default_factory=dict)
    pods: list[ImportedPod] = field(default_factory=list)
    # Without a Workload, only the job's pods show whether it has been admitted.
    has_workload: bool = True
    # All its pods have nodes, whether or not the dump shows them.
    is_ready: bool = False
    # The job is a worker's copy of this Workload.
    on_manager: DumpedWorkload | None = None


class Owners:
    """Finds the job to which a pod or a controller belongs."""

    def __init__(self, cluster: Inventory) -> None:
        self._controllers = cluster.controllers
        self.by_workload: dict[tuple[str, str], HeldJob] = {}
        self._by_owner: dict[tuple[str, str, str], HeldJob] = {}
        self._by_stem: dict[tuple[str, str], HeldJob] = {}

    def add(self, job: HeldJob, namespace: str, owners: Sequence[Owner]) -> None:
        for owner in owners:
            # A job that was deleted may have left a finished Workload beside that of its successor.
            if job.entry or (owner.kind, namespace, owner.name) not in self._by_owner:
                self._by_owner[owner.kind, namespace, owner.name] = job
            if owner.kind not in ("Job", "Pod", "StatefulSet") and job.entry:
                self._by_stem[namespace, owner.name] = job

    def find(
        self, kind: str, name: str, namespace: str, marks: Mapping[str, str], owners: Sequence[Owner]
    ) -> HeldJob | None:
        """`marks` are the object's own labels and annotations."""
        for key in (WORKLOAD, keys.PREBUILT_WORKLOAD, keys.POD_GROUP_NAME):
            if job := self.by_workload.get((namespace, marks.get(key, ""))):
                return job
        line = [(kind, name), *((owner.kind, owner.name) for owner in owners)]
        for owner_kind, owner_name in line:
            if job := self._by_owner.get((owner_kind, namespace, owner_name)):
                return job
            if parent := self._controllers.get((owner_kind, namespace, owner_name)):
                above = ((owner.kind, owner.name) for owner in parent.meta.owner_references)
                line += [each for each in above if each not in line]
        # The dump may lack the kinds in between. An operator names what it makes after the job.
        for owner in (owner for owner in owners if (owner.kind, namespace, owner.name) not in self._controllers):
            stem = owner.name if owner.kind in ("Job", "JobSet", "RayCluster") else ""
            while stem := stem.rpartition("-")[0]:
                if job := self._by_stem.get((namespace, stem)):
                    return job
        return None
