import pytest
from msgspec.structs import replace

from towtank.clusters.kube.objects import Node, Placement, Pod, PodSpec, Taint
from towtank.clusters.kube.objects.pod import PodTerm
from towtank.clusters.kube.objects.selectors import LabelSelector, Requirement
from towtank.clusters.kube.scheduler.cache import Cache, CacheError

WEB = LabelSelector((Requirement("app", "In", ("web",)),))


def pod(name, node="", **spec):
    return Pod(name=name, uid=name, node=node, labels={"app": "web"}, spec=PodSpec({"cpu": 1000}, **spec))


def cache_of(*names):
    cache = Cache()
    for name in names:
        cache.set_node(Node(name=name, labels={"topology.kubernetes.io/zone": name[0]}))
    return cache


def cpu(cache):
    return {node.name: node.requested.get("cpu", 0) for node in cache.snapshot().nodes}


def test_an_assumed_pod_takes_room_until_it_is_forgotten():
    cache = cache_of("a")
    assumed = cache.assume(pod("web"), "a")
    assert cpu(cache) == {"a": 1000}
    cache.forget(assumed)
    assert cpu(cache) == {"a": 0}


def test_a_binding_replaces_the_assumed_pod_even_on_another_node():
    cache = cache_of("a", "b")
    assumed = cache.assume(pod("web"), "a")
    cache.add_pod(pod("web", "b"))
    assert cpu(cache) == {"a": 0, "b": 1000}
    assert not cache.is_assumed(assumed)


def test_only_the_assumed_copy_can_be_forgotten():
    cache = cache_of("a")
    cache.assume(pod("web"), "a")
    with pytest.raises(CacheError, match="was assumed on a"):
        cache.forget(pod("web"))
    with pytest.raises(CacheError, match="can't be assumed"):
        cache.assume(pod("web"), "a")


def test_a_pod_may_come_before_its_node_and_outlive_it():
    cache = Cache()
    cache.add_pod(pod("web", "a", placement=Placement(anti_affinity=(PodTerm("zone", WEB),))))
    for _ in range(2):
        assert (cpu(cache), cache.snapshot().pods_with_affinity) == ({}, [])
        cache.set_node(Node(name="a"))
        assert (cpu(cache), len(cache.snapshot().pods_with_affinity)) == ({"a": 1000}, 1)
        cache.remove_node("a")


def test_a_snapshot_stands_still_while_the_cache_moves_on():
    cache = cache_of("a")
    [seen] = cache.snapshot().nodes
    cache.add_pod(pod("web", "a"))
    assert seen.matching(WEB) == []
    cache.set_node(Node(name="b"))
    assert cache.snapshot().by_name["a"].matching(WEB) == [pod("web", "a")]


def test_zones_take_turns():
    assert list(cpu(cache_of("a1", "a2", "a3", "b1", "c1", "b2"))) == ["a1", "b1", "c1", "a2", "b2", "a3"]


def test_a_snapshot_sums_up_what_lets_plugins_skip():
    cache, odd = cache_of("a"), Node(name="b", taints=(Taint("spot"),), unschedulable=True)
    cache.set_node(odd)
    cache.set_node(replace(odd, unschedulable=False))
    cache.add_pod(pod("low", "a", priority=-5))
    cache.add_pod(pod("high", "a", priority=7))
    seen = cache.snapshot()
    assert (seen.any_tainted, seen.any_cordoned, seen.lowest_priority) == (True, False, -5)
    cache.remove_node("b")
    cache.remove_pod(pod("low"))
    seen = cache.snapshot()
    assert (seen.any_tainted, seen.lowest_priority) == (False, 7)


def test_a_trial_leaves_its_node_alone_and_says_how_it_differs():
    cache, old, new = cache_of("a"), pod("old", "a"), pod("new")
    cache.add_pod(old)
    [node] = cache.snapshot().nodes
    trial = node.trial(removed=[old]).trial(added=[new])
    assert (list(node.pods), list(trial.pods), trial.changes) == (["old"], ["new"], ((old, -1), (new, 1)))
