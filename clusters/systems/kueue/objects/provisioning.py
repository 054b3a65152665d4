"""The parameters of an admission check that asks the autoscaler for nodes."""

from towtank.clusters.kube.objects import Labels
from towtank.clusters.kube.objects.kinds import ProvisioningConfig

# These are the policies by which several pod sets become one in a request.
SAME_TEMPLATES, SAME_REQUIREMENTS = "IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements"


class ProvisioningRequestConfig(ProvisioningConfig, frozen=True, kw_only=True):
    # Only the pod sets that ask for one of these are provided for. With none, all are.
    managed_resources: tuple[str, ...] = ()
    most_retries: int = 3
    first_backoff: int = 60
    longest_backoff: int = 1800
    # By node label, the pods are to select the value that the request has under this key of its details.
    selector_details: Labels = {}
    merge_policy: str = ""
