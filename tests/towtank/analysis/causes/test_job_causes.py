"""The causes of jobs' waits under each system."""

import random
from pathlib import Path

import pytest

import towtank
from towtank.analysis.analyzer import SavedLogAnalyzer
from towtank.analysis.causes.kinds import TICKS
from towtank.systems.admiralty.analysis import AdmiraltyAnalysis

RECORDINGS = Path(__file__).parents[3] / "recordings" / "kueue"
SYSTEMS = ("admiralty", "multikueue", "central")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def causes(run):
    return run.summary["causes"]


def fleet(*workload, nodes=None, **more):
    pool = {"nodes": [{"name": "n", "count": 2, "allocatable": {"cpu": 4}}]} if nodes is None else nodes
    return {"until": 200, "targets": [{"name": "w", "count": 2, **pool}], "workload": list(workload), **more}


def troubled_fleet(seed):
    draw = random.Random(seed)
    shared = {"cohort": "all", "quota": {"cpu": 6}, "preemption": {"withinClusterQueue": "LowerPriority"}}
    queues = [{"name": "a", **shared}, {"name": "b", "strategy": "StrictFIFO", **shared}]
    workload = [
        {
            "name": f"job{index}",
            **draw.choice([{"kind": kind, "gang": draw.randint(1, 3)} for kind in ("Job", "PodGroup")] + [{}]),
            "queue": draw.choice("ab"),
            "priority": draw.randint(0, 2),
            "at": draw.uniform(0, 20),
            "runFor": draw.randint(2, 12),
            "requests": {"cpu": draw.randint(1, 3)},
            **draw.choice([{}, {}, {"cluster": "w-0"}]),
        }
        for index in range(12)
    ]
    troubles = [{"restart": "kueue"}, {"apiServer": "down"}, {"apiServer": "hung"}]
    troubles += [{"fault": {"effect": effect, "share": 0.4}} for effect in ("error", "lost-reply")]
    events = [
        {"at": draw.uniform(0, 30), "for": draw.uniform(1, 15), "cluster": draw.choice(["home", "w-0", "w-1"]), **each}
        for each in draw.choices(troubles, k=4)
    ]
    nodes = {"queues": queues, "nodes": [{"name": "n", "count": 2, "allocatable": {"cpu": 4}}]}
    more = {"seed": seed, "until": 80, "events": events, "settings": {"worker-lost-timeout": "5s"}}
    return fleet(*workload, nodes=nodes, sources=[{"name": "home", "queues": queues}], **more)


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("seed", range(3))
def test_every_pods_causes_add_up_and_belong_to_the_system_that_ran(seed, system):
    run = towtank.run(troubled_fleet(seed), system=system)
    analyzer = SavedLogAnalyzer(run.pods).read(run.records)
    waits = {pod.work: pod.waited for pod in run.pods.values()}
    assert analyzer.attribution.ranking.summary([])["waited"]["seconds"] == pytest.approx(sum(waits.values()), abs=0.02)
    for name, pod in run.pods.items():
        first = analyzer.accounts[name].pieces[0]
        assert sum(first.parts.values()) / TICKS == pytest.approx(pod.scheduling_latency(analyzer.end), abs=1e-5)
    found, ranked = {each.check for each in run.findings}, analyzer.attribution.ranking.summary([])["causes"]
    assert not found & {"partial-admission", "quota-exceeded"}
    if system != "admiralty":
        assert not found & {check.name for check in AdmiraltyAnalysis.checks}
        assert not [each for each in ranked if each["cause"] in AdmiraltyAnalysis.kinds or each["switches"]]


@pytest.mark.parametrize(
    ("name", "cause", "cluster"),
    [
        ("cohort-reclaim", "preempted", "solo"),
        ("multi-hung-worker", "hung-worker", "w-2"),
        ("multi-incremental", "not-offered", "big"),
        ("multi-no-room", "no-fit", "small"),
    ],
)
def test_a_recordings_main_cause_names_its_cluster(name, cause, cluster):
    main = causes(towtank.run(RECORDINGS / f"{name}.yaml"))[0]
    assert (main["cause"], main["targets"][0]["name"]) == (cause, cluster)


def test_a_full_fleet_names_every_workers_queue_and_the_jobs_that_hold_it():
    main = causes(towtank.run(RECORDINGS / "multi-full.yaml"))[0]
    facts = [(each["cluster"], each["queue"], each["resource"]) for each in main["facts"]]
    assert facts == [(f"w-{index}", "main", "cpu") for index in range(3)]
    assert {"own-a", "own-b", "own-c"} <= {holder["name"] for holder in main["holders"]}
    assert list(main["byState"]) == ["suspended"]


