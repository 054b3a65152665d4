import math

import pytest

from tests.clusters.kube.controllers.autoscaler.rig import MINUTE, SCAN, Rig, group, members, node, pod
from tests.support import records, run, scenario
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, Pod, PodStatus
from towtank.errors import InputError


def removal_of(rig, name, patience=60 * MINUTE):
    """The time at which the node is found to be gone, to the second."""
    for _ in range(patience):
        if name not in rig.nodes:
            return round(rig.clock.now)
        rig.wait(1)
    return None


def test_a_node_goes_ten_minutes_after_its_last_pod_has_finished():
    some = group("n")
    with Rig(some, holding=[*members(some, 1), pod("p", on="n-0")]) as rig:
        rig.wait(1000)
        rig.change(Pod, "p", status=PodStatus("Succeeded"))
        assert 1600 <= removal_of(rig, "n-0") <= 1621


def test_a_pod_that_a_scan_sees_starts_the_count_again():
    some = group("n")
    with Rig(some, holding=members(some, 1)) as rig:
        rig.wait(500)
        rig.add(pod("p", on="n-0"))
        rig.wait(20)
        rig.delete(Pod, "p")
        assert 1120 <= removal_of(rig, "n-0") <= 1141


def test_nodes_outside_the_groups_stay_and_so_does_a_groups_minimum():
    some = group("n", least=2)
    with Rig(some, holding=[node("fixed"), *members(some, 4), pod("p", on="n-0")]) as rig:
        rig.wait(60 * MINUTE)
        assert rig.nodes == ["fixed", "n-0", "n-3"]


def test_an_empty_node_stays_while_a_waiting_pod_could_use_it():
    some = group("n", 4)
    with Rig(some, holding=[*members(some, 2), pod("p", 4)]) as rig:
        rig.wait(60 * MINUTE)
        assert rig.nodes == ["n-0"]


@pytest.mark.parametrize(
    ("settings", "earliest"),
    [
        # The empty node is due at 10 minutes, but another group grows at 9.
        ({}, 19 * MINUTE),
        ({"scale_down_delay_after_add": 5 * MINUTE}, 14 * MINUTE),
        ({"scale_down_delay_after_add": 0}, 10 * MINUTE),
        ({"scale_down_after": 30 * MINUTE}, 30 * MINUTE),
    ],
)
def test_an_addition_to_any_group_puts_removals_off(settings, earliest):
    cpus = group("cpu")
    with Rig(cpus, group("gpu", gpu=1), holding=members(cpus, 1), **settings) as rig:
        rig.wait(9 * MINUTE)
        rig.add(pod("p", gpu=1))
        assert earliest <= removal_of(rig, "cpu-0") <= earliest + 21


def test_removal_can_be_turned_off():
    plain, pool = group("plain"), group("pool", consolidate_after=math.inf)
    with Rig(plain, pool, holding=[*members(plain, 1), *members(pool, 1)], scale_down_after=math.inf) as rig:
        rig.wait(1e9)
        assert rig.nodes == ["plain-0", "pool-0"]


@pytest.mark.parametrize(
    ("priority", "left"), [(-10, ["plain-0", "pool-0"]), (-11, ["pool-0"])], ids=["at the cutoff", "below it"]
)
def test_an_expendable_pod_keeps_only_a_node_of_a_node_pool(priority, left):
    plain, pool = group("plain"), group("pool", consolidate_after=0)
    running = [pod(f"on-{name}", on=f"{name}-0", spec={"priority": priority}) for name in ("plain", "pool")]
    with Rig(plain, pool, holding=[*members(plain, 1), *members(pool, 1), *running]) as rig:
        rig.wait(11 * MINUTE)
        assert rig.nodes == left


def test_a_node_pool_goes_by_its_own_delay_whatever_is_added():
    pool = group("pool", consolidate_after=120)
    with Rig(pool, group("gpu", gpu=1), holding=[*members(pool, 1), pod("p", gpu=1)]) as rig:
        # Karpenter validates its decision for 15 s.
        assert 135 <= removal_of(rig, "pool-0") <= 151
        assert list(rig.ordered) == ["gpu-0"]


def test_an_addition_to_a_node_pool_puts_no_removal_off():
    plain = group("plain")
    with Rig(plain, group("pool", gpu=1, consolidate_after=0), holding=members(plain, 1)) as rig:
        rig.wait(9 * MINUTE)
        rig.add(pod("p", gpu=1))
        assert 600 <= removal_of(rig, "plain-0") <= 621


