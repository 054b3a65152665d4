"""The rules of a pass that a switch can change. Each class is followed by the one of its past bug, or of its patch."""

from collections.abc import Iterable

from towtank.clusters.systems.kueue.objects import Workload
from towtank.clusters.systems.multikueue.copies import Copies
from towtank.clusters.systems.multikueue.dispatcher import awaits_nomination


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

    def keeper(self, copies: Copies) -> str | None:
        """The worker that keeps the job although no copy is admitted."""
        return None


class StayOnEvictingWorker(WorkerEviction):
    def where(self, copies: Copies) -> str | None:
        return super().where(copies) if copies.local.status.eviction else None

    def keeper(self, copies: Copies) -> str | None:
        chosen = copies.local.status.worker
        return chosen if chosen in copies.by_worker else None


class Winner:
    """Which of the admitted copies stays. All others are deleted."""

    def among(self, copies: Copies) -> str | None:
        """The worker that is already recorded has no advantage, so one that returns with an older copy displaces it."""
        return copies.earliest(lambda status: status.admitted_at)


class KeepRecordedWorker(Winner):
    def among(self, copies: Copies) -> str | None:
        recorded = copies.local.status.worker
        if (copy := copies.by_worker.get(recorded)) is not None and copy.admitted:
            return recorded
        return super().among(copies)


class Reconnection:
    """Which Workloads get a pass when a worker connects, besides those that have a copy there."""

    def to_look_at(self, workloads: Iterable[Workload]) -> list[Workload]:
        return []


class OfferOnReconnect(Reconnection):
    def to_look_at(self, workloads: Iterable[Workload]) -> list[Workload]:
        return [workload for workload in workloads if workload.holds_quota and awaits_nomination(workload)]
