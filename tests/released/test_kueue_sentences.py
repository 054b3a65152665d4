"""Old event logs give Kueue's reasons only as sentences. A release wrote the folder here, so never rewrite it."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.support import run, scenario
from towtank import log
from towtank.analysis.analyzer import SavedLogAnalyzer
from towtank.analysis.reader import SavedRun
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.scenario.cluster import Source
from towtank.systems.kueue.analysis import KueueAnalysis
from towtank.systems.kueue.analysis.migration import add_connection_reason, add_workload_reasons

FOLDER = Path(__file__).parent / "kueue-sentences"


def causes_in(records):
    return SavedLogAnalyzer().read(records, SavedRun(FOLDER).end).attribution.ranking.summary([])["causes"]


def test_an_old_log_is_explained_with_the_causes_that_its_release_gave():
    """Facts have since gained keys, and words the flavour. The release counted no wait after an eviction."""

    def plain(words):
        return words.replace(" of the flavour fixed", "").replace("; the nodes", ", and the nodes")

    saved = SavedRun(FOLDER)
    causes = causes_in(saved.records())
    parts = {(each["cause"], plain(part["detail"])): part for each in causes for part in each["parts"]}
    for old in (each for each in saved.summary["causes"] if each["cause"] in KueueAnalysis.kinds):
        new = parts[old["cause"], plain(old["detail"])]
        assert plain(new["remedy"]) == old["remedy"]
        assert all(then.items() <= now.items() for then, now in zip(old["facts"], new["facts"], strict=True))


def test_the_causes_come_from_the_codes_whatever_the_sentences_say():
    records = list(SavedRun(FOLDER).records())
    reworded = [replace(each, message="other") if isinstance(each, log.WorkloadWritten) else each for each in records]
    assert causes_in(reworded) == causes_in(records)


def test_a_new_run_writes_the_old_sentences_and_the_codes_that_they_are_read_as():
    def shortened(message):
        """The message of a preemption has since gained the job's UID and the queues' paths."""
        return re.sub(r", JobUID: [^)]*|; preemptor path: .*", "", message)

    def told(records):
        written = (each for each in records if isinstance(each, log.WorkloadWritten))
        return {
            (each.pod, shortened(each.message), tuple(replace(why, queue="") for why in each.reasons))
            for each in written
        }

    # That release ran Admiralty in every fleet, and its objects take up UIDs.
    beside_admiralty = scenario(FOLDER).model_copy(update={"sources": [Source(name="source")]})
    assert told(run(beside_admiralty).records) == told(SavedRun(FOLDER).records())


@pytest.mark.parametrize(
    ("sentence", "reason"),
    [
        ("Workload has overlapping preemption targets with another workload", Reason(reasons.OVERLAPPING_TARGETS)),
        ("Workload no longer fits after processing another workload", Reason(reasons.NO_LONGER_FITS)),
        ("waiting for all admitted workloads to be in PodsReady condition", Reason(reasons.WAITING_FOR_PODS_READY)),
        ("ClusterQueue main is inactive", Reason(reasons.CLUSTER_QUEUE_INACTIVE, "main")),
        ("ClusterQueue main doesn't exist", Reason(reasons.CLUSTER_QUEUE_MISSING, "main")),
        (
            "couldn't assign flavors to pod set main: "
            "insufficient unused quota for memory in flavor a.b, 3Gi more needed",
            Reason(reasons.WAITING_FOR_QUOTA, flavor="a.b", resource="memory", missing=3 * 2**30),
        ),
    ],
)
def test_the_sentences_that_the_folder_lacks_are_read_and_written_alike(sentence, reason):
    old = log.WorkloadWritten(0.0, "c", "kueue", "patch", "job", "job", "main", message=sentence)
    assert add_workload_reasons(old).reasons == (reason,)
    assert reasons.message_of([reason]) == sentence


@pytest.mark.parametrize(
    ("state", "message", "reason"),
    [
        ("disconnected", "a watch ended", "WatchEnded"),
        ("disconnected", "removed from the configuration", "Removed"),
        ("disconnected", "watch establishment timed out", "ConnectFailed"),
        ("connected", "", ""),
    ],
)
def test_an_old_disconnection_gets_its_code(state, message, reason):
    assert add_connection_reason(log.WorkerConnection(0.0, "manager", "w", state, message)).reason == reason
