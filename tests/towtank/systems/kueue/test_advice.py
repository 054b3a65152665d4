from pathlib import Path

import pytest

from tests.support import run, scenario
from towtank.advising.advice import advise, draw_up
from towtank.advising.change import Evidence, applied
from towtank.running.batch import Workers
from towtank.scenario.fleet import plan

CASES = Path(__file__).parents[3] / "cases"
GPU = "nvidia.com/gpu"


def drawn(source):
    before = run(source)
    return before, {change.name: change for change in draw_up(Evidence(plan(before.scenario), [before]))}


def shown(change):
    """By cluster and object, the last step of each path that is patched, and how its value changes."""
    return {
        f"{edit.entry.name}/{edit.manifest['metadata']['name']}": [
            line.rpartition("].")[2] for line in edit.shown.splitlines()
        ]
        for edit in change.edits
    }


def two_levels(manager, worker, count=1):
    return f"""
        system: multikueue
        until: 20s
        sources: [{{name: m, queues: [{manager}]}}]
        targets: [{{name: w, count: {count}, nodes: [{{name: n, allocatable: {{{GPU}: 64}}}}], queues: [{worker}]}}]
        workload: [{{name: j, queue: a, count: 4, every: 3s, runFor: 30s, requests: {{{GPU}: 4}}}}]
    """


def queue(gpus, more=""):
    return f"{{name: a, quota: {{{GPU}: {gpus}}}, {more}}}"


@pytest.mark.parametrize("path", sorted((CASES / "remedies").glob("*.yaml")), ids=lambda path: path.stem)
def test_each_kind_of_change_is_proposed_and_halves_the_wait_of_the_late_job(path):
    before, changes = drawn(path)
    [change] = [each for name, each in changes.items() if name.replace("/", "-") == path.stem]
    after = run(applied(before.scenario, [change]), seed=77)
    assert after.jobs["late"].outcome == "finished"
    assert after.jobs["late"].waited < before.jobs["late"].waited / 2


@pytest.mark.parametrize(
    ("case", "best", "job", "start"),
    [
        ("advice/advise-misses-two-level-quota", {"quota-a", "quota-b"}, "a-wait", 22),
        ("causes/wrong-queue-blamed", {"quota-a", "quota-b"}, "b-wait", 12),
        ("causes/no-room-false", {"quota-a"}, "wait", 12),
        ("causes/gang-overtaken", {"strict-ml"}, "gang", 102),
    ],
)
def test_the_best_change_starts_the_job_that_waited_and_needs_no_node(case, best, job, start):
    advice = advise(plan(scenario(CASES / f"{case}.yaml")), 2, Workers(), lambda *_: None, with_patches=False)
    assert {change.name for change in advice.best.changes} == best
    assert run(advice.best_scenario, seed=77).jobs[job].started < start


@pytest.mark.parametrize(
    ("manager", "worker", "count", "raised"),
    [
        # The four jobs never use more than 16.
        (4, 4, 1, {"m/a": "4 -> 16", "w/a": "4 -> 16"}),
        (100, 4, 1, {"w/a": "4 -> 16"}),
        (4, 100, 1, {"m/a": "4 -> 16"}),
        # The two workers have 16 already.
        (4, 8, 2, {"m/a": "4 -> 16"}),
        (12, 12, 1, {"m/a": "12 -> 16", "w/a": "12 -> 16"}),
    ],
)
def test_quota_is_raised_wherever_it_would_hold_the_jobs_back(manager, worker, count, raised):
    _, changes = drawn(two_levels(queue(manager), queue(worker), count))
    assert shown(changes["quota-a"]) == {place: [f"nominalQuota: {step}"] for place, step in raised.items()}


