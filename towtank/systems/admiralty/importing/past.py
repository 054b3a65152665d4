"""An incident as a history: each proxy pod is a job, which waits from its creation until it is scheduled."""

from collections.abc import Mapping

from towtank.analysis.pods import PodResult
from towtank.clusters.systems.admiralty.keys import PARENT_UID
from towtank.importing.history import History, ObservedJob, ObservedOutcome
from towtank.importing.inventory import ImportedPod, Inventory
from towtank.importing.run_times import RunTimes, around, as_quantiles
from towtank.importing.shapes import Submission
from towtank.importing.system import Fleet

_LIMITS = (
    "A dump lacks the pods and nodes that were deleted before it was taken, and shows no fault of the past.",
    "Times are whole seconds, from several clusters' clocks.",
)


class ProxyPast:
    is_incident = True

    def __init__(self, source: Inventory) -> None:
        self._proxies = {pod.uid: pod for pod in source.pods.values() if pod.placeholder}
        # By the UID of its proxy pod.
        self._jobs: dict[str, ObservedJob] = {}

    def rewind(self, fleet: Fleet) -> None:
        """The pods that wait at the end are submitted again. The delegates of the others run on their nodes."""
        if fleet.stage == "past":
            return
        run_times = RunTimes(self._jobs.values())
        waiting = {uid: job for uid, job in self._jobs.items() if job.outcome == "waiting"}
        for cluster in fleet.clusters.values():
            pods = ((key, pod) for key, pod in cluster.pods.items() if pod.uid not in self._jobs)
            cluster.pods = {key: pod for key, pod in pods if pod.shape.labels.get(PARENT_UID) not in waiting}
        entries = []
        for uid, job in waiting.items():
            entries.append(entry := Submission(job.name, self._proxies[uid].shape, f"Pod {job.real_name}", uid=uid))
            entry.drawn = as_quantiles(run_times.of(job.team)) if entry.shape.finishes else None
        fleet.submissions[:0] = entries

    def set_times(self, fleet: Fleet) -> None:
        for entry in fleet.submissions if fleet.stage == "past" else ():
            entry.at_within = 1.0
            entry.drawn = None if entry.run_for is None else around(entry.run_for)
            if entry.deleted_at is not None:
                entry.deleted_at = max(entry.deleted_at, entry.at + entry.at_within)

    def history(self, fleet: Fleet, clusters: Mapping[str, str]) -> History:
        incident = fleet.incident
        assert incident is not None
        for entry, row in zip(incident.submissions, incident.rows(clusters), strict=True):
            self._jobs[entry.uid] = _observed(row, self._proxies[entry.uid], entry.run_for, incident.length)
        return History(incident.start, incident.length, list(self._jobs.values()), _LIMITS)


def _observed(row: PodResult, proxy: ImportedPod, run_time: float | None, length: float) -> ObservedJob:
    ended = row.deleted if row.finished is None else row.finished
    until = length if ended is None else ended
    outcome: ObservedOutcome = "waiting" if row.scheduled is None else "running"
    if proxy.finished or row.deleted is not None:
        outcome = "finished" if proxy.finished else "deleted"
    return ObservedJob(
        name=row.name,
        real_name=proxy.name,
        namespace=row.namespace,
        team=row.namespace,
        created=row.created,
        waited=(until if row.scheduled is None else row.scheduled) - row.created,
        outcome=outcome,
        admitted=row.scheduled,
        started=row.scheduled,
        ended=ended,
        cluster=row.cluster,
        message=row.message,
        run_time=run_time,
        lasted=run_time or (0.0 if row.running is None else max(until - row.running, 0.0)),
        serves=not proxy.shape.finishes,
    )
