"""Gates every pod that names a queue."""

from msgspec.structs import replace

from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.objects import Pod
from towtank.clusters.systems.kueue.objects import ADMISSION_GATE, QUEUE_NAME


def gate_queued_pod(store: Store, pod: Pod) -> Pod:
    if QUEUE_NAME not in pod.labels or ADMISSION_GATE in pod.spec.gates:
        return pod
    return replace(pod, spec=replace(pod.spec, gates=(*pod.spec.gates, ADMISSION_GATE)))