def test_no_worker_gets_more_quota_than_its_own_nodes_hold():
    _, changes = drawn(f"""
        system: multikueue
        until: 20s
        sources: [{{name: m, queues: [{queue(4)}]}}]
        targets:
          - {{name: small, nodes: [{{name: n, allocatable: {{{GPU}: 8}}}}], queues: [{queue(4)}]}}
          - {{name: large, nodes: [{{name: n, allocatable: {{{GPU}: 12}}}}], queues: [{queue(4)}]}}
        workload: [{{name: j, queue: a, count: 8, runFor: 30s, requests: {{{GPU}: 4}}}}]
    """)
    raised = {"m/a": "4 -> 20", "small/a": "4 -> 8", "large/a": "4 -> 12"}
    assert shown(changes["quota-a"]) == {place: [f"nominalQuota: {step}"] for place, step in raised.items()}


def one_cluster(queues, work="", more="", requests=f"{GPU}: 1"):
    """The node has 8 GPUs, and the queue a has work for 10."""
    return f"""
        until: 40s
        targets:
          - {{name: c, nodes: [{{name: n, allocatable: {{{GPU}: 8, memory: 1Ti}}}}], queues: [{queues}], {more}}}
        workload: [{{name: j, cluster: c, queue: a, count: 10, runFor: 10s, requests: {{{requests}}}}}, {work}]
    """


def of_b(more=""):
    return f"{{name: k, cluster: c, queue: b, runFor: 2s, requests: {{{GPU}: 1}}, {more}}}"


def b(gpus, more=""):
    return queue(gpus, more).replace("name: a", "name: b")


@pytest.mark.parametrize(
    ("own", "other", "name", "raised"),
    [
        ("", b(1), "quota-a", {"c/a": ["nominalQuota: 1 -> 7"]}),
        ("", b(1), "quota-all-a", {"c/a": ["nominalQuota: 1 -> 8"]}),
        (
            f"cohort: x, borrowingLimit: {{{GPU}: 0}}",
            b(7, "cohort: x"),
            "borrow-all-a",
            {"c/a": ["borrowingLimit: 0 -> 7"]},
        ),
        # The lender keeps the one GPU that it uses.
        (
            "cohort: x",
            b(7, f"cohort: x, lendingLimit: {{{GPU}: 0}}"),
            "lend-to-all-a",
            {"c/b": ["lendingLimit: 0 -> 6"]},
        ),
    ],
)
def test_a_step_goes_as_far_as_the_nodes_that_exist(own, other, name, raised):
    assert shown(drawn(one_cluster(f"{queue(1, own)}, {other}", of_b()))[1][name]) == raised


@pytest.mark.parametrize(
    ("work", "left"),
    [
        ("", 1),
        # No two of these overlap, but three pile up behind a job of a, which runs for 10 s.
        ("count: 4, every: 8s", 3),
        ("count: 4, every: 8s, atWithin: 10s", 4),
        ("arrivals: {pattern: poisson, rate: 0.001, for: 30s}", None),
    ],
)
def test_quota_is_moved_only_if_the_giver_can_spare_it_on_any_seed(work, left):
    _, changes = drawn(one_cluster(f"{queue(1)}, {b(7)}", of_b(work)))
    taken = [shown(change)["c/b"] for name, change in changes.items() if name == "move-quota-a"]
    assert taken == ([[f"nominalQuota: 7 -> {left}"]] if left else [])
    # One more job's worth is promised twice only where none can be moved.
    assert ("quota-a" in changes) == (not left)


def test_a_resource_quota_that_would_then_refuse_the_pods_is_raised_too():
    quota = f"quotas: [{{name: team, hard: {{requests.{GPU}: 2, requests.memory: 20G, pods: 50}}}}]"
    before, changes = drawn(one_cluster(queue("2, memory: 1Ti"), more=quota, requests=f"{GPU}: 1, memory: 10G"))
    # Eight pods ask for 80G, which is 74.5Gi.
    lines = [f"spec.hard.requests.{GPU}: 2 -> 8", "spec.hard.requests.memory: 20G -> 75Gi"]
    assert shown(changes["quota-a"]) == {"c/a": ["nominalQuota: 2 -> 8"], "c/team": lines}
    after = run(applied(before.scenario, [changes["quota-a"]]))
    assert sum(job.waited < 5 for job in after.jobs.values()) == 8


