"""Each wait is the time from submission to finish less the time running, worked out here from the log alone."""

import math
import random
from collections import defaultdict
from itertools import pairwise

import pytest

import towtank
from towtank import log

# What a system lacks, such as gangs, is told in a warning.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SYSTEMS = ("admiralty", "multikueue", "central")


def random_fleet(seed):
    """Jobs, groups and lone pods of two teams, with preemption, spot nodes, lost nodes, refusals and deletions."""
    draw = random.Random(seed)
    shared = {"cohort": "all", "quota": {"cpu": 6}, "preemption": {"withinClusterQueue": "LowerPriority"}}
    queues = [{"name": "a", **shared}, {"name": "b", **shared}]
    shapes = [
        {"kind": "Job", "gang": 1},
        {"kind": "Job", "gang": 3},
        {"kind": "PodGroup", "gang": 2},
        {"kind": "Pod"},
        {"kind": "Deployment"},
    ]
    workload = [
        {
            "name": f"work{index}",
            **draw.choice(shapes),
            "queue": draw.choice("ab"),
            "priority": draw.randint(0, 2),
            "at": draw.uniform(0, 40),
            "requests": {"cpu": draw.randint(1, 2)},
            **draw.choice([{"runFor": draw.randint(5, 60)}] * 5 + [{}]),
            **draw.choice([{}, {}, {}, {"cluster": "w-0"}]),
        }
        for index in range(8)
    ]
    workload.append({"name": "bare", "count": 3, "every": 5, "runFor": 20, "namespace": "tight"})
    troubles = [
        {"cluster": "w-0", "removeNodes": ["n-0"]},
        {"cluster": "w-1", "removeNodes": ["n-1"]},
        {"cluster": "w-1", "apiServer": "down", "for": 20},
        {"cluster": "home", "apiServer": "hung", "for": 10},
        {"deletePod": "bare-0"},
    ]
    nodes = [{"name": "n", "count": 2, "allocatable": {"cpu": 4}}]
    spot = {"meanLifetime": "40s", "autoscale": {"min": 1, "max": 2, "provisioningTime": "5s"}}
    nodes += draw.choice([[], [{"name": "spot", "allocatable": {"cpu": 4}, **spot}]])
    quota = {"name": "few", "namespace": "tight", "hard": {"pods": 2}}
    return {
        "seed": seed,
        "until": draw.choice([70, 300]),
        "settings": {"worker-lost-timeout": "5s", "pod-start-time": draw.choice(["0s", "3s"])},
        "sources": [{"name": "home", "queues": queues, "quotas": [quota]}],
        "targets": [{"name": "w", "count": 2, "namespaces": ["tight"], "queues": queues, "nodes": nodes}],
        "workload": workload,
        "events": [{"at": draw.uniform(10, 70), **each} for each in draw.sample(troubles, 3)],
    }


