"""What a system gives to `towtank export`. The module `exporting` of its package exports a subclass as `PART`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Labels, PodTemplate


class SystemExport:
    # The release that the model follows, as the page names it.
    release: ClassVar[str]
    # Sentences for the page that say what the reader must install first.
    installation: ClassVar[str]
    # The label with which it marks the objects that it makes for a pod. Its value is the UID of that pod.
    parent_label: ClassVar[str]

    def link_manifests(self, links: Sequence[Link]) -> list[dict[str, Any]]:
        """The objects that give a source these links."""
        return []

    def namespace_labels(self, cluster: ClusterSpec, templates: Sequence[PodTemplate]) -> Labels:
        """The labels that a namespace needs in this cluster, if the fleet is sent these pods in that namespace."""
        return {}

    def deployment(self, component: str) -> tuple[str, str] | None:
        """The namespace and the label selector of a component's Deployment, if it is one of this system's."""
        return None
