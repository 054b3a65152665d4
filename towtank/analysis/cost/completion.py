"""How long the work that has a run time took to complete. It is known only if all of that work finished."""

from typing import Any

from towtank.analysis.cost.meter import HOUR, cpus_and_gpus
from towtank.analysis.latency import spread
from towtank.analysis.pods import PodTable
from towtank.analysis.work import WorkTable


def completion(pods: PodTable, table: WorkTable, end: float, *, all_submitted: bool) -> dict[str, Any] | None:
    """None if no work with a run time was submitted. `all_submitted` says that no such work was still to come."""
    if not (works := [work for work in table.all.values() if work.finite]):
        return None
    counts = {"finished": 0, "running": 0, "waiting": 0}
    cpu_left = gpu_left = 0.0
    for member in (member for work in works for member in work.members):
        if member.work.outcome == "finished" or member.phase == "succeeded":
            counts["finished"] += 1
            continue
        spec = pods.templates[member.row.name].spec
        left = spec.run_for or 0.0
        if member.work.outcome in ("stuck", "cut"):
            counts["running" if member.phase == "running" else "waiting"] += 1
            left -= min(left, end - member.since) if member.phase == "running" else 0.0
        cpus, gpus = cpus_and_gpus(spec.requests)
        cpu_left, gpu_left = cpu_left + cpus * left / HOUR, gpu_left + gpus * left / HOUR
    spans = [(work.created, work.ended) for work in works if work.outcome == "finished" and work.ended is not None]
    known, first = all_submitted and len(spans) == len(works), min(work.created for work in works)
    return {
        "seconds": round(max(finish for _, finish in spans) - first, 3) if known else None,
        **({} if known else {"atLeast": round(end - first, 3)}),
        "perPod": spread(finish - created for created, finish in spans) if known else None,
        **counts,
        "cpuHoursLeft": round(cpu_left, 6),
        "gpuHoursLeft": round(gpu_left, 6),
    }
