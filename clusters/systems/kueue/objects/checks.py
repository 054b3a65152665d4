"""Admission checks: the kinds that define one, and its state in a Workload."""

from towtank.clusters.kube.objects import ClusterObject, Labels, Value

# These are the states of an admission check.
PENDING, READY, RETRY, REJECTED = "Pending", "Ready", "Retry", "Rejected"


class AdmissionCheck(ClusterObject, frozen=True, kw_only=True):
    controller: str = ""
    # This names a ProvisioningRequestConfig or a MultiKueueConfig.
    parameters: str = ""


class CheckState(Value, frozen=True):
    name: str
    state: str = PENDING
    message: str = ""
    # After a Retry, the Workload stays out of its queue for this long.
    requeue_after: float = 0.0
    retries: int = 0
    # The check has these added to the job's pods when it starts.
    node_selector: Labels = {}
    annotations: Labels = {}
