"""Turns the log of a real manager into the records of its connections and passes, by the lines of Kueue 0.19."""

import json
import re
from collections import deque
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from towtank.actors.real.sandbox import LOOPBACK, Follower
from towtank.actors.real.scheduler_log import LogContext, Translator
from towtank.clusters.fleet import log
from towtank.clusters.sim.log import BaseRecord
from towtank.clusters.systems.multikueue.log import CONNECT_FAILED, WATCH_ENDED, ConnectionState
from towtank.manifests.values import parse_duration
from towtank.systems.kueue.installation import PROGRAM
from towtank.systems.kueue.real.workloads import job_of

Entry = dict[str, Any]

# Most lines are those of other controllers, and are not worth parsing.
_WORTH_READING = re.compile(r'"logger":"multikueue-(?:workload|cluster)"|"clusterName":')
_PORT = re.compile(rf"https://{re.escape(LOOPBACK)}:(\d+)")
_ENDS = ("Reconcile successful", "Reconcile done", "Reconciler error")


@dataclass(slots=True)
class _Pass:
    began: float
    throttled: float = 0.0
    left_out: tuple[str, ...] = ()


class ManagerTranslator(Translator):
    def __init__(self, follower: Follower, context: LogContext) -> None:
        """The run begins only when every worker is connected."""
        super().__init__(follower, context)
        self._entries: deque[tuple[float, Entry]] = deque()
        self._states: dict[str, ConnectionState] = {}
        # Each worker's last attempt to connect. It is taken out again if the next line says that it was put off.
        self._attempts: dict[str, list[BaseRecord]] = {}
        # The open passes are listed by their reconcileID.
        self._passes: dict[str, _Pass] = {}
        # By the name of each Workload that has the MultiKueue check, the `pod` and the `job` of its records.
        self._dispatched: dict[str, tuple[str, str]] = {}
        # For each worker, when its last trouble ended. It is None while the trouble lasts.
        self._troubled_until: dict[str, float | None] = {}
        self._stops: deque[float] = deque()
        for worker in dict.fromkeys(context.targets.values()):
            if worker != context.cluster:
                self._enter(0.0, worker, "connected")

    def note(self, record: BaseRecord) -> None:
        is_ours = record.cluster == self._context.cluster
        if isinstance(record, log.CheckChanged) and is_ours:
            self._dispatched[record.name] = (record.pod, record.job)
        elif isinstance(record, log.Troubled) and record.cluster in self._states:
            self._troubled_until[record.cluster] = None if record.faults else record.at
        elif isinstance(record, log.Lifecycle) and is_ours and (record.component, record.state) == (PROGRAM, "stopped"):
            self._stops.append(record.at)

    def read(self, until: float) -> None:
        for line in filter(_WORTH_READING.search, self._follower.new_lines()):
            # A program that is killed may leave half a line.
            try:
                entry = json.loads(line)
            except ValueError:
                continue
            self._entries.append(
                (max(0.0, datetime.fromisoformat(entry["ts"]).timestamp() - self._context.zero), entry)
            )
        while self._entries and self._entries[0][0] <= until:
            at, entry = self._entries.popleft()
            if self._stops and self._stops[0] <= at:
                self._stops.popleft()
                self._passes.clear()
                self._states = dict.fromkeys(self._states, "disconnected")
            if entry.get("logger") == "multikueue-workload":
                self._take_pass(at, entry)
            else:
                self._take_connection(at, entry)

    def _take_connection(self, at: float, entry: Entry) -> None:
        said, worker = entry["msg"], entry.get("clusterName") or entry.get("name", "")
        state = self._states.get(worker)
        if said == "Reconcile MultiKueueCluster" and state == "disconnected":
            self._states[worker] = "connecting"
            attempt = self._attempts[worker] = [log.WorkerConnection(at, self._context.cluster, worker, "connecting")]
            self._context.records.add_draft(at, lambda: attempt[0] if attempt else None)
        elif said.startswith("reconnect deferred") and state == "connecting":
            self._states[worker] = "disconnected"
            self._attempts[worker].clear()
        elif said == "Starting watch" and state in ("connecting", "disconnected"):
            self._enter(at, worker, "connected")
        elif said == "Queue reconcile for reconnect" and state:
            self._enter(at, worker, "disconnected", "a watch ended", WATCH_ENDED)
        elif said == "setting client config" and state:
            self._enter(at, worker, "disconnected", self._in_words(entry.get("error", "")), CONNECT_FAILED)

    def _enter(self, at: float, worker: str, state: ConnectionState, message: str = "", reason: str = "") -> None:
        self._states[worker] = state
        self._add(log.WorkerConnection(at, self._context.cluster, worker, state, message, reason))

    def _take_pass(self, at: float, entry: Entry) -> None:
        said, key = entry["msg"], entry.get("reconcileID", "")
        if said == "Reconcile Workload":
            self._passes[key] = _Pass(at)
        elif (under_way := self._passes.get(key)) is None:
            return
        elif said == "Skip Workload":
            del self._passes[key]
        elif said == "Waited before sending request" and self._worker_in(str(entry.get("URL"))):
            under_way.throttled += _seconds(entry["delay"])
        elif said == "Synchronize nominated worker clusters" and entry["dispatcherName"].endswith("all-at-once"):
            nominated = entry["nominatedWorkerClusterNames"] or ()
            under_way.left_out = tuple(worker for worker in self._states if worker not in nominated)
        elif said.startswith(_ENDS):
            self._end(self._passes.pop(key), at, entry)

    def _end(self, ended: _Pass, at: float, entry: Entry) -> None:
        """The log does not time each call. The slow worker is the one that an error names, or else one in trouble."""
        # The records call a lone pod's Workload by the name of the pod.
        name = entry["name"] if entry["name"] in self._dispatched else job_of(entry)[1]
        if name not in self._dispatched:
            return
        error, (pod, job) = entry.get("error", ""), self._dispatched[name]
        troubled = (worker for worker, until in self._troubled_until.items() if until is None or until > ended.began)
        slowest = self._worker_in(error) or next((each for each in troubled if self._states[each] == "connected"), "")
        record = log.PassEnded(
            at=at,
            cluster=self._context.cluster,
            pod=pod,
            name=name,
            job=job,
            began=ended.began,
            throttled=ended.throttled,
            slowest=slowest,
            waited=max(0.0, at - ended.began - ended.throttled) if slowest else 0.0,
            error=self._in_words(error),
            left_out=ended.left_out,
        )
        self._add(record)

    def _worker_in(self, text: str) -> str:
        return self._context.targets.get(int(port[1]), "") if (port := _PORT.search(text)) else ""

    def _in_words(self, error: str) -> str:
        """A relay's port means nothing to a reader."""
        return _PORT.sub(lambda port: self._context.targets.get(int(port[1]), self._context.cluster), error)


def _seconds(delay: float | str) -> float:
    return parse_duration(delay) if isinstance(delay, str) else delay
