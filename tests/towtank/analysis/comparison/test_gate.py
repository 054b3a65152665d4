"""A worse fleet never passes the default gate, and a fleet passes against itself."""

import copy
import json
import random

import pytest

from tests.towtank.results.commands import remembering_runs, towtank

SYSTEMS = ("admiralty", "multikueue", "central")
# Admiralty gives a pod's labels a prefix in the targets, where Kueue would then not see its queue.
KEEP_LABELS = {"multicluster.admiralty.io/no-prefix-label-regexp": "^kueue"}


@pytest.fixture(autouse=True)
def _one_run_of_each_baseline():
    with remembering_runs():
        yield


def random_fleet(seed, system):
    """A large team, and a small one that alone uses the GPU nodes. Harm to the small one hides in the whole."""
    draw = random.Random(f"{seed} {system}")
    queues = [{"name": name, "quota": {"cpu": 64, "nvidia.com/gpu": 8}} for name in ("large", "small")]
    nodes = [
        {"name": "cpu", "allocatable": {"cpu": draw.choice([16, 32])}},
        {
            "name": "gpu",
            "allocatable": {"cpu": 16, "nvidia.com/gpu": 8},
            "taints": [{"key": "gpu", "effect": "NoSchedule"}],
        },
    ]
    large = {"count": draw.randint(3, 6), "every": 10, "runFor": draw.randint(5, 20), "requests": {"cpu": 1}}
    small = {
        "namespace": "ml",
        "runFor": draw.randint(100, 200),
        "requests": {"cpu": 1, "nvidia.com/gpu": draw.randint(1, 2)},
        "spec": {"tolerations": [{"key": "gpu", "operator": "Exists"}]},
        **draw.choice([{"kind": "Pod"}, {"kind": "Deployment"}, {"gang": 1}, {"gang": 2}]),
    }
    # The central scheduler knows no queues, so work meets them only in a cluster that it is sent to directly.
    route = {"cluster": "w-0"} if system == "central" and seed % 2 else {"annotations": KEEP_LABELS}
    reach = {"namespaces": ["default", "ml"]} if system == "admiralty" else {}
    return {
        "apiVersion": "towtank/v1",
        "system": system,
        "seed": seed,
        "sources": [{"name": "home", "queues": copy.deepcopy(queues), "targets": [{"cluster": "w", **reach}]}],
        "targets": [{"name": "w", "count": draw.randint(1, 2), "namespaces": ["ml"], "nodes": nodes, "queues": queues}],
        "workload": [
            {"name": "large", "queue": "large", **large, **route},
            {"name": "small", "queue": "small", **small, **route},
        ],
    }


def delete_queue(fleet):
    for cluster in (*fleet["sources"], *fleet["targets"]):
        # Its ClusterQueue stays, and no LocalQueue leads to it.
        cluster["queues"][1]["localQueues"] = ["ml/another"]


def zero_quota(fleet):
    for cluster in (*fleet["sources"], *fleet["targets"]):
        cluster["queues"][1]["quota"] = {"cpu": 0, "nvidia.com/gpu": 0}


def remove_nodes(fleet):
    fleet["events"] = [{"at": 70, "cluster": "w", "removeNodes": ["gpu"]}]


def refuse_pods(fleet):
    for cluster in (*fleet["sources"], *fleet["targets"]):
        cluster["quotas"] = [{"name": "none", "namespace": "ml", "hard": {"pods": 0}}]


def judged(tmp_path, a, b, *flags):
    for name, fleet in (("a", a), ("b", b)):
        (tmp_path / f"{name}.yaml").write_text(json.dumps({"apiVersion": "towtank/v1", **fleet}))
    files = (tmp_path / "a.yaml", tmp_path / "b.yaml")
    status, output, errors = towtank(
        "compare", *files, "--seeds", 2, "--workers", 1, "--threshold", "10%", "--json", *flags
    )
    assert status in (0, 1), errors
    return status, json.loads(output)


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("seed", range(4))
def test_the_default_gate_fails_each_plain_harm_and_passes_a_fleet_against_itself(tmp_path, seed, system):
    fleet = random_fleet(seed, system)
    assert judged(tmp_path, fleet, fleet)[0] == 0
    meets_queues = system != "central" or "cluster" in fleet["workload"][1]
    for harm in (remove_nodes, refuse_pods, *((delete_queue, zero_quota) if meets_queues else ())):
        harm(harmed := copy.deepcopy(fleet))
        status, data = judged(tmp_path, fleet, harmed)
        assert status == 1, harm.__name__
        assert any(each.startswith("ml/small: work undone") for each in data["regressions"]), harm.__name__
        rows = [*data["metrics"].values(), *(row for team in data["teams"].values() for row in team.values())]
        assert "better" not in {row.get("verdict") for row in rows}


def central(*workload, cpus=4, **more):
    nodes = [{"name": "n", "allocatable": {"cpu": cpus}}]
    return {"system": "central", "targets": [{"name": "eu", "nodes": nodes}], "workload": list(workload), **more}


JOBS = {"name": "job", "count": 2, "runFor": "1m", "requests": {"cpu": 2}}
HUGE = {"name": "huge", "runFor": "1m", "requests": {"cpu": 99}}


def test_work_that_is_stuck_on_both_sides_neither_fails_the_gate_nor_hides_a_regression(tmp_path):
    assert judged(tmp_path, central(JOBS, HUGE), central(JOBS, HUGE, cpus=8))[0] == 0
    status, data = judged(tmp_path, central(JOBS, HUGE), central(JOBS, HUGE, cpus=2))
    assert status == 1 and any(each.startswith("wait p95") for each in data["regressions"])


