"""What a history's files lack. Without some things there is nothing to replay, and others limit what a replay shows."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.checks import AdmissionCheck
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, LocalQueue, ResourceFlavor
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.errors import InputError
from towtank.importing.inventory import ImportedPod, Inventory
from towtank.importing.run_times import RunTimes
from towtank.systems.kueue.importing.observed import Life
from towtank.systems.kueue.importing.running import is_dispatched
from towtank.systems.kueue.importing.setup import NAMESPACE_NAME, Setup
from towtank.terminal import counted, some

_WORKLOADS = "workloads.kueue.x-k8s.io"
_QUEUES = (
    "clusterqueues,localqueues,cohorts,resourceflavors,topologies,workloadpriorityclasses,admissionchecks,"
    "provisioningrequestconfigs,multikueueconfigs,multikueueclusters"
)
_CONFIGURATION = "kubectl get -n kueue-system -o json configmap kueue-manager-config"
DUMP_ALL = f"  kubectl get -A -o json no,ns,pc,jobs,{_WORKLOADS},{_QUEUES} > dump.json\n  {_CONFIGURATION} >> dump.json"


def as_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def check(clusters: Mapping[str, Inventory], setups: Mapping[str, Setup], lives: Sequence[Life]) -> None:
    """Raises InputError."""
    source = next(iter(clusters))
    if not lives:
        problem = "the files have no Workloads, and those are the history. Kueue may have deleted the finished ones"
        raise InputError(f"{problem}. Add them with:\n  kubectl get -A -o json {_WORKLOADS} > workloads.json")
    if undated := [life.workload.name for life in lives if life.workload.created is None]:
        problem = f"a Workload has no creationTimestamp, so it is not from a cluster ({some(undated, shown=3)})"
        raise InputError(f"{problem}. To dump the cluster:\n{DUMP_ALL}")
    for name, cluster in clusters.items():
        setup, where = setups[name], "the files" if len(clusters) == 1 else f"the files of {name}"
        context = "" if name == source else f" --context {name}"
        if missing := list(_missing_kinds(setup, [life for life in lives if life.home == name])):
            command = f"kubectl{context} get -A -o json {_QUEUES} > queues.json"
            raise InputError(f"{where} have no {' and no '.join(missing)}. Add them with:\n  {command}")
        is_manager = any(is_dispatched(queue, setup) for queue in setup.all(ClusterQueue))
        if name == source and is_manager and len(clusters) == 1:
            problem = "this is a MultiKueue manager, and its jobs ran elsewhere. Add each worker as NAME=FILE, from"
            raise InputError(f"{problem}:\n{DUMP_ALL.replace('kubectl', 'kubectl --context NAME')}")
        if not cluster.has_nodes and (name != source or len(clusters) == 1):
            command = f"kubectl{context} get -o json nodes > nodes.json"
            raise InputError(f"{where} have no nodes, so no job could run. Add them with:\n  {command}")


def _missing_kinds(setup: Setup, lives: Sequence[Life]) -> Iterator[str]:
    """One missing object may really be missing. If a whole kind is, and yet jobs were admitted, it was not dumped."""
    used = {life.admission.cluster_queue for life in lives if life.admission}
    queues = [queue for queue in setup.all(ClusterQueue) if queue.name in used]
    is_needed: dict[type, bool] = {
        ClusterQueue: True,
        LocalQueue: True,
        ResourceFlavor: any(queue.all_flavors for queue in queues),
        AdmissionCheck: any(queue.admission_checks for queue in queues),
        Topology: any(flavor.topology for flavor in setup.all(ResourceFlavor)) and any(life.lag > 1 for life in lives),
    }
    return (kind.__name__ for kind, is_so in is_needed.items() if is_so and not setup.all(kind))


def limits(
    clusters: Mapping[str, Inventory],
    setups: Mapping[str, Setup],
    all_lives: Sequence[Life],
    start: float,
    run_times: RunTimes,
) -> Iterator[str]:
    lives = [life for life in all_lives if life.seen_until >= start]
    yield (
        "A dump shows quotas, queues and nodes as they were in the end. It cannot show one that was changed or removed"
        " along the way, nor a Workload that was deleted before it was taken."
    )
    if any(_is_outside(pod) for cluster in clusters.values() for pod in cluster.pods.values()):
        yield "The pods outside Kueue's queues are those of the end, and run throughout."
    if uncounted := [life for life in lives if life.workload.evictions and not life.workload.past_execution_time]:
        yield f"Kueue kept no time of the earlier runs of {_jobs(uncounted)}, so their observed waits include those."
    if lacking := [name for name, setup in setups.items() if not setup.has_configuration]:
        where = f" of {some(lacking, shown=4)}" if len(setups) > 1 else ""
        yield (
            f"The files{where} lack Kueue's Configuration, so the shipped one is assumed, without fair sharing."
            f" Add it with: {_CONFIGURATION} > kueue.json"
        )
    if any(setup.deletes_finished for setup in setups.values()):
        yield (
            "Kueue is set to delete finished Workloads, so one dump lacks the older jobs. Use --since, or record with:"
            f" kubectl get {_WORKLOADS} -A --watch --output-watch-events -o json"
        )
    if any(not cluster.namespaces and _selects(setups[name]) for name, cluster in clusters.items()):
        yield "A queue selects namespaces by label, and the files have none. Add them with: kubectl get -o json ns"
    if unknown := [life for life in lives if not life.serves and (life.started is None or life.ended is None)]:
        basis = "a guess, since too few have" if run_times.is_guess else "drawn from the team's jobs that have"
        yield f"The run time of {_jobs(unknown)} that did not run to an end is {basis}."
    if vanished := [life for life in lives if life.gone_by is not None]:
        yield f"The end of {_jobs(vanished)} fell between two dumps, so their waits may have been longer than shown."
    if stopped := [life for life in lives if life.outcome in ("deleted", "deactivated") and life.ended is not None]:
        yield (
            f"Of {_jobs(stopped)} that were deleted or deactivated, each runs for as long as it did."
            " One that was waiting then is deleted at the same time."
        )
    if any(
        life.outcome == "finished"
        and life.ran_before > life.workload.evictions * (life.lasted + life.lag + life.starts_in + 1)
        for life in lives
    ):
        yield (
            "Some jobs ran for longer before an eviction than after it, as with checkpoints. The replay starts an"
            " evicted job anew, and gives it the time of its last run, which is then too short."
        )
    if blind := [life for life in lives if life.started is not None and life.ready is None]:
        yield f"No PodsReady shows when {_jobs(blind)} started, so their observed waits end at their admission."
    if any(life.facts is None and life.workload.kind == "Job" and life.workload.reclaimable for life in lives):
        yield "Some Jobs gave part of their quota back early. A replay has them keep it, unless `jobs` are dumped too."
    if earlier := [life for life in lives if life.created < start and life.workload.evictions]:
        yield f"For {_jobs(earlier)} from before --since that were evicted, the state at the start may be wrong."
    has_usage = any(queue.usage_based_admission for setup in setups.values() for queue in setup.all(ClusterQueue))
    if has_usage:
        yield "Admission fair sharing starts from no past usage, since a dump has only that of its end."


def _is_outside(pod: ImportedPod) -> bool:
    return bool(pod.node) and not pod.finished and not any(keys.PREFIX in key for key in pod.shape.labels)


def _selects(setup: Setup) -> bool:
    selectors = (queue.namespace_selector for queue in setup.all(ClusterQueue))
    return any(each.key != NAMESPACE_NAME for selector in selectors if selector for each in selector.requirements)


def _jobs(lives: Sequence[Life]) -> str:
    return counted(len(lives), "job")
