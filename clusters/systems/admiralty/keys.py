"""The labels, annotations and names with which Admiralty marks objects."""

from towtank.clusters.kube.link import Link

PREFIX = "multicluster.admiralty.io/"

PROXY_SCHEDULER = "admiralty-proxy"
CANDIDATE_SCHEDULER = "admiralty-candidate"

# Set by users.
ELECT = PREFIX + "elect"
NO_RESERVATION = PREFIX + "no-reservation"
PROXY_CONSTRAINTS = PREFIX + "proxy-pod-scheduling-constraints"
CONSTRAINTS_FROM_SPEC = PREFIX + "use-constraints-from-spec-for-proxy-pod-scheduling"
NO_PREFIX_LABELS = PREFIX + "no-prefix-label-regexp"

# On chaperons and their pods.
PARENT_UID = PREFIX + "parent-uid"
PARENT_CLUSTER = PREFIX + "parent-cluster-name"
PARENT_NAME = PREFIX + "parent-name"
IS_RESERVED = PREFIX + "is-reserved"
IS_ALLOWED = PREFIX + "is-allowed"
POD_MISSING_SINCE = PREFIX + "pod-missing-since"
POD_FAILED_CREATE = "PodFailedCreate"

# On virtual nodes. The first is both a label and a taint.
VIRTUAL_PROVIDER = "virtual-kubelet.io/provider"
TARGET_NAMESPACE = PREFIX + "target-namespace"
TARGET_NAME = PREFIX + "target-name"
CLUSTER_TARGET_NAME = PREFIX + "cluster-target-name"
HEARTBEAT = "virtual-kubelet.io/last-applied-node-status"

# Not upstream: these belong to the switch `one-allowed-candidate`.
ALLOWED_TARGET = PREFIX + "allowed-target"
IS_WITHDRAWN = PREFIX + "is-withdrawn"
DELEGATE_FINALIZER = PREFIX + "delegate"


def virtual_node_name(link: Link) -> str:
    return "-".join(filter(None, ("admiralty", link.namespace, link.target)))


def finalizer(link: Link) -> str:
    """It keeps a proxy pod until its chaperon in that target is gone."""
    return PREFIX + "-".join(filter(None, (link.namespace, link.target)))