def test_a_node_pool_counts_from_a_pod_that_no_scan_saw():
    pool = group("pool", consolidate_after=120)
    with Rig(pool, holding=members(pool, 1)) as rig:
        rig.wait(100)
        rig.add(pod("brief", on="pool-0"))
        rig.delete(Pod, "brief")
        assert 235 <= removal_of(rig, "pool-0") <= 251


def test_a_node_pool_spares_for_a_while_a_node_that_a_pod_was_waiting_for():
    pool = group("pool", consolidate_after=0)
    with Rig(pool, holding=[*members(pool, 2), pod("p", 4)]) as rig:
        assert 15 <= removal_of(rig, "pool-1") <= 31
        rig.wait(100 - rig.clock.now)
        rig.delete(Pod, "p")
        assert 100 + 20 + 15 <= removal_of(rig, "pool-0") <= 151


def test_a_removal_that_fails_is_tried_again():
    some = group("n")
    with Rig(some, holding=members(some, 1)) as rig:
        rig.wait(9 * MINUTE)
        with rig.clock.running():
            rig.endpoint.set_state("down")
        rig.wait(5 * MINUTE)
        assert rig.nodes == ["n-0"]
        with rig.clock.running():
            rig.endpoint.set_state("up")
        rig.wait(2 * SCAN)
        assert rig.nodes == []


def test_a_group_that_has_lost_a_node_keeps_the_rest_of_its_minimum():
    some = group("n", least=1)
    with Rig(some, holding=members(some, 2)) as rig:
        rig.wait(5 * MINUTE)
        rig.delete(Node, "n-1")
        rig.wait(60 * MINUTE)
        assert rig.nodes == ["n-0"]


BUSY = """
    settings: {settle: 15m}
    targets:
      - name: c
        nodes:
          - {name: plain, allocatable: {cpu: 4}, autoscale: {max: 2, provisioningTime: 30s}}
          - {name: pool, allocatable: {cpu: 8}, autoscale: {max: 1, consolidateAfter: 1m, priority: -1}}
    workload:
      - {name: small, cluster: c, count: 4, every: 2m, runFor: 3m, requests: {cpu: 3}}
      - {name: large, cluster: c, count: 2, every: 10m, runFor: 1m, requests: {cpu: 7}}
"""


def test_skipping_idle_scans_changes_nothing():
    skipping, thorough = run(BUSY), run(BUSY, settings={"skip-idle": "false"})
    assert skipping.summary["pods"]["scheduled"] == 6
    assert skipping.records == thorough.records


@pytest.mark.parametrize(("written", "seconds"), [("0s", 0), ("90", 90), ("1h30m", 5400), ("Never", math.inf)])
def test_consolidate_after_is_a_duration_or_never(written, seconds):
    [nodes] = scenario(BUSY.replace("1m, priority", f"{written}, priority")).targets[0].nodes[1:]
    assert nodes.node_group().consolidate_after == seconds
    assert type(nodes).model_validate(nodes.model_dump()) == nodes


def test_another_value_is_refused():
    with pytest.raises(InputError, match=r"consolidateAfter.*'soon' is not a duration"):
        scenario(BUSY.replace("1m, priority", "soon, priority"))


ENDS_EARLY = """
    targets:
      - name: c
        nodes:
          - {name: idle, count: 1, allocatable: {cpu: 1}, autoscale: {max: 1}}
          - {name: plain, allocatable: {cpu: 2}, autoscale: {max: 1}}
          - {name: pool, allocatable: {memory: 1Gi}, autoscale: {max: 1, consolidateAfter: 2m}}
    workload:
      - {name: a, cluster: c, at: 5m, runFor: 1m, requests: {cpu: 2}}
      - {name: b, cluster: c, at: 5m, runFor: 1m, requests: {memory: 1Gi}}
"""


def test_the_cost_after_a_runs_end_foresees_the_removals_that_a_longer_run_shows():
    short, longer = run(ENDS_EARLY), run(ENDS_EARLY, settings={"settle": "20m"})
    foreseen = [short.summary["modelSeconds"] + each["after"] for each in short.summary["cost"]["afterEnd"]["removed"]]
    seen = records(longer, log.NodeWritten, gone=True)
    assert [each.node.name for each in seen] == ["pool-0", "idle-0", "plain-0"]
    assert [each.at for each in seen] == pytest.approx(foreseen, abs=21)
