"""The manifests of Admiralty's kinds."""

import math

from towtank.clusters.kube.objects import STANDS_FOR
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import ClusterSummary, PodChaperon
from towtank.kubeapi import pods
from towtank.kubeapi.core import Room, show_room
from towtank.kubeapi.resource import Column, Resource, dig, metadata_of, section
from towtank.kubeapi.status import Json
from towtank.kubeapi.tables import AGE, NONE, at, each_of
from towtank.scenario.values import FieldError, amounts

_VERSION = "multicluster.admiralty.io/v1alpha1"


def _show_chaperon(chaperon: PodChaperon) -> Json:
    return {"spec": pods.show_spec(chaperon.spec), "status": pods.show_status(chaperon.status)}


def _parse_chaperon(manifest: Json) -> Json:
    meta = metadata_of(manifest)
    try:
        is_a_time = math.isfinite(float(meta.annotations.get(keys.POD_MISSING_SINCE, 0)))
    except ValueError:
        is_a_time = False
    if not is_a_time:
        raise FieldError(["metadata", "annotations", keys.POD_MISSING_SINCE], "should be a number of model seconds")
    # Admiralty takes a chaperon that does not name its parent to have the parent's name.
    parent = meta.annotations.get(keys.PARENT_NAME) or meta.name
    return {
        "spec": pods.read_spec(manifest),
        "status": pods.read_status(manifest.get("status", {})),
        "annotations": {STANDS_FOR: parent, keys.PARENT_NAME: parent},
    }


def _marked(annotation: str) -> Column:
    name = annotation.removeprefix(f"{keys.PREFIX}is-").capitalize()
    return Column(name, lambda chaperon: dig(chaperon, "metadata", "annotations", annotation) is not None)


def _scheduled(chaperon: Json) -> object:
    conditions = (each for each in each_of(chaperon, "status", "conditions") if each["type"] == "PodScheduled")
    return next((each.get("reason") or each["status"] for each in conditions), NONE)


ADMIRALTY = (
    Resource(
        _VERSION,
        "PodChaperon",
        PodChaperon,
        _show_chaperon,
        _parse_chaperon,
        pods.finish_status,
        remarks=pods.remarks_on_spec,
        has_status=True,
        short_names=("chap",),
        columns=(
            _marked(keys.IS_RESERVED),
            _marked(keys.IS_ALLOWED),
            Column("Scheduled", _scheduled),
            Column("Status", pods.state_of),
            AGE,
            Column("Parent", at("metadata", "annotations", keys.PARENT_NAME), wide=True),
        ),
    ),
    Resource(
        _VERSION,
        "ClusterSummary",
        ClusterSummary,
        lambda summary: show_room(summary.allocatable),
        lambda manifest: {"allocatable": amounts(section(manifest, Room).allocatable)},
        short_names=("mcsum",),
        columns=(Column("CPU", at("allocatable", "cpu")), Column("Memory", at("allocatable", "memory")), AGE),
    ),
)
