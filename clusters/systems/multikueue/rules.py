"""The rules of a pass that upstream once had otherwise. Each class is followed by the one of its past bug."""

from towtank.clusters.systems.kueue.objects import Workload
from towtank.clusters.systems.multikueue.copies import Copies


class LossTimer:
    """From when `worker-lost-timeout` is counted."""

    def start(self, local: Workload, disconnected_at: float) -> float:
        return disconnected_at


class LossTimerFromAdmission(LossTimer):
    def start(self, local: Workload, disconnected_at: float) -> float:
        # That is when the check last changed, to within one write.
        return disconnected_at if local.status.admitted_at is None else local.status.admitted_at


class WorkerEviction:
    """What becomes of a job that its worker evicts."""

    def where(self, copies: Copies) -> str | None:
        """The worker that has evicted its copy. The job is then withdrawn, and offered to all workers again."""
        return copies.earliest(lambda status: status.eviction.at if status.eviction else None)

    def winner(self, copies: Copies) -> str | None:
        return copies.earliest(lambda status: status.admitted_at)


class StayOnEvictingWorker(WorkerEviction):
    def where(self, copies: Copies) -> str | None:
        return super().where(copies) if copies.local.status.eviction else None

    def winner(self, copies: Copies) -> str | None:
        chosen = copies.local.status.worker
        return super().winner(copies) or (chosen if chosen in copies.by_worker else None)
