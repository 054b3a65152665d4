"""Submits the later pods of a Job that has more completions than it runs at once.

Such a pod waits for nothing until its turn comes, which is when another of its pod set succeeds. So that is when the
analysis is told of it. A pod whose turn never comes has no row, and its job is then unfinished.
"""

from collections import deque
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from towtank.clusters.fleet import log


class Turns:
    """It must see each record first, since it feeds a `Submitted` to all observers before that record."""

    def __init__(self, feed: Callable[[Iterable[log.Record]], object]) -> None:
        self._feed = feed
        # For each pod that has yet to succeed: the pods of its set whose turn has not come, and its own submission.
        self._later: dict[str, deque[str]] = {}
        self._submitted: dict[str, log.Submitted] = {}

    def on_job_submitted(self, record: log.JobSubmitted) -> None:
        first = set(record.pods) if record.turns else set()
        for pods in record.turns:
            later = deque(pod for pod in pods if pod not in first)
            self._later |= {pod: later for pod in pods if pod in first}

    def on_submitted(self, record: log.Submitted) -> None:
        if record.replaces in self._later:
            self._later[record.pod] = self._later[record.replaces]
        if record.pod in self._later:
            self._submitted[record.pod] = record

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.phase == "Succeeded" and (later := self._later.pop(record.pod, None)) is not None:
            done = self._submitted.pop(record.pod)
            if later:
                self._later[pod := later.popleft()] = later
                self._feed([replace(done, at=record.at, pod=pod, replaces="")])
