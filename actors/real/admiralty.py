"""What Admiralty's programs need to find in a cluster."""

from collections.abc import Iterator, Sequence

from towtank.actors.real.client import ADMIRALTY_GROUP, ADMIRALTY_VERSION, Manifest
from towtank.actors.real.control_plane import ControlPlane, encoded
from towtank.actors.real.sandbox import LOOPBACK
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import plural
from towtank.clusters.systems.admiralty import keys

AGENT = "admiralty-agent"
# Each kind, and whether it is namespaced.
KINDS = {
    "PodChaperon": True,
    "Target": True,
    "Source": True,
    "ClusterTarget": False,
    "ClusterSource": False,
    "ClusterSummary": False,
}
_WEBHOOK_PORT = 9443
# A pod to create as a dry run, to learn whether the webhook answers yet.
PROBE = {
    "metadata": {"name": "probe", "annotations": {keys.ELECT: ""}},
    "spec": {"containers": [{"name": "main", "image": "none"}]},
}


def definitions() -> Iterator[Manifest]:
    """They accept any field, so they also suit a changed Admiralty."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    for kind, namespaced in KINDS.items():
        yield {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural(kind)}.{ADMIRALTY_GROUP}"},
            "spec": {
                "group": ADMIRALTY_GROUP,
                "names": {"kind": kind, "plural": plural(kind)},
                "scope": "Namespaced" if namespaced else "Cluster",
                "versions": [version],
            },
        }


def target(link: Link, kubeconfig: str) -> Iterator[Manifest]:
    """The Target or ClusterTarget, after the Secret that it names."""
    secret = {"name": f"{link.target}.{'target' if link.namespace else 'cluster-target'}"}
    if not link.is_self:
        metadata = secret | {"namespace": link.namespace or "default"}
        yield {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"config": encoded(kubeconfig)}}
    yield {
        "apiVersion": ADMIRALTY_VERSION,
        "kind": "Target" if link.namespace else "ClusterTarget",
        "metadata": {"name": link.target, "namespace": link.namespace},
        "spec": {"self": True} if link.is_self else {"kubeconfigSecret": secret if link.namespace else metadata},
    }


def webhook(namespaces: Sequence[str], certificate: str) -> Manifest:
    opted_in = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": list(namespaces)}
    url = f"https://{LOOPBACK}:{_WEBHOOK_PORT}/mutate--v1-pod"
    hook = {
        "name": ADMIRALTY_GROUP,
        "clientConfig": {"url": url, "caBundle": encoded(certificate)},
        "namespaceSelector": {"matchExpressions": [opted_in]},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1", "v1beta1"],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "admiralty"},
        "webhooks": [hook],
    }


def prepare_agent(plane: ControlPlane) -> dict[str, str]:
    """Puts the webhook's certificate where the agent looks for it. Returns the variables that the agent reads."""
    for name, text in (("tls.crt", plane.credentials.certificate), ("tls.key", plane.credentials.key)):
        plane.sandbox.write(f"k8s-webhook-server/serving-certs/{name}", text)
    return {
        "VKUBELET_POD_IP": LOOPBACK,
        "VKUBELET_CSR_SIGNER_NAME": "kubernetes.io/kubelet-serving",
        "SOURCE_CLUSTER_ROLE_NAME": "source",
        "CLUSTER_SUMMARY_VIEWER_CLUSTER_ROLE_NAME": "viewer",
    }