def waits_by_hand(run):
    """By the name of each job and lone pod."""
    end, never = run.summary["modelSeconds"], math.inf
    first, members, created, home, replaced = {}, defaultdict(list), {}, {}, {}
    for each in run.log(log.Submitted):
        first[each.pod], home[each.pod], replaced[each.pod] = (
            first.get(each.replaces, each.pod),
            each.cluster,
            each.retried,
        )
        if not each.replaces:
            members[each.job or each.pod].append(each.pod)
            created[each.job or each.pod] = each.at
    behind = {(each.cluster, each.node.name): each.target for each in run.log(log.NodeWritten)}

    chosen, deleted, withdrawn, shown_done, succeeded = {}, {}, {}, {}, {}
    runs, open_runs, made_anew = [], {}, defaultdict(list)
    for each in run.log(log.PodWritten):
        if each.pod not in first:
            continue
        key, stopped = (each.cluster, each.name), each.deleting or each.gone or each.phase == "Succeeded"
        if each.role in ("plain", "proxy") and each.phase == "Succeeded":
            shown_done.setdefault(each.pod, each.at)
        elif each.role in ("plain", "proxy") and stopped and each.pod not in deleted:
            deleted[each.pod] = each.at
            if each.by == "operator" and not replaced[each.pod]:
                withdrawn[each.pod] = each.at
        if each.role != "delegate" and each.phase == "Succeeded":
            succeeded.setdefault(first[each.pod], each.at)
        if each.role == "instance" and each.verb == "create":
            made_anew[first[each.pod]].append(each.at)
        if each.role == "proxy" and each.node:
            chosen.setdefault(each.pod, (behind[each.cluster, each.node], each.at))
        elif each.node and each.phase == "Running" and not stopped:
            open_runs.setdefault(key, each)
        elif stopped and key in open_runs:
            runs.append((open_runs.pop(key), each.at, each.phase == "Succeeded"))
    runs += [(each, never, False) for each in open_runs.values()]

    running, done = defaultdict(list), defaultdict(list)
    for began, until, success in runs:
        start, member = began.at, first[began.pod]
        if began.role == "delegate":
            cluster, since = chosen.get(began.pod, ("", never))
            start = max(start, since) if cluster == began.cluster else never
        gone = deleted.get(began.pod, never)
        running[member].append((start, min(until, gone)))
        if success:
            anew = min((at for at in made_anew[member] if at > until), default=never)
            done[member].append((max(start, until), min(anew, gone)))

    kinds = {each.job: each.kind for each in run.log(log.JobSubmitted)}
    waits = {}
    for name, pods in members.items():
        if kinds.get(name) == "Job":
            writes = run.log(log.JobWritten, job=name, cluster=home[pods[0]])
            finish = min((each.at for each in writes if each.complete or each.gone), default=never)
        else:
            finishes = shown_done if name in kinds else succeeded
            finish = max(finishes.get(pod, never) for pod in pods)
            finish = min(finish, *(withdrawn.get(pod, never) for pod in pods))
        finish = min(finish, end)
        edges = {at for pod in pods for span in (*running[pod], *done[pod]) for at in span if at < finish}
        whole = 0.0
        for start, stop in pairwise(sorted({*edges, finish})):
            now = (start + stop) / 2
            runs_now, is_done = (
                [any(a <= now < b for a, b in spans[pod]) for pod in pods] for spans in (running, done)
            )
            whole += (stop - start) * (any(runs_now) and all(map(max, runs_now, is_done)))
        waits[name] = finish - created[name] - whole
    return waits


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("seed", range(12))
def test_each_wait_is_the_time_not_running_and_the_causes_add_up_to_it(seed, system):
    run = towtank.run(random_fleet(seed), system=system)
    expected, summary = waits_by_hand(run), run.summary
    assert {pod.work: pod.waited for pod in run.pods.values()} == pytest.approx(expected, abs=2e-3)
    assert {name: job.waited for name, job in run.jobs.items()} == pytest.approx(
        {name: expected[name] for name in run.jobs}, abs=2e-3
    )
    assert summary["wait"]["max"] == pytest.approx(max(expected.values()), abs=2e-3)
    assert summary["wait"]["mean"] == pytest.approx(sum(expected.values()) / len(expected), abs=2e-3)
    assert sum(cause["seconds"] for cause in summary["causes"]) == pytest.approx(sum(expected.values()), abs=0.02)
    # Nothing is swept into the cause that stands for time without a record.
    assert "lost" not in {cause["cause"] for cause in summary["causes"]}
    assert summary["work"]["submitted"] == sum(team["submitted"] for team in summary["teams"].values()) == len(expected)


def one_cluster(*workload, **more):
    nodes = [{"name": "n", "count": 2, "allocatable": {"cpu": 4}}]
    return {"targets": [{"name": "eu", "nodes": nodes, **more}], "workload": list(workload)}


def test_a_gangs_wait_goes_to_the_pod_that_it_waited_for_and_counts_once():
    """It waits 100 s for quota. Then one of its pods waits 100 s more for a node, while the other two run."""
    run = towtank.run(
        one_cluster(
            {"name": "quota", "cluster": "eu", "queue": "q", "runFor": 100, "requests": {"memory": "1"}},
            {"name": "room", "cluster": "eu", "runFor": 200, "requests": {"cpu": 4}},
            {"name": "gang", "cluster": "eu", "queue": "q", "gang": 3, "at": 1, "runFor": 500, "requests": {"cpu": 2}},
            nodes=[{"name": "n", "count": 2, "allocatable": {"cpu": 4, "memory": "1"}}],
            queues=[{"name": "q", "quota": {"cpu": 6, "memory": "1", "pods": 3}}],
        )
    )
    seconds = defaultdict(float)
    for cause in run.summary["causes"]:
        seconds[cause["cause"]] += cause["seconds"]
    assert run.jobs["gang"].waited == pytest.approx(200, abs=5)
    assert (seconds["queue-quota"], seconds["admitted-no-node"]) == pytest.approx((100, 100), abs=5)


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_slow_start_is_waiting_with_a_cause_of_its_own(system):
    run = towtank.run(one_cluster({"name": "web"}), system=system, settings={"pod-start-time": "1m"})
    assert run.wait(50) == pytest.approx(60, abs=3) and run.scheduling_latency(50) < 3
    assert run.summary["causes"][0]["cause"] == "starting"


def test_only_the_figures_that_undone_work_could_raise_are_lower_bounds():
    run = towtank.run(
        one_cluster({"name": "small", "count": 30, "runFor": 5}, {"name": "huge", "requests": {"cpu": 9}}),
        system="central",
    )
    bounds = [name for name in run.summary["lowerBounds"] if name.startswith("wait")]
    assert bounds == ["wait.mean", "wait.p99", "wait.max"]
    assert run.wait(95) < 1 and run.wait(99) == math.inf
