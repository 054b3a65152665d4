"""Checks for work that ran in several clusters when it belonged in one."""

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import listed, span, spelled
from towtank.clusters.fleet import log

_WHY = "the proxy moved on to another target while an earlier candidate could still bind"


class DoubleBind(BuiltInCheck):
    """One pod ran in two clusters, at once or after it had finished. A delegate runs from its bind to its end."""

    name = "double-bind"
    meaning = "One pod ran in two clusters at once, or ran again in another after finishing"
    cures = ("one-allowed-candidate",)

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # By pod, then by cluster: the name of the delegate that runs there.
        self._running: dict[str, dict[str, str]] = {}
        # By pod: since when it has run in more than one cluster, and the most clusters at one time.
        self._overlaps: dict[str, tuple[float, tuple[str, ...]]] = {}
        # By pod, then by cluster: when a delegate first succeeded there.
        self._finished: dict[str, dict[str, float]] = {}
        # By pod and cluster: when the repeat run began, and where the pod had finished before.
        self._repeats: dict[tuple[str, str], tuple[float, str]] = {}

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if copy.role == "delegate":
            self._start(copy.written)

    def copy_stopped(self, copy: PodCopy, at: float) -> None:
        if self._running.get(copy.pod, {}).get(copy.cluster) == copy.name:
            self._stop(copy.written)

    def run_ended(self, end: float) -> None:
        for pod in list(self._overlaps):
            self._report_overlap(pod, end, unfinished=True)
        for pod, cluster in list(self._repeats):
            self._report_repeat(pod, cluster, end, unfinished=True)

    def _start(self, record: log.PodWritten) -> None:
        pod, running = record.pod, self._running.setdefault(record.pod, {})
        running[record.cluster] = record.name
        since, most = self._overlaps.get(pod, (record.at, ()))
        if len(running) > max(1, len(most)):
            self._overlaps[pod] = (since, tuple(running))
        if elsewhere := [cluster for cluster in self._finished.get(pod, ()) if cluster != record.cluster]:
            self._repeats.setdefault((pod, record.cluster), (record.at, elsewhere[0]))

    def _stop(self, record: log.PodWritten) -> None:
        pod, running = record.pod, self._running[record.pod]
        del running[record.cluster]
        if record.phase == "Succeeded":
            self._finished.setdefault(pod, {}).setdefault(record.cluster, record.at)
        if (pod, record.cluster) in self._repeats:
            self._report_repeat(pod, record.cluster, record.at)
        if len(running) == 1:
            self._report_overlap(pod, record.at)
        elif not running:
            del self._running[pod]

    def _report_overlap(self, pod: str, at: float, *, unfinished: bool = False) -> None:
        since, most = self._overlaps.pop(pod)
        self.report(
            pod,
            since,
            f"{pod} ran in {spelled(len(most))} clusters at once: {listed(most)}. It ran in more than one "
            f"{span(since, at, unfinished=unfinished)}, because {_WHY}.",
            most[1],
            at - since,
        )

    def _report_repeat(self, pod: str, cluster: str, at: float, *, unfinished: bool = False) -> None:
        since, first = self._repeats.pop((pod, cluster))
        self.report(
            pod,
            since,
            f"{pod} ran again after finishing: it succeeded in {first} at {self._finished[pod][first]:.1f} s, and "
            f"then ran in {cluster} {span(since, at, unfinished=unfinished)}, because {_WHY}.",
            cluster,
            at - since,
        )


class SplitGang(BuiltInCheck):
    """The pods of one job went to different clusters, since Admiralty places each pod by itself."""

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

    def run_ended(self, end: float) -> None:
        for job, (since, targets) in self._splits.items():
            self.report(
                job,
                since,
                f"{job}, a gang of {len(self.replay.pods_of(job))} pods, was split over {spelled(len(targets))} "
                f"clusters ({listed(targets)}): Admiralty places each pod by itself.",
                targets[0],
            )
