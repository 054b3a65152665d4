"""The manifests of Kueue's kinds. It reads v1beta1 and v1beta2, and shows v1beta2."""

import re
from collections.abc import Iterable

from towtank.clusters.systems.kueue.keys import WORKLOAD_PRIORITY
from towtank.manifests.converter import Metadata, SystemManifests
from towtank.manifests.fields import FieldError, Json
from towtank.systems.kueue.manifests import configuration, provisioning, queues, referenced, workload


class KueueManifests(SystemManifests):
    converters = (
        configuration.CONFIGURATION,
        referenced.TOPOLOGY,
        referenced.FLAVOR,
        referenced.ADMISSION_CHECK,
        provisioning.CONFIG,
        referenced.PRIORITY_CLASS,
        queues.COHORT,
        queues.CLUSTER_QUEUE,
        queues.LOCAL_QUEUE,
        workload.WORKLOAD,
    )

    @staticmethod
    def check_metadata(meta: Metadata) -> None:
        if not re.fullmatch(r"-?[0-9]{1,10}", meta.annotations.get(WORKLOAD_PRIORITY, "1")):
            raise FieldError(["metadata", "annotations", WORKLOAD_PRIORITY], "should be a whole number")

    @staticmethod
    def settings(manifest: Json) -> Iterable[tuple[str, str]]:
        return configuration.settings_of(manifest) if manifest["kind"] == configuration.CONFIGURATION.kind else ()


PART = KueueManifests
