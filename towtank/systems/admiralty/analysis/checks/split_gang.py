"""The pods of one job went to different clusters, since Admiralty places each pod by itself."""

from collections.abc import Iterable

from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import listed, spelled


class SplitGang(BuiltInCheck):
    name = "split-gang"
    meaning = "The pods of one job were placed in more than one cluster"
    advice = "give the job proxy constraints that only one target meets, or try --system multikueue"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # By job, then by pod that has not been lost: its target.
        self._placed: dict[str, dict[str, str]] = {}
        # By job: when it was first split, and the most targets that it was in.
        self._splits: dict[str, tuple[float, list[str]]] = {}

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if copy.role == "proxy" and (job := self.replay.job_of.get(copy.pod)) is not None:
            placed = self._placed.setdefault(job, {})
            placed[copy.pod] = self.replay.rows[copy.pod].cluster
            since, most = self._splits.get(job, (at, []))
            if len(targets := sorted(set(placed.values()))) > max(1, len(most)):
                self._splits[job] = (since, targets)

    def copy_deleted(self, copy: PodCopy, at: float) -> None:
        if copy.role == "proxy" and copy.pod in self.replay.job_of:
            self._placed.get(self.replay.job_of[copy.pod], {}).pop(copy.pod, None)

    def finish(self, end: float) -> Iterable[Finding]:
        for job, (since, targets) in self._splits.items():
            self.report(
                job,
                since,
                f"{job}, a gang of {len(self.replay.pods_of(job))} pods, was split over {spelled(len(targets))} "
                f"clusters ({listed(targets)}): Admiralty places each pod by itself.",
                targets[0],
            )
        return self.findings
