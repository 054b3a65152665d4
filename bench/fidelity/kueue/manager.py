"""The part that MultiKueue's manager has in preemption gates, played inside the model's one cluster.

A manager creates each copy with a closed gate, and opens that of a copy which reports that it is blocked. Here a job
comes with an admission gate, which keeps it from the scheduler until its Workload has the preemption gate. An event
that annotates a namespace is the manager's turn to open one. `play` does the same on the real cluster.
"""

from msgspec.structs import replace

import towtank
from towtank.clusters.kube.objects import Job, Namespace
from towtank.clusters.systems.kueue.keys import ADMISSION_GATED_BY
from towtank.clusters.systems.kueue.objects.workload import Workload

TURN = "example.com/turn"


async def play_manager(process: towtank.Process) -> None:
    client, workloads = process.client(qps=100, burst=100), process.informer(Workload)

    async def reconcile(key: str) -> None:
        if key == TURN:
            waiting = sorted(workloads.objects.values(), key=lambda each: each.job)
            blocked = [each for each in waiting if each.status.blocked_on_gate_at and each.preemption_gate_closed]
            if blocked:
                await client.update_status(blocked[0].with_status(gate_opened_at=process.clock.now))
        elif (workload := workloads.objects.get(key)) and workload.annotations.get(ADMISSION_GATED_BY):
            await client.update(replace(workload, has_preemption_gate=True))
            await client.patch(
                Job, workload.namespace, workload.job, towtank.Patch(drop_annotations=(ADMISSION_GATED_BY,))
            )

    def on_workload(old: Workload | None, new: Workload | None) -> None:
        if old is None and new is not None:
            queue.add(new.key)

    def on_namespace(old: Namespace | None, new: Namespace | None) -> None:
        if old is not None and new is not None and new.annotations.get(TURN) not in (None, old.annotations.get(TURN)):
            queue.add(TURN)

    queue = towtank.Controller(process, reconcile, [workloads])
    workloads.on_change(on_workload)
    process.informer(Namespace).on_change(on_namespace)
