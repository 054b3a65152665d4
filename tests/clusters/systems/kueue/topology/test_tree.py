"""How nodes become numbered domains, and what each leaf has left."""

from collections import Counter

import pytest

from tests.clusters.systems.kueue.topology.racks import LEVELS, node
from towtank.clusters.kube.objects import Placement, Taint, Toleration
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.selectors import NodeTerm, Requirement
from towtank.clusters.systems.kueue.topology.tree import Tree

# They are out of order on purpose. Sorted, the leaves are ax1, ax2, ay1, bx1, by1 and by2.
NODES = [node(name, 4) for name in ("by2", "ax2", "bx1", "ay1", "by1", "ax1")]


def tree_of(nodes=NODES, levels=LEVELS):
    return Tree("gpus", {}, levels, nodes)


def test_each_domains_children_have_consecutive_numbers():
    tree = tree_of()
    assert [name for (name,) in tree.leaves] == ["ax1", "ax2", "ay1", "bx1", "by1", "by2"]
    assert tree.children == [[range(2), range(2, 4)], [range(2), range(2, 3), range(3, 4), range(4, 6)]]


@pytest.mark.parametrize(
    ("level", "domain", "lower", "expected"),
    [(0, 1, 0, [1]), (0, 1, 1, [2, 3]), (0, 1, 2, [3, 4, 5]), (1, 0, 2, [0, 1])],
)
def test_the_descendants_of_a_domain(level, domain, lower, expected):
    assert list(tree_of().below(level, domain, lower)) == expected


@pytest.mark.parametrize(("leaf", "level", "expected"), [(2, 0, [0, 1, 2]), (2, 1, [2]), (5, 1, [4, 5]), (5, 2, [5])])
def test_the_leaves_that_share_a_domain(leaf, level, expected):
    assert list(tree_of().leaves_beside(leaf, level)) == expected


@pytest.mark.parametrize(
    ("levels", "leaves", "account"),
    [
        ((HOSTNAME,), 6, ("", ("ax1",))),
        (LEVELS, 6, ("", ("ax1",))),
        (LEVELS[:2], 4, ("gpus", ("a", "x"))),
        # Without the blocks, racks of one name are one rack.
        (("rack",), 2, ("gpus", ("x",))),
    ],
)
def test_only_hosts_are_shared_between_flavours(levels, leaves, account):
    tree = tree_of(levels=levels)
    assert (len(tree.leaves), tree.account(0)) == (leaves, account)


def test_a_leaf_has_what_its_nodes_have_less_what_is_taken():
    tree = tree_of(levels=LEVELS[:2])
    held = {("gpus", ("a", "x")): Counter(gpu=3, pods=3), ("spot", ("a", "x")): Counter(gpu=1, pods=1)}
    tree.recount(0, held, {"ax2": Counter(gpu=1, pods=1), "ay1": Counter(gpu=4, pods=1)})
    assert (tree.room["gpu"][0], tree.free["gpu"][0]) == (4 + 4 - 1, 4 + 4 - 1 - 3)
    assert tree.free["pods"][0] == 2 * 110 - 1 - 3


def test_two_nodes_with_one_host_name_are_one_leaf():
    tree = tree_of([node("ax1", 4), node("ax2", 2, {HOSTNAME: "ax1"})])
    tree.recount(0, {}, {})
    assert (tree.leaves, tree.free["gpu"]) == ([("ax1",)], [6])


NAMED = NodeTerm(fields=(Requirement("metadata.name", "In", ("ax2",)),))
TOLERANT = (Toleration("broken", any_value=True),)


@pytest.mark.parametrize(
    ("placement", "of_checks", "expected"),
    [
        (Placement(), [], {0: 'taint "broken:NoExecute"'}),
        (Placement(tolerations=TOLERANT), [], {}),
        (Placement(required_nodes=(NAMED,), tolerations=TOLERANT), [], {0: "affinity"}),
        (Placement(preferred_nodes=(NAMED,), tolerations=TOLERANT), [], {}),
        (Placement({"rack": "x"}, tolerations=TOLERANT), [{HOSTNAME: "ax1"}], {1: "nodeSelector"}),
        # A check that contradicts the pod leaves it no node.
        (Placement({"rack": "x"}, tolerations=TOLERANT), [{"rack": "y"}], {0: "nodeSelector", 1: "nodeSelector"}),
    ],
)
def test_which_leaves_a_pod_may_not_use(placement, of_checks, expected):
    tree = tree_of([node("ax1", 4, taints=(Taint("broken", effect="NoExecute"),)), node("ax2", 4)])
    assert tree.exclusions(placement, of_checks) == expected
