"""The central scheduler's labels and annotations on pods."""

import re

from towtank.clusters.systems.central.keys import GANG_SIZE, ORIGIN, PARENT_UID
from towtank.manifests.converter import Metadata, SystemManifests
from towtank.manifests.fields import FieldError


class CentralManifests(SystemManifests):
    @staticmethod
    def check_metadata(meta: Metadata) -> None:
        if ORIGIN in meta.labels and PARENT_UID not in meta.labels:
            raise FieldError(["metadata", "labels", ORIGIN], f"marks the central scheduler's copies, with {PARENT_UID}")
        if not re.fullmatch(r"[1-9][0-9]{0,8}", meta.annotations.get(GANG_SIZE, "1")):
            raise FieldError(["metadata", "annotations", GANG_SIZE], "should be a whole number")


PART = CentralManifests
