"""The ProvisioningRequest, which asks the autoscaler for room for a whole job. It holds its pod templates itself."""

from typing import ClassVar

from msgspec.structs import replace

from towtank.clusters.kube.objects.meta import Labels, Object, Value
from towtank.clusters.kube.objects.pod import PodSpec
from towtank.clusters.kube.objects.selectors import Toleration

CHECK_CAPACITY = "check-capacity.autoscaling.x-k8s.io"
ATOMIC = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
QUEUED = "queued-provisioning.gke.io"
CLASSES = (CHECK_CAPACITY, ATOMIC, QUEUED)

# A pod names the request that it consumes, and that request's class, in these annotations.
CONSUMES = "autoscaling.x-k8s.io/consume-provisioning-request"
CLASS_NAME = "autoscaling.x-k8s.io/provisioning-class-name"
# GKE labels the nodes that it has provided for a request, and keeps other pods off such nodes with this taint.
QUEUED_LABEL, QUEUED_TAINT = "autoscaling.gke.io/provisioning-request", "cloud.google.com/gke-queued"
QUEUED_TOLERATION = Toleration(QUEUED_TAINT, any_value=True)
MAX_RUN_DURATION, LONGEST_RUN = "maxRunDurationSeconds", 7 * 86400

# Upstream has a condition for each of these. The state is the one that became true last.
ACCEPTED, PROVISIONED, FAILED = "Accepted", "Provisioned", "Failed"
BOOKING_EXPIRED, CAPACITY_REVOKED = "BookingExpired", "CapacityRevoked"


class RequestedPods(Value, frozen=True):
    name: str
    count: int
    spec: PodSpec = PodSpec()
    labels: Labels = {}


class ProvisioningStatus(Value, frozen=True):
    # This is empty until the autoscaler has looked at the request.
    state: str = ""
    message: str = ""
    provisioned_at: float | None = None
    # The class says here where the room is.
    details: Labels = {}


class ProvisioningRequest(Object, frozen=True, kw_only=True):
    first_status: ClassVar[object] = ProvisioningStatus()

    provisioning_class: str = ""
    parameters: Labels = {}
    pod_sets: tuple[RequestedPods, ...] = ()
    status: ProvisioningStatus = ProvisioningStatus()


def run_duration(parameters: Labels) -> int | None:
    """For how many seconds queued provisioning lends its nodes, or None if the parameter is not valid."""
    text = parameters.get(MAX_RUN_DURATION, str(LONGEST_RUN))
    return int(text) if text.isdecimal() and len(text) < 20 and 0 < int(text) <= LONGEST_RUN else None


def on_queued_nodes(spec: PodSpec, request: ProvisioningRequest) -> PodSpec:
    """GKE sends the pods of a queued request to the nodes that it has provided for that request."""
    placement = replace(
        spec.placement,
        node_selector={**spec.placement.node_selector, QUEUED_LABEL: request.uid},
        tolerations=(*spec.placement.tolerations, QUEUED_TOLERATION),
    )
    return replace(spec, placement=placement)
