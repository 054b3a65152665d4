"""How long the work takes to complete. A run ends soon after its last pod is scheduled, so the rest is projected."""

from typing import Any

from towtank.analysis.cost.meter import HOUR, cpus_and_gpus
from towtank.analysis.latency import spread
from towtank.analysis.pods import PodTable


def completion(pods: PodTable, end: float, *, all_submitted: bool) -> dict[str, Any] | None:
    """Over the pods that have a `runFor`, and were neither refused nor deleted before they finished. None if none."""
    counts = {"finished": 0, "running": 0, "waiting": 0}
    # When each was submitted, and when it finished or should.
    spans: list[tuple[float, float]] = []
    first, cpu_left, gpu_left = end, 0.0, 0.0
    for row in pods.rows.values():
        spec = pods.templates[row.name].spec
        if spec.run_for is None or row.refused is not None:
            continue
        # A pod that was lost counts here, so that its replacement does not look like a fresh start.
        first = min(first, row.created)
        if row.finished is not None:
            counts["finished"] += 1
            spans.append((row.created, row.finished))
        elif row.deleted is None:
            left = spec.run_for
            if row.scheduled is not None:
                left = max(0.0, (row.scheduled if row.running is None else row.running) + spec.run_for - end)
                spans.append((row.created, end + left))
            counts["waiting" if row.scheduled is None else "running"] += 1
            cpus, gpus = cpus_and_gpus(spec.requests)
            cpu_left, gpu_left = cpu_left + cpus * left / HOUR, gpu_left + gpus * left / HOUR
    if not any(counts.values()):
        return None
    known = all_submitted and not counts["waiting"]
    return {
        "seconds": round(max(finish for _, finish in spans) - first, 3) if known else None,
        "perPod": None if counts["waiting"] else spread(finish - created for created, finish in spans),
        **counts,
        "cpuHoursLeft": round(cpu_left, 6),
        "gpuHoursLeft": round(gpu_left, 6),
    }
