"""A check that search adds to each scenario that it makes. A scenario file names it like a user's own."""

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log


class KilledPod(BuiltInCheck):
    name = "killed-pod"
    meaning = "Admiralty deleted a proxy pod, or its running delegate, though nobody had removed either"
    cures = ("confirm-missing-chaperon",)

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # By pod and cluster, the name of the chaperon whose pod has a node.
        self._delegates: dict[tuple[str, str], str] = {}
        # Those whose chaperon an agent deleted from under them while the proxy pod was in use, and when.
        self._cut: dict[tuple[str, str], float] = {}
        self._reported: set[str] = set()

    def on_chaperon_written(self, record: log.ChaperonWritten) -> None:
        key = (record.pod, record.cluster)
        if record.verb == "delete" and self._delegates.get(key) == record.name:
            del self._delegates[key]
            if record.by == "admiralty-agent":
                self._cut[key] = record.at

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if copy.role == "delegate":
            self._delegates[copy.pod, copy.cluster] = copy.name
            self._cut.pop((copy.pod, copy.cluster), None)

    def copy_gone(self, copy: PodCopy, at: float) -> None:
        if self._delegates.get((copy.pod, copy.cluster)) == copy.name:
            del self._delegates[copy.pod, copy.cluster]

    def copy_deleted(self, copy: PodCopy, at: float) -> None:
        if copy.role != "proxy" or copy.written.by != "admiralty-agent":
            return
        pod, row = copy.pod, self.pods.rows[copy.pod]
        if pod in self._reported or row.deleted != at:
            return
        if (pod, row.cluster) in self._delegates:
            cause = "its cache did not show the chaperon yet"
        elif (cut := self._cut.get((pod, row.cluster))) is not None:
            cause = f"at {cut:.1f} s it had deleted the chaperon, because a cache lacked the proxy pod or the delegate"
        else:
            return
        self._reported.add(pod)
        detail = f"{pod} had a healthy delegate in {row.cluster}, yet feedback deleted it at {at:.1f} s: {cause}."
        self.report(pod, at, detail, row.cluster)
