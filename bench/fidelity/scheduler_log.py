"""Follows what the real scheduler says that it does. Scores and queue moves show nowhere else."""

from collections import Counter

from bench.fidelity.attempt import Attempt
from towtank.actors.real import klog

FLAGS = ["--vmodule=schedule_one=10,scheduling_queue=5,eventhandlers=4,preemption=2"]


class SchedulerLog:
    def __init__(self) -> None:
        # In the order in which they ended.
        self.attempts: list[Attempt] = []
        # How often the scheduler's handlers saw each thing, such as ("Add event for node", "a").
        self.seen: Counter[tuple[str, str]] = Counter()
        # Pods that are being tried, or are in the active or the backoff queue.
        self.busy: set[str] = set()
        self._open: dict[str, Attempt] = {}

    def take(self, line: str) -> None:
        if (parts := klog.parse(line)) is None:
            return
        _, said, fields = parts
        pod = fields.get("pod", "").rpartition("/")[2]
        if " event for " in said:
            self.seen[said, pod or fields.get("node", "")] += 1
        match said:
            case "Attempting to schedule pod":
                self._open[pod] = Attempt(pod)
            case "Plugin scored node for pod":
                self._open[pod].scores.setdefault(fields["node"], {})[fields["plugin"]] = int(fields["score"])
            case "Preemptor Pod preempted victim Pod":
                self._open[pod].victims.add(fields["victim"].rpartition("/")[2])
            case "Successfully bound pod to node":
                self._open[pod].node = fields["node"]
                self.attempts.append(self._open.pop(pod))
                self.busy.discard(pod)
            case "Unable to schedule pod; no fit; waiting" | "Error scheduling pod; retrying":
                self._open[pod].message = fields["err"]
                self.attempts.append(self._open.pop(pod))
            case "Pod moved to an internal scheduling queue":
                (self.busy.discard if fields["queue"] == "Unschedulable" else self.busy.add)(pod)
            case "Delete event for unscheduled pod" if pod not in self._open:
                self.busy.discard(pod)
