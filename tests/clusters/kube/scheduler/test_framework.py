import asyncio

import pytest

from towtank.clusters.kube.objects import Node, Pod, PodSpec
from towtank.clusters.kube.scheduler.framework import Framework
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.parallelize import chunk_size
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.search import nodes_to_find
from towtank.clusters.kube.scheduler.status import SKIP, Event, Status

POD, NODE = Pod(name="web", uid="web"), NodeInfo(Node(name="a"))
FULL = Status.unschedulable("full")


@pytest.fixture
def calls():
    return []


@pytest.fixture
def plugin(calls):
    """One that gives these answers at these points, and notes each call."""

    def make(name, **answers):
        def method(point):
            return lambda self, *arguments: calls.append(f"{name}.{point}") or answers[point]

        return type(name, (Plugin,), {point: method(point) for point in answers})(None)

    return make


def filtered(framework, pod=POD):
    async def both():
        state = {}
        return await framework.pre_filter(state, pod) or await framework.filter(state, pod, NODE)

    return asyncio.run(both())


def test_the_first_rejection_ends_a_nodes_filtering(plugin, calls):
    framework = Framework([plugin("a", filter=None), plugin("b", filter=FULL), plugin("c", filter=FULL)])
    assert filtered(framework) == ("b", FULL)
    assert calls == ["a.filter", "b.filter"]


def test_a_plugin_may_go_first_in_filter_alone(plugin, calls):
    plugins = [plugin(name, pre_filter=None, filter=None) for name in "ab"]
    filtered(Framework(plugins, filter_first=plugins[1:]))
    assert calls == ["a.pre_filter", "b.pre_filter", "b.filter", "a.filter"]


def test_a_skip_leaves_the_plugins_filter_out(plugin):
    assert filtered(Framework([plugin("a", pre_filter=SKIP, filter=FULL)])) is None


@pytest.mark.parametrize(("status", "goes_on"), [(FULL, True), (Status.unresolvable("never"), False)])
def test_pre_filter_goes_on_only_if_preemption_might_help(plugin, calls, status, goes_on):
    assert filtered(Framework([plugin("a", pre_filter=status), plugin("b", pre_filter=None)])) == ("a", status)
    assert ("b.pre_filter" in calls) == goes_on


@pytest.mark.parametrize(("priority", "seen"), [(1, [["nominee"], []]), (0, [["nominee"], []]), (-1, [[]])])
def test_filter_runs_twice_where_a_pod_of_no_lower_priority_is_nominated(calls, priority, seen):
    class Looks(Plugin):
        async def filter(self, state, pod, node):
            calls.append(list(node.pods))

    framework = Framework([Looks(None)])
    framework.nominations.set(Pod(name="nominee", uid="nominee", spec=PodSpec(priority=priority)), "a")
    framework.nominations.set(POD, "a")
    assert filtered(framework) is None
    assert calls == seen


def test_post_filter_stops_at_the_first_nomination(plugin, calls):
    answers = {"a": FULL, "b": Status.nominate("x"), "c": FULL}
    framework = Framework([plugin(name, post_filter=answer) for name, answer in answers.items()])
    assert asyncio.run(framework.post_filter({}, POD, {})).node == "x"
    assert calls == ["a.post_filter", "b.post_filter"]


def test_scores_are_weighted_and_a_skip_leaves_them_out(plugin):
    heavy = plugin("heavy", score=20)
    heavy.weight = 3
    assert Framework([heavy, plugin("idle", pre_score=SKIP, score=1)]).score({}, POD, [NODE]) == {"heavy": [60]}


def test_a_plugin_that_cares_for_new_nodes_also_hears_of_taints():
    class Picky(Plugin):
        events = Event.NODE_ADDED

    assert Framework([Picky(None)]).events == {"Picky": Event.NODE_ADDED | Event.NODE_TAINTS}


def test_unreserve_runs_backwards(plugin, calls):
    asyncio.run(Framework([plugin(name, unreserve=None) for name in "ab"]).run("unreserve", {}, POD, "a"))
    assert calls == ["b.unreserve", "a.unreserve"]


def test_the_first_binder_that_does_not_skip_binds(plugin, calls):
    framework = Framework([plugin("a", bind=SKIP), plugin("b", bind=None), plugin("c", bind=None)])
    assert asyncio.run(framework.bind({}, POD, "a")) is None
    assert calls == ["a.bind", "b.bind"]


@pytest.mark.parametrize(
    ("nodes", "percentage", "wanted"), [(99, 0, 99), (150, 0, 100), (1000, 0, 420), (6000, 0, 300), (1000, 70, 700)]
)
def test_a_large_cluster_is_searched_only_in_part(nodes, percentage, wanted):
    assert nodes_to_find(nodes, percentage) == wanted


@pytest.mark.parametrize(("nodes", "size"), [(3, 1), (16, 2), (50, 4), (1000, 31)])
def test_workers_take_nodes_in_chunks(nodes, size):
    assert chunk_size(nodes, 16) == size
