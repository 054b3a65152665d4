"""Admiralty in a served fleet."""

from collections.abc import Iterable

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.objects import Job, Node, Pod
from towtank.clusters.systems.admiralty import keys
from towtank.kubeapi.pods import finish_status, state_of
from towtank.kubeapi.resource import AGE, NONE, Column, Resource, SystemServing, at
from towtank.manifests.fields import Json, dig, each_of
from towtank.systems.admiralty.manifests import CHAPERON, SUMMARY

_NOT_ELECTED = f"this cluster has no nodes of its own, and without the annotation {keys.ELECT} the pod cannot leave it"


def _marked(annotation: str) -> Column:
    name = annotation.removeprefix(f"{keys.PREFIX}is-").capitalize()
    return Column(name, lambda chaperon: dig(chaperon, "metadata", "annotations", annotation) is not None)


def _scheduled(chaperon: Json) -> object:
    conditions = (each for each in each_of(chaperon, "status", "conditions") if each["type"] == "PodScheduled")
    return next((each.get("reason") or each["status"] for each in conditions), NONE)


_RESOURCES = (
    Resource(
        CHAPERON,
        finish_status,
        has_status=True,
        short_names=("chap",),
        columns=(
            _marked(keys.IS_RESERVED),
            _marked(keys.IS_ALLOWED),
            Column("Scheduled", _scheduled),
            Column("Status", state_of),
            AGE,
            Column("Parent", at("metadata", "annotations", keys.PARENT_NAME), wide=True),
        ),
    ),
    Resource(
        SUMMARY,
        short_names=("mcsum",),
        columns=(Column("CPU", at("allocatable", "cpu")), Column("Memory", at("allocatable", "memory")), AGE),
    ),
)


class AdmiraltyServing(SystemServing):
    resources = _RESOURCES
    profiles = {"proxy": keys.PROXY_SCHEDULER, "candidate": keys.CANDIDATE_SCHEDULER}

    @staticmethod
    def roles(cluster: ClusterSpec) -> list[str]:
        return [role for role, runs in (("proxy", cluster.is_source), ("candidate", cluster.is_target)) if runs]

    @staticmethod
    def warnings(pod: Pod, nodes: Iterable[Node]) -> list[str]:
        is_stranded = keys.ELECT not in pod.annotations and {node.virtual for node in nodes} == {True}
        return [_NOT_ELECTED] if is_stranded else []

    @staticmethod
    def places_each_pod(job: Job, cluster: ClusterSpec) -> bool:
        return keys.ELECT in job.template.annotations and cluster.is_source and cluster.has("admiralty")

    @staticmethod
    def is_inert(annotation: str, value: str, system: str, *, in_job: bool) -> bool:
        return system != "admiralty" and annotation.startswith(keys.PREFIX)


PART = AdmiraltyServing
