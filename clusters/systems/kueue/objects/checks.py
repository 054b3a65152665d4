"""Admission checks: the kinds that define one, and its state in a Workload."""

from towtank.clusters.kube.objects import ClusterObject, Labels, Value

# These are the states of an admission check.
PENDING, READY, RETRY, REJECTED = "Pending", "Ready", "Retry", "Rejected"
# These are the controllers of checks that the model has.
MULTIKUEUE, PROVISIONING = "kueue.x-k8s.io/multikueue", "kueue.x-k8s.io/provisioning-request"


class AdmissionCheck(ClusterObject, frozen=True, kw_only=True):
    controller: str = ""
    # This names a ProvisioningRequestConfig or a MultiKueueConfig.
    parameters: str = ""


class CheckState(Value, frozen=True):
    name: str
    state: str = PENDING
    message: str = ""
    # After a Retry, the Workload is not queued again until this long after `changed_at`.
    requeue_after: float = 0.0
    retries: int = 0
    # The check has these added to the job's pods when it starts.
    node_selector: Labels = {}
    annotations: Labels = {}
    # They are added to these pod sets, or with none to all.
    pod_sets: tuple[str, ...] = ()
    # This is a copy of the AdmissionCheck's field, which cannot change.
    controller: str = ""
    # This is `lastTransitionTime`. The provisioning controller leaves it at the time when the check became Pending.
    changed_at: float = 0.0

    def after_eviction(self, now: float) -> "CheckState":
        """Retries are counted until the check has once given another answer."""
        if self.state == PENDING:
            return self
        retries = self.retries + 1 if self.state == RETRY else 0
        return CheckState(self.name, retries=retries, controller=self.controller, changed_at=now)
