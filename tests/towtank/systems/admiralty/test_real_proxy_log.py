"""The proxy's waits, rebuilt from lines in the form in which the real scheduler logs them."""

import json
import math
import time

import pytest

from towtank.actors.real.sandbox import Output
from towtank.actors.real.scheduler_log import LogContext, PendingRecords, rejections
from towtank.clusters.kube.api.journal import Write
from towtank.clusters.kube.objects import STANDS_FOR, Node, Pod
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.log import Waited, chaperon_written
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.systems.admiralty.real.logs import ProxyTranslator

PORTS = {"a": 11001, "b": 11002}
NO_FIT = '"Unable to schedule pod; no fit; waiting" pod="default/web" err="0/2 nodes are available: 2 ."'


class Log:
    """Of a scheduler that has just begun to try the pod `web`."""

    def __init__(self):
        self.output, self.records, self.zero = Output(), PendingRecords(), math.floor(time.time())
        nodes = {f"virtual-{name}": Node(name=f"virtual-{name}", target=name) for name in PORTS}
        targets = {port: name for name, port in PORTS.items()}
        context = LogContext("source", self.records, self.zero, 10, str, nodes, {"uid": Pod(name="web")}, targets)
        self.translator = ProxyTranslator(self.output.follow(), context)
        for name in PORTS:
            chaperon = PodChaperon(name=f"web-{name}", annotations={STANDS_FOR: "web", keys.PARENT_NAME: "web"})
            self.translator.note(chaperon_written(Write(0, name, "proxy-scheduler", "create", False), chaperon))
        self.say(0, '"Attempting to schedule pod" pod="default/web"')

    def say(self, at, text):
        stamp = time.strftime("%m%d %H:%M:%S", time.gmtime(self.zero + at // 1))
        self.output.file.write(f"I{stamp}.{round(at % 1 * 1e6):06}       5 file.go:1] {text}\n".encode())

    def call(self, at, method, target, rest="", status="200 OK", took=10):
        url = f"https://127.0.0.1:{PORTS[target]}/apis/group/v1alpha1/namespaces/default/podchaperons{rest}"
        self.say(at, f"{method} {url} {status} in {took} milliseconds")

    def poll(self, at, target, *, reserved=False, reason=""):
        self.call(at, "GET", target, "?labelSelector=parent-uid%3Duid")
        annotations = {keys.PARENT_NAME: "web"} | ({keys.IS_RESERVED: "true"} if reserved else {})
        conditions = [{"type": "PodScheduled", "status": "False", "reason": reason}] if reason else []
        item = {"metadata": {"name": f"web-{target}", "annotations": annotations}, "status": {"conditions": conditions}}
        self.say(
            at + 0.001,
            f"Response Body: {json.dumps({'kind': 'PodChaperonList', 'items': [item]}, separators=(',', ':'))}",
        )

    def waits(self):
        self.translator.read(math.inf)
        found = [record for record in self.records.take(math.inf) if isinstance(record, Waited)]
        return [(each.point, each.target, each.outcome, each.reason, round(each.at - each.since, 1)) for each in found]


@pytest.fixture
def said():
    made = Log()
    yield made
    made.output.file.close()


def test_the_calls_of_a_lost_race_are_told_apart_by_step(said):
    said.poll(0.1, "a", reserved=True, reason="SchedulerError")
    said.poll(0.2, "b", reason="Unschedulable")
    said.poll(0.3, "a", reserved=True, reason="SchedulerError")
    said.call(0.4, "PATCH", "a", "/web-a")
    said.poll(0.5, "a", reserved=True, reason="SchedulerError")
    said.say(0.51, '"Plugin failed" err="candidate binding failed" plugin="proxy" pod="default/web" node="virtual-a"')
    assert said.waits() == [
        ("Filter", "a", "reserved", "SchedulerError", 0.0),
        ("Filter", "b", "refused", "Unschedulable", 0.0),
        ("Reserve", "a", "allowed", "SchedulerError", 0.1),
        ("PreBind", "a", "failed-condition", "SchedulerError", 0.0),
    ]


def test_polls_that_cease_without_a_verdict_have_timed_out(said):
    for second in range(30):
        said.poll(second + 0.02, "a")
    said.poll(30.02, "b", reason="Unschedulable")
    said.say(30.1, NO_FIT)
    assert said.waits() == [("Filter", "a", "timeout", "", 30.0), ("Filter", "b", "refused", "Unschedulable", 0.0)]


@pytest.mark.parametrize(
    ("status", "took", "outcome"),
    [("", 30_000, "no-answer"), ("", 2, "error"), ("500 Internal Server Error", 9, "error")],
)
def test_a_failed_call_ends_the_wait(said, status, took, outcome):
    said.call(30.5, "GET", "a", "?labelSelector=parent-uid%3Duid", status, took)
    said.say(30.6, NO_FIT)
    assert [wait[2] for wait in said.waits()] == [outcome]


def test_an_open_cycle_holds_the_log_back_and_a_run_that_ends_keeps_its_finished_waits(said):
    said.poll(1.0, "a", reserved=True)
    said.poll(1.0, "b")
    assert said.waits() == []
    assert said.translator.unsettled_since == 0
    said.translator.cut_short()
    assert [wait[:3] for wait in said.waits()] == [("Filter", "a", "reserved")]


def test_a_message_gives_the_reasons_with_their_plugins():
    message = (
        "0/5 nodes are available: 1 node(s) had untolerated taint {a: b}, 2 , 2 Insufficient nvidia.com/gpu. "
        "preemption: 0/5 nodes are available: 5 Preemption is not helpful for scheduling."
    )
    assert [(each.plugin, each.reason, each.count) for each in rejections(message, "proxy")] == [
        ("TaintToleration", "node(s) had untolerated taint {a: b}", 1),
        ("proxy", "", 2),
        ("NodeResourcesFit", "Insufficient nvidia.com/gpu", 2),
    ]
