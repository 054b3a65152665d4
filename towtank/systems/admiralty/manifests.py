"""The manifests of Admiralty's kinds, and its annotations on pods."""

import math
import re
from functools import lru_cache

from msgspec.structs import replace

from towtank.clusters.kube import objects
from towtank.clusters.kube.objects import STANDS_FOR, Labels, PodSpec
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import ClusterSummary, PodChaperon
from towtank.errors import InputError
from towtank.files.documents import parse_documents
from towtank.manifests.converter import Converter, Reading, SystemManifests, metadata_of
from towtank.manifests.core import Room, show_room
from towtank.manifests.fields import FieldError, Json, section, within
from towtank.manifests.placement import Placement
from towtank.manifests.pods import read_spec, read_status, show_spec, show_status, spec_annotations
from towtank.manifests.values import amounts

_VERSION = "multicluster.admiralty.io/v1alpha1"


def _show_chaperon(chaperon: PodChaperon) -> Json:
    return {"spec": show_spec(chaperon.spec), "status": show_status(chaperon.status)}


def _parse_chaperon(reading: Reading) -> Json:
    manifest, meta = reading.manifest, metadata_of(reading.manifest)
    try:
        is_a_time = math.isfinite(float(meta.annotations.get(keys.POD_MISSING_SINCE, 0)))
    except ValueError:
        is_a_time = False
    if not is_a_time:
        raise FieldError(["metadata", "annotations", keys.POD_MISSING_SINCE], "should be a number of model seconds")
    # Admiralty takes a chaperon that does not name its parent to have the parent's name.
    parent = meta.annotations.get(keys.PARENT_NAME) or meta.name
    return {
        "spec": read_spec(manifest, reading.remarks),
        "status": read_status(manifest.get("status", {})),
        "annotations": {STANDS_FOR: parent, keys.PARENT_NAME: parent},
    }


CHAPERON = Converter(
    _VERSION,
    "PodChaperon",
    PodChaperon,
    _parse_chaperon,
    _show_chaperon,
    extras=lambda chaperon: spec_annotations(chaperon.spec),
    is_setup=False,
)
SUMMARY = Converter(
    _VERSION,
    "ClusterSummary",
    ClusterSummary,
    lambda reading: {"allocatable": amounts(section(reading.manifest, Room).allocatable)},
    lambda summary: show_room(summary.allocatable),
    is_setup=False,
)


@lru_cache(maxsize=64)
def _proxy_placement(text: str) -> objects.Placement:
    try:
        documents = parse_documents(text, "its text")
    except InputError as error:
        raise FieldError([keys.PROXY_CONSTRAINTS], str(error)) from None
    with within(keys.PROXY_CONSTRAINTS):
        # No API server checks the labels inside an annotation.
        return Placement.checked(documents[0].data if documents else {}, {"invalid": {}}).placement()


class AdmiraltyManifests(SystemManifests):
    converters = (CHAPERON, SUMMARY)
    election = keys.ELECT

    @staticmethod
    def annotated(spec: PodSpec, annotations: Labels) -> PodSpec:
        try:
            re.compile(annotations.get(keys.NO_PREFIX_LABELS, ""))
        except re.error as error:
            raise FieldError([keys.NO_PREFIX_LABELS], f"not a regular expression: {error}") from None
        text = annotations.get(keys.PROXY_CONSTRAINTS)
        return spec if text is None else replace(spec, cluster_placement=_proxy_placement(text))


PART = AdmiraltyManifests
