"""Kueue's sentences, as they are made from codes."""

import pytest

from towtank.clusters.kube.objects import Taint
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.reasons import Reason, message_of

GI = 1024**3


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        (Reason(reasons.WAITING_FOR_QUOTA, "q", "f", "cpu", missing=1500), "for cpu in flavor f, 1500m more needed"),
        (Reason(reasons.WAITING_FOR_QUOTA, "q", "f", "memory", missing=2 * GI), "flavor f, 2Gi more needed"),
        (
            Reason(reasons.EXCEEDS_MAX_QUOTA, "q", "f", "cpu", requested=3000, capacity=4000, assumed=2000),
            "requests (2) + current podset request (3) > maximum capacity (4)",
        ),
        (
            Reason(reasons.UNTOLERATED_TAINT, "q", "f", taint=Taint("spot", "yes", "NoSchedule")),
            "untolerated taint {spot yes NoSchedule <nil>} in flavor f",
        ),
        (Reason(reasons.OTHER, detail="a sentence with {braces}"), "a sentence with {braces}"),
    ],
)
def test_amounts_are_written_as_quantities_and_other_fields_as_they_are(reason, words):
    assert reason.words.endswith(words)


def test_the_causes_of_an_inactive_queue_are_not_in_the_message():
    why = Reason(reasons.CLUSTER_QUEUE_INACTIVE, "q"), Reason(reasons.FLAVOR_NOT_FOUND, "q", "f")
    assert message_of(why) == "ClusterQueue q is inactive"


def test_reasons_are_listed_under_their_pod_sets_and_a_preemption_comes_last():
    why = [
        Reason(reasons.NODE_AFFINITY_MISMATCH, "q", "x", pod_set="leader"),
        Reason(reasons.NODE_AFFINITY_MISMATCH, "q", "y", pod_set="leader"),
        Reason(reasons.RESOURCE_UNAVAILABLE, "q", resource="tpu", pod_set="workers"),
        Reason(reasons.WAITING_FOR_PREEMPTED, "q", targets=2),
    ]
    assert message_of(why) == (
        "couldn't assign flavors to pod set leader: flavor x doesn't match node affinity, flavor y doesn't match node "
        "affinity; couldn't assign flavors to pod set workers: resource tpu unavailable in ClusterQueue. "
        "Pending the preemption of 2 workload(s)"
    )