def test_finishing_what_the_baseline_could_not_is_no_regression(tmp_path):
    assert judged(tmp_path, central(JOBS, HUGE), central(JOBS, HUGE, cpus=99))[0] == 0


def test_a_run_that_until_cuts_passes_only_against_itself(tmp_path):
    cut = central(JOBS, until="30s")
    assert judged(tmp_path, cut, cut)[0] == 0
    status, data = judged(tmp_path, cut, central(JOBS | {"runFor": "9h"}, until="30s"))
    assert status == 1 and "`until` cut B short" in data["regressions"][0]
    assert data["metrics"]["wait-p95"]["lowerBounds"] == ["a", "b"]


def test_a_team_whose_work_is_missing_from_b_is_unknown(tmp_path):
    status, data = judged(tmp_path, central(JOBS, {"name": "other", "namespace": "ml"}), central(JOBS))
    assert status == 1 and "wait-p95:ml: B has no such work" in data["regressions"][-1]


def test_more_api_calls_alone_are_no_regression(tmp_path):
    fleet = {"targets": [{"name": "eu", "count": 1, "nodes": [{"name": "n", "allocatable": {"cpu": 4}}]}]}
    fleet["workload"] = [{"name": "job", "runFor": "1m"}]
    wider = fleet | {"targets": [fleet["targets"][0] | {"count": 3}]}
    assert judged(tmp_path, fleet, wider)[0] == 0
    assert judged(tmp_path, fleet, wider, "--metric", "api-calls-per-pod")[0] == 1


def test_a_large_regression_is_not_excused_as_the_noise_of_a_few_seeds(tmp_path):
    noisy = JOBS | {"runFor": {"distribution": "exponential", "mean": "1h"}}
    status, data = judged(tmp_path, central(noisy), central(noisy, cpus=2), "--metric", "wait-p95")
    low, high = data["metrics"]["wait-p95"]["interval"]
    assert (status, low < 0 < high) == (1, True)


def test_costs_cover_one_span_as_if_the_shorter_run_had_gone_on(tmp_path):
    nodes = [
        {"name": "fixed", "price": 1, "allocatable": {"cpu": 1}},
        {"name": "n", "price": 10, "allocatable": {"cpu": 2}, "autoscale": {"min": 1, "max": 3}},
    ]
    short = central(JOBS | {"count": 3}, {"name": "web", "requests": {"cpu": 1}}) | {
        "targets": [{"name": "eu", "nodes": nodes}]
    }
    _, data = judged(tmp_path, short, short | {"settings": {"settle": "3h"}})
    for name in ("money", "node-hours", "cpu-hours-used", "cpu-hours-idle"):
        assert data["metrics"][name]["a"] == pytest.approx(data["metrics"][name]["b"], rel=0.005)
    assert data["metrics"]["run-length"]["a"] < 600


def test_a_service_that_both_sides_lose_must_not_be_lost_sooner(tmp_path):
    def losing_at(at):
        service = {"name": "web", "kind": "Deployment", "at": "1m", "requests": {"cpu": 1}}
        return central(JOBS | {"runFor": "1s"}, service, events=[{"at": at, "cluster": "eu", "removeNodes": ["n"]}])

    assert judged(tmp_path, losing_at("10m"), losing_at("3h"))[0] == 0
    for sooner in ("10m", "30s"):
        status, data = judged(tmp_path, losing_at("3h"), losing_at(sooner), "--metric", "wait-mean")
        assert status == 1 and "seconds run by the work that both leave undone" in data["regressions"][0]


def test_stuck_work_may_be_renamed_but_a_gate_needs_some_work_that_is_done(tmp_path):
    assert judged(tmp_path, central(JOBS, HUGE), central(JOBS, HUGE | {"name": "vast"}))[0] == 0
    status, data = judged(tmp_path, central(HUGE), central(HUGE, cpus=1))
    assert (status, data["regressions"]) == (1, ["neither A nor B gets any work done, so there is no wait to judge"])


def test_work_that_is_thrown_away_fails_the_gate_and_is_no_better_use_of_the_nodes(tmp_path):
    def preempting_at(at):
        whole = {"requests": {"cpu": 4}, "kind": "Job"}
        urgent = {"name": "urgent", "at": at, "priority": 10, "runFor": "1m", **whole}
        return central({"name": "long", "runFor": "2h", **whole}, urgent, JOBS | {"at": "10h"})

    status, data = judged(tmp_path, preempting_at("1m"), preempting_at("119m"))
    assert status == 1 and data["regressions"][0].startswith("CPU hours of work lost")
    assert data["metrics"]["cpu-utilisation"]["verdict"] == data["metrics"]["cpu-hours-idle"]["verdict"] == ""


@pytest.mark.parametrize(("prices", "status"), [([1, None], 0), ([1, None, None], 1)])
def test_money_that_leaves_out_more_nodes_is_no_saving(tmp_path, prices, status):
    def priced(prices):
        nodes = [{"name": f"n{index}", "price": each, "allocatable": {"cpu": 4}} for index, each in enumerate(prices)]
        return central(JOBS) | {"targets": [{"name": "eu", "nodes": nodes}]}

    result, data = judged(tmp_path, priced([10, None]), priced(prices), "--metric", "money")
    assert (result, any("without a price" in each for each in data["regressions"])) == (status, status == 1)


def test_a_run_that_is_cut_sooner_is_better_at_nothing(tmp_path):
    _, data = judged(tmp_path, *(central(JOBS | {"runFor": "1h"}, cpus=2, until=until) for until in ("30m", "5m")))
    assert "better" not in {row["verdict"] for row in (*data["metrics"].values(), *data["causes"]) if "verdict" in row}
    assert data["causes"][0]["lowerBounds"] == ["a", "b"]
