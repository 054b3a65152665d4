"""What a run's page is told of queues and of jobs' runs."""

import base64
import json
import zlib
from pathlib import Path

import pytest

from tests.support import run
from towtank.analysis.analyzer import SavedLogAnalyzer
from towtank.analysis.observer import Dispatcher
from towtank.analysis.reader import SavedRun
from towtank.analysis.usage import Usage
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.report.queues import queues_page_data
from towtank.systems.kueue.analysis.usage import UsageReader

GPU = "nvidia.com/gpu"


def unpacked(text):
    return json.loads(zlib.decompress(base64.b64decode(text)))


def usage_of(records):
    Dispatcher([UsageReader(usage := Usage())]).feed(records)
    return usage


def first_queue(records, end):
    """Its figures and its series."""
    data = queues_page_data(usage_of(records), ["c"], end)
    return unpacked(data["rows"])[0], unpacked(data["shelf"]["blocks"][0])[0]


def queue(at, quota, **limits):
    return log.QueueWritten(at, "c", "q", "all", (Flavor("h100", quota, **limits),))


def workload(at, name, held=None, **fields):
    quota = {"cluster_queue": "q", "usage": {"h100": held}} if held else {}
    return log.WorkloadWritten(at, "c", "kueue", "update", name, name, "main", namespace="ml", **quota, **fields)


def test_borrowing_follows_both_the_use_and_the_quota():
    records = [
        queue(-1, {GPU: 4}, borrowing_limit={GPU: 6}),
        workload(10, "train", {GPU: 8}),
        queue(20, {GPU: 6}),
        log.QuotaReclaimed(30, "c", "train", "train", "train", {GPU: 2}, {"h100": {GPU: 2}}),
        workload(40, "train", finished=True),
    ]
    figures, series = first_queue(records, 50)
    assert series["shares"] == [
        {
            "used": [[0, 0], [10, 8], [30, 2], [40, 0]],
            "borrowed": [[0, 0], [10, 8 - 4], [20, 8 - 6], [30, 0]],
            "quota": [[0, 4], [20, 6]],
            "limit": [[0, 4 + 6], [20, 0]],
        }
    ]
    assert figures["shares"][0]["meanUse"] == (8 * 20 + 2 * 10) / 50


def test_amounts_are_in_cores_and_gibibytes():
    figures, _ = first_queue([queue(0, {"cpu": 1500, "memory": 2**31})], 1)
    assert [(share["meanQuota"], share["unit"]) for share in figures["shares"]] == [(1.5, ""), (2, "GiB")]


def test_pending_work_moves_with_its_local_queue_and_stops_waiting_when_it_is_deactivated():
    usage = usage_of(
        [
            workload(1, "one"),
            workload(2, "two"),
            log.LocalQueueWritten(3, "c", "ml", "main", "q"),
            workload(4, "one", {GPU: 1}),
            workload(5, "two", active=False),
        ]
    )
    assert list(usage.queues["c", "q"].waiting) == [(3, 2), (4, 1), (5, 0)]
    assert usage.queue_of_team == {("c", "ml/main"): "q"}


def test_a_long_series_is_averaged_and_keeps_its_area_and_its_peaks():
    # Each of 1,024 seconds has 8 GPUs in use for a quarter of it, of which 4 are borrowed.
    bursts = [each for at in range(1024) for each in (workload(at, "j", {GPU: 8}), workload(at + 0.25, "j", gone=True))]
    figures, series = first_queue([queue(0, {GPU: 4}), *bursts], 1024)
    [share], [drawn] = figures["shares"], series["shares"]
    assert (share["peak"], share["mostBorrowed"], share["averaged"]) == (8, 4, True)
    assert len(drawn["used"]) <= 400
    assert [{amount for _, amount in drawn[name]} for name in ("used", "borrowed")] == [{2}, {1}]


def test_a_released_log_gives_its_usage():
    saved = SavedRun(Path(__file__).parents[2] / "released" / "kueue-sentences")
    shares = usage_of(saved.records()).queues["c", "q"].shares
    # "low" takes 3 CPUs, until "urgent" preempts it for 2.5.
    assert [amount for _, amount in shares["fixed", "cpu"].used] == [3000, 0, 2500]


def test_the_pause_between_a_jobs_turns_does_not_end_its_run():
    turns = """
        targets: [{name: c, nodes: [{name: node, allocatable: {cpu: 1}}]}]
        workload: [{name: job, cluster: c, kind: Job, gang: 1, completions: 3, runFor: 10s}]
    """
    [only] = SavedLogAnalyzer().read(run(turns).records).jobs.runs["job"]
    assert (only.succeeded, only.end - only.start) == (True, pytest.approx(30, abs=4))
