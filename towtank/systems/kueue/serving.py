"""Kueue in a served fleet. A scenario or its events set up the queues, so clients only read Kueue's kinds."""

from msgspec.structs import replace

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.objects import Job, Object, Pod
from towtank.clusters.systems.kueue.keys import MULTIKUEUE, QUEUE_NAME, WORKLOAD_PRIORITY
from towtank.clusters.systems.kueue.objects.provisioning import ProvisioningRequestConfig
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue
from towtank.kubeapi.resource import AGE, NONE, Column, Resource, SystemServing, at, pairs
from towtank.manifests.fields import Json, each_of
from towtank.systems.kueue.manifests.queues import CLUSTER_QUEUE, LOCAL_QUEUE
from towtank.systems.kueue.manifests.workload import WORKLOAD


def _nominal_quota(queue: Json) -> str:
    flavors = [flavor for group in queue["spec"]["resourceGroups"] for flavor in group["flavors"]]
    quotas = (
        (flavor["name"], {each["name"]: each["nominalQuota"] for each in flavor["resources"]}) for flavor in flavors
    )
    return "; ".join(f"{name}: {pairs(quota)}" for name, quota in quotas) or NONE


def _condition(name: str) -> Column:
    def cell(workload: Json) -> str:
        conditions = each_of(workload, "status", "conditions")
        return next((each["status"] for each in conditions if each["type"] == name), "False")

    return Column(name, cell)


_RESOURCES = (
    Resource(
        CLUSTER_QUEUE,
        read_only=True,
        short_names=("cq",),
        columns=(
            Column("Cohort", at("spec", "cohortName")),
            Column("Strategy", at("spec", "queueingStrategy")),
            Column("Quota", _nominal_quota),
            AGE,
        ),
    ),
    Resource(
        LOCAL_QUEUE,
        read_only=True,
        short_names=("queue", "lq"),
        columns=(Column("ClusterQueue", at("spec", "clusterQueue")), AGE),
    ),
    Resource(
        WORKLOAD,
        read_only=True,
        short_names=("wl",),
        columns=(
            Column("Queue", at("spec", "queueName")),
            Column("Reserved in", at("status", "admission", "clusterQueue")),
            _condition("Admitted"),
            _condition("Finished"),
            AGE,
            Column("Worker", at("status", "clusterName"), wide=True),
        ),
    ),
)


def _runs_in(cluster: ClusterSpec) -> bool:
    return cluster.has("kueue") or cluster.has("multikueue")


class KueueServing(SystemServing):
    resources = _RESOURCES
    job_annotations = (WORKLOAD_PRIORITY,)

    @staticmethod
    def refusal(thing: Object, cluster: ClusterSpec) -> str:
        if isinstance(thing, ClusterQueue) and not _runs_in(cluster):
            return f"{cluster.name} was started without Kueue; give it a queue in the scenario"
        if isinstance(thing, ProvisioningRequestConfig) and not any(
            type(each) is type(thing) for each in cluster.objects
        ):
            return f"{cluster.name} was started without a ProvisioningRequestConfig; give it one in the scenario"
        return ""

    @staticmethod
    def as_submitted(thing: Pod | Job, cluster: ClusterSpec, *, direct: bool) -> tuple[Pod | Job, Json]:
        keys: Json = {}
        if (priority := thing.annotations.get(WORKLOAD_PRIORITY)) is not None:
            keys["workloadPriority"] = int(priority)
        if not isinstance(thing, Job) or QUEUE_NAME not in thing.labels:
            return thing, keys
        if not _runs_in(cluster):
            # If nothing reads the Job's label, a replay with `queue` would start Kueue there.
            return (replace(thing, labels={}), keys) if direct else (thing, keys | {"queue": thing.labels[QUEUE_NAME]})
        # Kueue sets these two fields itself on a Job that names a queue.
        manager = "" if thing.managed_by == MULTIKUEUE and cluster.has("multikueue") else thing.managed_by
        return replace(thing, suspend=False, managed_by=manager), keys | {"queue": thing.labels[QUEUE_NAME]}

    @staticmethod
    def is_inert(annotation: str, value: str, system: str, *, in_job: bool) -> bool:
        # Each pod of a Job gets the Job's priority in a scenario, where Kueue reads only the Job's.
        return in_job and annotation == WORKLOAD_PRIORITY


PART = KueueServing