@pytest.mark.parametrize(
    ("name", "cause", "setting"),
    [("multi-healthy", "remote-throttled", "remote-qps"), ("multi-incremental", "not-offered", "dispatcher-step")],
)
def test_the_setting_that_a_remedy_names_shortens_the_wait(name, cause, setting):
    before = causes(towtank.run(RECORDINGS / f"{name}.yaml"))
    assert before[0]["cause"] == cause and setting in before[0]["remedy"]
    after = causes(towtank.run(RECORDINGS / f"{name}.yaml", settings={setting: 100}))
    # The second or two until a job shows as finished is the same with any setting.
    left, whole = (sum(each["seconds"] for each in side if each["cause"] != "finishing") for side in (after, before))
    assert left < whole / 4


def test_a_small_job_behind_a_large_one_blames_the_queues_strategy():
    (behind,) = [each for each in causes(towtank.run(RECORDINGS / "fifo.yaml")) if each["cause"] == "blocked-head"]
    assert {pod["name"] for pod in behind["pods"]} == {"strict-small-0", "strict-small-1"}


def test_the_small_jobs_pass_the_large_one_once_the_queue_is_best_effort(tmp_path):
    (advised := tmp_path / "fifo.yaml").write_text(
        (RECORDINGS / "fifo.yaml").read_text().replace("strategy: StrictFIFO", "strategy: BestEffortFIFO")
    )
    before, after = (towtank.run(path).jobs["strict-small-0"] for path in (RECORDINGS / "fifo.yaml", advised))
    assert after.started - after.created < (before.started - before.created) / 4


def test_turning_off_block_admission_starts_the_jobs_behind_one_that_finds_no_node():
    pool = {"nodes": [{"name": "n", "allocatable": {"cpu": 4}}], "queues": [{"name": "q", "quota": {"cpu": 16}}]}
    vast = {"name": "vast", "cluster": "w-0", "queue": "q", "requests": {"cpu": 8}}
    small = {**vast, "name": "small", "at": 2, "requests": {"cpu": 1}}
    blocked, free = (
        towtank.run(fleet(vast, small, nodes=pool), settings={"block-admission": on}) for on in (True, False)
    )
    [cause] = [each for each in causes(blocked) if each["cause"] == "blocked-admission"]
    assert "turn off the setting block-admission" in cause["remedy"]
    assert blocked.jobs["small"].started is None and free.jobs["small"].started < 3


def test_more_quota_is_not_advised_alone_where_the_nodes_are_full_too():
    jobs = {"name": "job", "count": 3, "gang": 2, "runFor": 30, "requests": {"cpu": 4}}
    main = causes(towtank.run(fleet(jobs), system="multikueue"))[0]
    assert main["cause"] == "queue-quota" and "add nodes" in main["remedy"]


def test_the_central_scheduler_blames_the_room_for_the_whole_gang():
    small = {"name": "small", "count": 2, "runFor": 30, "requests": {"cpu": 4}}
    gang = {"name": "gang", "at": 1, "gang": 2, "runFor": 5, "requests": {"cpu": 4}}
    homes = [{**small, "name": f"own{index}", "count": 1, "cluster": f"w-{index}"} for index in range(2)]
    main = causes(towtank.run(fleet(*homes, gang), system="central"))[0]
    assert (main["cause"], main["detail"]) == ("no-fit", "Insufficient cpu for the whole gang")
    assert main["holders"][0]["name"].startswith("own")


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_job_that_waits_for_new_nodes_says_so(system):
    groups = {
        "nodes": [{"name": "g", "count": 0, "allocatable": {"cpu": 4}, "autoscale": {"max": 2, "provisioningTime": 90}}]
    }
    run = towtank.run(
        fleet({"name": "job", "gang": 2, "runFor": 5, "requests": {"cpu": 4}}, nodes=groups), system=system
    )
    assert causes(run)[0]["cause"] == "scale-up"
    assert "admitted-no-room" not in {each.check for each in run.findings}


def test_a_quota_as_large_as_the_nodes_is_never_blamed_alone():
    causes = towtank.run("""
        system: multikueue
        targets: [{name: w, nodes: [{name: n, allocatable: {cpu: 8}}], queues: [{name: q, quota: {cpu: 8}}]}]
        workload: [{name: j, queue: q, count: 3, every: 5m, runFor: 10m, requests: {cpu: 8}}]
    """).summary["causes"]
    [quota] = [cause for cause in causes if cause["cause"] == "queue-quota"]
    assert "add nodes to match" in quota["remedy"]


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_run_finds_the_same_causes_without_the_systems_that_its_fleet_lacks(system):
    spot = {"nodes": [{"name": "spot", "meanLifetime": 100, "allocatable": {"cpu": 4}, "autoscale": {"max": 2}}]}
    jobs = {"name": "etl", "kind": "Job", "count": 4, "runFor": 150, "requests": {"cpu": 4}}
    run = towtank.run(fleet(jobs, nodes=spot, until=600, system=system))
    with_all = SavedLogAnalyzer().read(run.records, run.summary["modelSeconds"]).attribution.ranking.summary([])
    assert [(each["cause"], pytest.approx(each["seconds"], abs=0.01)) for each in with_all["causes"]] == [
        (each["cause"], each["seconds"]) for each in causes(run)
    ]
