"""The manifest of a MultiKueueConfig."""

from pydantic import Field

from towtank.clusters.systems.multikueue.objects import MultiKueueConfig
from towtank.manifests.converter import Reading, SystemManifests
from towtank.manifests.fields import FieldError, Json, Section, section
from towtank.manifests.names import Name
from towtank.systems.kueue.manifests.referenced import kueue_converter


class _ConfigSpec(Section):
    clusters: list[Name] = Field(min_length=1)


def _parse_config(reading: Reading) -> Json:
    clusters = section(reading.manifest, _ConfigSpec, "spec", remarks=reading.remarks).clusters
    if len(set(clusters)) < len(clusters):
        raise FieldError(["spec", "clusters"], "has a cluster twice; list each once")
    return {"clusters": tuple(clusters)}


CONFIG = kueue_converter(
    "MultiKueueConfig", MultiKueueConfig, _parse_config, lambda config: {"spec": {"clusters": list(config.clusters)}}
)


class MultiKueueManifests(SystemManifests):
    converters = (CONFIG,)


PART = MultiKueueManifests
