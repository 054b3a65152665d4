"""`chaperon-failure-status`: a chaperon whose pod cannot be created says so, and Filter rejects it at once."""

from towtank.clusters.kube.api.errors import Forbidden
from towtank.clusters.kube.objects import Condition, PodStatus
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.chaperon import FailedCreate


class ReportFailedCreate(FailedCreate):
    def status(self, refusal: Forbidden) -> PodStatus | None:
        # The phase stays empty, so the controller still tries again to create the pod.
        return PodStatus(scheduled=Condition(False, keys.POD_FAILED_CREATE, str(refusal)))
