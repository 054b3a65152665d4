"""A manager's connections and passes, rebuilt from lines in the form in which the real program logs them."""

import json
import math
from datetime import UTC, datetime

import pytest

from towtank.actors.real.sandbox import Output
from towtank.actors.real.scheduler_log import LogContext, PendingRecords
from towtank.clusters.fleet import log
from towtank.systems.multikueue.real.log import ManagerTranslator

ZERO = 1_000_000_000
URL_OF_B = "https://127.0.0.1:11002/apis"


class Log:
    """Of the manager `hub`, with the workers `a` and `b` and the job `train`."""

    def __init__(self):
        self.output, self.records = Output(), PendingRecords()
        context = LogContext("hub", self.records, ZERO, 0, str, {}, {}, {11001: "a", 11002: "b"})
        self.translator = ManagerTranslator(self.output.follow(), context)
        self.translator.note(log.CheckChanged(0, "hub", "train", "job-train-00000", "train", "Pending"))

    def say(self, at, message, **fields):
        entry = {"ts": datetime.fromtimestamp(ZERO + at, UTC).isoformat(), "msg": message, **fields}
        self.output.file.write(json.dumps(entry, separators=(",", ":")).encode() + b"\n")

    def of_worker(self, at, message, **fields):
        self.say(at, message, logger="multikueue-cluster", name="b", **fields)

    def of_pass(self, at, message, **fields):
        self.say(at, message, logger="multikueue-workload", name="job-train-00000", reconcileID="1", **fields)

    def read(self, kind):
        self.translator.read(math.inf)
        return [record for record in self.records.take(math.inf) if isinstance(record, kind) and record.at]


@pytest.fixture
def hub():
    made = Log()
    yield made
    made.output.file.close()


def test_a_worker_drops_fails_to_connect_and_returns(hub):
    hub.say(3, "Queue reconcile for reconnect", clusterName="b")
    hub.of_worker(4, "Reconcile MultiKueueCluster")
    hub.of_worker(5, "setting client config", error=f'Get "{URL_OF_B}": refused')
    hub.of_worker(6, "Reconcile MultiKueueCluster")
    hub.of_worker(6, "reconnect deferred, backoff not elapsed")
    hub.of_worker(10, "Reconcile MultiKueueCluster")
    for kind in ("Workload", "Job"):
        hub.say(11, "Starting watch", clusterName="b", watchKind=kind)
    hub.of_worker(12, "Reconcile MultiKueueCluster")
    assert [(each.at, each.state, each.reason, each.message) for each in hub.read(log.WorkerConnection)] == [
        (3, "disconnected", "WatchEnded", "a watch ended"),
        (4, "connecting", "", ""),
        (5, "disconnected", "ConnectFailed", 'Get "b/apis": refused'),
        (10, "connecting", "", ""),
        (11, "connected", "", ""),
    ]


def test_a_pass_counts_the_rate_limits_of_workers_alone_and_those_that_it_left_out(hub):
    hub.of_pass(1, "Reconcile Workload")
    hub.of_pass(2, "Waited before sending request", delay=0.75, URL=URL_OF_B)
    hub.of_pass(3, "Waited before sending request", delay=0.5, URL="https://127.0.0.1:11000/apis")
    nominated = {
        "dispatcherName": "kueue.x-k8s.io/multikueue-dispatcher-all-at-once",
        "nominatedWorkerClusterNames": ["b"],
    }
    hub.of_pass(3, "Synchronize nominated worker clusters", **nominated)
    hub.of_pass(4, "Reconcile done, requeueing after 15m0s")
    [ended] = hub.read(log.PassEnded)
    assert (ended.job, ended.began, ended.at, ended.throttled, ended.left_out) == ("train", 1, 4, 0.75, ("a",))
    assert (ended.slowest, ended.waited) == ("", 0)


@pytest.mark.parametrize(
    ("ending", "fields", "slowest"),
    [("Reconcile successful", {}, "a"), ("Reconciler error", {"error": f'Get "{URL_OF_B}": lost'}, "b")],
)
def test_a_slow_pass_is_put_down_to_the_worker_that_its_error_names_or_else_to_one_in_trouble(
    hub, ending, fields, slowest
):
    hub.translator.note(log.Troubled(1, "a", ("hung",)))
    hub.of_pass(2, "Reconcile Workload")
    hub.of_pass(32, ending, **fields)
    assert [(each.slowest, each.waited) for each in hub.read(log.PassEnded)] == [(slowest, 30)]
