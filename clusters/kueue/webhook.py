"""Gates every pod that names a queue."""

from msgspec.structs import replace

from clusters.api.store import Store
from clusters.objects import Pod, marks


def gate_queued_pod(store: Store, pod: Pod) -> Pod:
    if marks.QUEUE_NAME not in pod.labels or marks.ADMISSION_GATE in pod.spec.gates:
        return pod
    return replace(pod, spec=replace(pod.spec, gates=(*pod.spec.gates, marks.ADMISSION_GATE)))
