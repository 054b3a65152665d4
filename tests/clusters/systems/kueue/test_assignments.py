"""A remembered assignment is the one that would have been worked out."""

import json
import random

import pytest

from tests.clusters.systems.kueue.manifests import ONE_QUEUE, applied, in_one_cluster
from tests.clusters.systems.kueue.manifests import job as job_entry
from tests.clusters.systems.kueue.trees import ANY, LOWER, NEWER, Tree, cohort, flavor, job, pods, queue, reserved
from tests.support import records
from towtank import log
from towtank.clusters.systems.kueue.assignments import KnownAssignments
from towtank.clusters.systems.kueue.flavors import FlavorAssigner
from towtank.clusters.systems.kueue.jobs import JobReconciler
from towtank.clusters.systems.kueue.objects.configuration import FINAL_SHARE
from towtank.clusters.systems.kueue.pending import ScanProgress
from towtank.clusters.systems.kueue.quota import Holder


class Asking:
    """Asks for assignments through the memory, and counts those that it has to work out."""

    def __init__(self, tree):
        self.tree, self.known, self.worked_out = tree, KnownAssignments(), 0

    def plainly(self, info, name):
        return FlavorAssigner(info, self.tree[name], self.tree.snapshot, self.tree.configuration).get_assignment()

    def get(self, info, name):
        def assign():
            self.worked_out += 1
            return self.plainly(info, name)

        return self.known.get(info, self.tree[name], self.tree.snapshot, assign)


def random_tree(draw, flavors="fg"):
    def limits():
        return {"borrow": draw.choice([None, None, 2]), "lend": draw.choice([None, None, 1])}

    queues = [
        queue(
            name,
            [flavor(each, draw.choice([2, 4, 6]), **limits()) for each in flavors],
            parent,
            within=draw.choice(["Never", LOWER, NEWER]),
            reclaim=(reclaim := draw.choice(["Never", LOWER, ANY])),
            borrowing=draw.choice(["Never", "Never", "Never" if reclaim == "Never" else LOWER]),
        )
        for name, parent in zip("abc", ["left", "left", "root"], strict=True)
    ]
    strategies = draw.choice([(), (), (FINAL_SHARE,)])
    return Tree(*queues, cohort("left", "root", 2, **limits()), preemption_strategies=strategies)


@pytest.mark.parametrize("seed", range(8))
def test_heads_get_the_same_assignments_while_holders_come_and_go(seed):
    draw = random.Random(seed)
    asking = Asking(tree := random_tree(draw))
    shapes = [[1], [3], [2, 2], [pods(4, least=2)]]
    heads = [(tree.info(job(*shape, priority=draw.randrange(2))), name) for name in "abc" for shape in shapes]
    for _ in range(40):
        held = job(
            draw.randint(1, 3), name=f"w{draw.randrange(14)}", priority=draw.randrange(2), at=draw.randrange(200)
        )
        holder = Holder(reserved(held, draw.choice("abc"), draw.choice("fg")), draw.random())
        tree.snapshot.set_holder(held.key, draw.choice([holder, holder, holder, None]))
        for info, name in draw.choices(heads, k=8):
            assignment = asking.get(info, name)
            assert assignment == asking.plainly(info, name)
            info.progress = ScanProgress(0, tuple(assignment.next_flavors))


def test_with_one_flavour_a_head_gets_the_same_without_the_oracle(monkeypatch):
    draw, is_moot, spared = random.Random(1), FlavorAssigner._is_oracle_moot, []
    for _ in range(40):
        asking = Asking(tree := random_tree(draw, "f"))
        for name in draw.choices("abc", k=6):
            held = job(draw.randint(1, 3), name=f"w{draw.random()}", priority=draw.randrange(2), at=draw.randrange(200))
            tree.snapshot.set_holder(held.key, Holder(reserved(held, name, "f"), draw.random()))
        for name in "abc":
            info = tree.info(job(draw.randint(1, 5), priority=1))
            monkeypatch.setattr(FlavorAssigner, "_is_oracle_moot", lambda *given: False)
            expected = asking.plainly(info, name)
            monkeypatch.setattr(
                FlavorAssigner, "_is_oracle_moot", lambda *given: spared.append(is_moot(*given)) or spared[-1]
            )
            assert asking.plainly(info, name) == expected
    assert set(spared) == {True, False}


def test_a_blocked_shape_is_worked_out_once_for_each_amount_of_room():
    asking = Asking(tree := Tree(queue("a", 2, "all", reclaim=ANY), queue("b", 4, "all")))
    tree.snapshot.set_holder("default/own", Holder(reserved(job(2, name="own"), "a"), 0.0))
    for used in (4, 3, 4, 3, 4):
        tree.snapshot.set_holder("default/new", Holder(reserved(job(used), "b"), 0.0))
        assert asking.get(tree.info(job(2)), "a").reasons[0].missing == 2 - (4 - used)
    assert asking.worked_out == 2


def test_a_preemptor_is_worked_out_again_only_when_its_own_tree_changes():
    asking = Asking(tree := Tree(queue("a", 2, within=LOWER), queue("b", 2)))
    head = tree.info(job(2, priority=1))
    for name, worked_out in [("a", 1), ("b", 1), ("a", 2)]:
        tree.snapshot.set_holder(f"default/{name}", Holder(reserved(job(2, name=name), name), 0.0))
        assert (len(asking.get(head, "a").targets), asking.worked_out) == (1, worked_out)


def test_a_workload_that_is_only_told_another_reason_wakes_no_worker_unless_its_class_has_appeared(monkeypatch):
    passes, reconcile = [], JobReconciler._reconcile
    monkeypatch.setattr(JobReconciler, "_reconcile", lambda self, key: passes.append(key) or reconcile(self, key))
    kind = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "WorkloadPriorityClass"}
    urgent = json.dumps(kind | {"metadata": {"name": "urgent"}, "value": 7})
    relabel = "{kind: Job, name: big, labels: {kueue.x-k8s.io/priority-class: urgent}}"
    work = [*(job_entry(f"s{each}", 1, f"runFor: {10 * each}s") for each in range(1, 5)), job_entry("big", 4, "at: 2s")]
    events = [f"{{at: 5s, cluster: c, patch: {relabel}}}", applied(25, urgent)]

    def run(skip):
        passes.clear()
        return in_one_cluster(ONE_QUEUE, work, events, until="50s", settings={"skip-idle": skip}), len(passes)

    (skipping, fewer), (plain, more) = run("true"), run("false")
    assert skipping.records == plain.records
    assert fewer < more
    # The job is told that it needs 4, 3, 2 and 1 more. The class appears before the last, which has it looked at again.
    assert records(skipping, log.WorkloadWritten, pod="big", admitted=True)[0].priority == 7