@pytest.mark.parametrize(
    ("system", "hard", "raised"), [("central", 2, ["2 -> 4"]), ("multikueue", 2, ["2 -> 4"]), ("central", 4, [])]
)
def test_new_nodes_come_with_room_in_a_resource_quota_that_would_refuse_their_pods(system, hard, raised):
    place = "cluster: c," * (system == "central")
    before, changes = drawn(f"""
        system: {system}
        until: 20s
        targets:
          - name: c
            nodes: [{{name: n, allocatable: {{{GPU}: 2}}}}]
            queues: [{queue(2)}]
            quotas: [{{name: team, hard: {{requests.{GPU}: {hard}}}}}]
        workload:
          - {{name: j, {place} queue: a, count: 2, gang: 1, runFor: 30s, requests: {{{GPU}: 2}}}}
    """)
    [change] = [each for name, each in changes.items() if name.startswith("more-")]
    patches = [each for each in change.edits if "ResourceQuota" in each.recipe().heading]
    assert [each.shown.rpartition(": ")[2] for each in patches] == raised
    assert all(job.waited < 5 for job in run(applied(before.scenario, [change])).jobs.values())


def test_a_flavour_is_not_added_for_jobs_that_cannot_use_its_nodes():
    text = (CASES / "remedies/flavor-a.yaml").read_text()
    assert "flavor-a" not in drawn(text.replace("queue: a,", "queue: a, spec: {nodeSelector: {gpu: new}},"))[1]


def test_another_resource_follows_only_if_it_would_run_out_next():
    _, changes = drawn(f"""
        targets:
          - name: c
            nodes: [{{name: n, allocatable: {{cpu: 64, memory: 64Gi, {GPU}: 8}}}}]
            queues: [{{name: a, quota: {{{GPU}: 2, cpu: 12, memory: 32Gi}}}}]
        workload:
          - {{name: j, cluster: c, queue: a, count: 3, runFor: 30s, requests: {{{GPU}: 1, cpu: 5, memory: 1Gi}}}}
    """)
    assert shown(changes["quota-a"]) == {"c/a": ["nominalQuota: 2 -> 3", "nominalQuota: 12 -> 15"]}


def test_moved_quota_takes_a_lending_limit_down_and_keeps_the_users_version():
    change = drawn(CASES / "remedies/move-quota-a.yaml")[1]["move-quota-a"]
    assert shown(change) == {"c/a": ["nominalQuota: 2 -> 4"], "c/b": ["nominalQuota: 6 -> 4", "lendingLimit: 6 -> 4"]}
    assert all("clusterqueue.v1beta1.kueue.x-k8s.io" in edit.recipe().command for edit in change.edits)


def test_a_queue_that_has_all_of_the_nodes_gets_no_more_quota_alone():
    assert "quota-a" not in drawn(CASES / "remedies/preempt-a.yaml")[1]


def test_a_worker_gets_the_local_queue_that_its_manager_has():
    before, changes = drawn(two_levels(queue(16, "localQueues: [a]"), queue(16, "localQueues: [other]")))
    assert changes["open-a"].title == "Create the LocalQueue default/a for the ClusterQueue a in w-0"
    assert run(applied(before.scenario, [changes["open-a"]])).summary["wait"]["max"] < 5 < before.summary["wait"]["max"]


def test_a_missing_flavour_is_created_only_if_the_nodes_bear_its_name():
    text = (CASES / "remedies/borrow-research.yaml").read_text().replace("metadata: {name: f}", "metadata: {name: g}")
    assert drawn(text)[1] == {}
    change = drawn(text.replace("{name: n,", "{name: n, labels: {gpu: f},"))[1]["open-a"]
    assert [edit.manifests[0]["spec"] for edit in change.edits] == [{"nodeLabels": {"gpu": "f"}}]
