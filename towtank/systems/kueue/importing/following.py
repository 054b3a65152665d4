"""Follows each Workload through all the dumps and watch events of its cluster, by its UID."""

from dataclasses import dataclass, field

from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.batch import TRUE
from towtank.files.documents import Document
from towtank.importing.inventory import Inventory
from towtank.importing.versions import Dump, Sighting
from towtank.manifests.fields import dig
from towtank.systems.kueue.importing.workloads import Admission, DumpedWorkload

_DUMPS = ""


@dataclass(slots=True)
class Run:
    """One admission of a Workload, as far as the files show it."""

    admission: Admission | None = None
    ready: float | None = None
    evicted: float | None = None
    # By pod set, this many pods gave their quota back at some time before its end.
    reclaimed: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Followed:
    # This is its latest version.
    workload: DumpedWorkload
    sighting: Sighting
    dumps: list[Dump] = field(default_factory=list)
    # Each run is listed under the number of evictions before it.
    runs: dict[int, Run] = field(default_factory=dict)
    # It was created with this version, which orders it among those of the same second.
    first_version: int = 0
    deleted: float | None = None


@dataclass(slots=True)
class DumpExtent:
    """No dump says when it was taken, only that it was no earlier than its latest time."""

    latest: float = 0.0
    namespaces: set[str] = field(default_factory=set)


class _Extents(dict[Dump, DumpExtent]):
    pass


@dataclass(frozen=True, slots=True)
class JobFacts:
    """What a batch Job tells and its Workload does not."""

    uid: str
    # This is None if the Job ends with its first pods, however many are admitted.
    completions: int | None
    deadline: float | None


def follow(cluster: Inventory, workload: DumpedWorkload, sighting: Sighting) -> None:
    extent = extents(cluster).setdefault(sighting.dump, DumpExtent())
    extent.latest = max(extent.latest, workload.latest, workload.deleted or 0.0)
    extent.namespaces.add(workload.namespace)
    uid = workload.uid or f"{workload.namespace}/{workload.name}/{workload.created}"
    known = cluster.followed.setdefault(uid, Followed(workload, sighting))
    assert isinstance(known, Followed)
    if not sighting.is_before(known.sighting):
        known.workload, known.sighting = workload, sighting
    if sighting.dump not in known.dumps:
        known.dumps.append(sighting.dump)
    if workload.is_new:
        known.first_version = min(known.first_version or sighting.version, sighting.version)
    if workload.deleted is not None or (sighting.is_deletion and known.deleted is None):
        # An event has no time of its own, so it takes that of the latest before it.
        known.deleted = workload.deleted or extent.latest
    if workload.admission:
        run = known.runs.setdefault(workload.evictions, Run())
        if run.admission is None or run.admission.at < workload.admission.at:
            run.admission, run.ready, run.evicted = workload.admission, None, None
        if run.admission.at == workload.admission.at:
            run.ready = min(filter(None, [run.ready, workload.ready]), default=None)
            run.reclaimed = max(run.reclaimed, workload.reclaimable, key=lambda counts: sum(counts.values()))
    elif workload.evicted is not None:
        run = known.runs.setdefault(workload.evictions - 1, Run())
        run.evicted = min(run.evicted or workload.evicted, workload.evicted)


def extents(cluster: Inventory) -> dict[Dump, DumpExtent]:
    found = cluster.followed.setdefault(_DUMPS, _Extents())
    assert isinstance(found, _Extents)
    return found


def all_followed(cluster: Inventory) -> list[Followed]:
    return [each for each in cluster.followed.values() if isinstance(each, Followed)]


def went_unseen(followed: Followed, cluster: Inventory) -> tuple[float, float] | None:
    """If a later dump lacks the Workload: when it was last seen, and by when it had gone."""
    dumps = extents(cluster)
    seen, namespace = max(dumps[each].latest for each in followed.dumps), followed.workload.namespace
    # A dump of one other namespace tells nothing of this one.
    covering = (each for each in dumps.values() if namespace in each.namespaces or len(each.namespaces) > 1)
    gone = min((each.latest for each in covering if each.latest > seen), default=None)
    return None if gone is None else (seen, gone)


def read_job(document: Document) -> JobFacts | None:
    data = document.data
    if data.get("kind") != "Job" or not (uid := dig(data, "metadata", "uid")):
        return None
    completions, deadline = (str(dig(data, "spec", key)) for key in ("completions", "activeDeadlineSeconds"))
    is_in_step = dig(data, "metadata", "annotations", keys.COMPLETIONS_EQUAL_PARALLELISM) in TRUE
    return JobFacts(
        str(uid),
        int(completions[:9]) if completions.isdecimal() and not is_in_step else None,
        float(deadline[:8]) or None if deadline.isdecimal() else None,
    )
