"""Admiralty in an exported case, as its Helm chart installs it."""

from collections.abc import Sequence
from typing import Any

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Labels, PodTemplate
from towtank.clusters.systems.admiralty import keys
from towtank.exporting.steps import SystemExport
from towtank.systems.admiralty.manifests import CHAPERON

API_VERSION = CHAPERON.api_version
_NAMESPACE = "admiralty"
# By component, the label `component` of its Deployment in Admiralty's chart.
_DEPLOYMENTS = {
    "admiralty-agent": "controller-manager",
    "proxy-scheduler": "proxy-scheduler",
    "candidate-scheduler": "candidate-scheduler",
}


class AdmiraltyExport(SystemExport):
    release = "Admiralty 0.17.0"
    installation = (
        f"Each cluster needs Admiralty in the namespace `{_NAMESPACE}`. "
        "Each Target needs a kubeconfig Secret of its own name."
    )
    parent_label = keys.PARENT_UID

    def link_manifests(self, links: Sequence[Link]) -> list[dict[str, Any]]:
        return [target_manifest(link, link.target, _NAMESPACE) for link in links]

    def namespace_labels(self, cluster: ClusterSpec, templates: Sequence[PodTemplate]) -> Labels:
        opted_in = cluster.is_source and any(keys.ELECT in each.annotations for each in templates)
        return {"multicluster-scheduler": "enabled"} if opted_in else {}

    def deployment(self, component: str) -> tuple[str, str] | None:
        return (_NAMESPACE, f"component={_DEPLOYMENTS[component]}") if component in _DEPLOYMENTS else None


def target_manifest(link: Link, secret: str, secret_namespace: str) -> dict[str, Any]:
    """A Target has its Secret in its own namespace, so `secret_namespace` is only for a ClusterTarget."""
    metadata, reference = {"name": link.target}, {"name": secret}
    if link.namespace:
        metadata["namespace"] = link.namespace
    else:
        reference["namespace"] = secret_namespace
    return {
        "apiVersion": API_VERSION,
        "kind": "Target" if link.namespace else "ClusterTarget",
        "metadata": metadata,
        "spec": {"self": True} if link.is_self else {"kubeconfigSecret": reference},
    }


PART = AdmiraltyExport
