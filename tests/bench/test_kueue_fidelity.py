"""The parts of the comparison with the real Kueue that need no program."""

import pytest

from bench.fidelity.kueue import compare, model, stand_ins
from bench.fidelity.kueue.draw import GPU, copied, draw_configuration, kueue_manifest
from bench.fidelity.kueue.features import FEATURES, decided_by
from bench.fidelity.kueue.play import domains
from bench.fidelity.kueue.recording import GONE, WAITING, Recording, Step
from bench.fidelity.kueue.shrink import cut_short, shrink
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario

HOLDS = f"admitted in q: main*1 {GPU}=f"


def case(*priorities, quota=1):
    """Each job wants one GPU, and one comes every 100 s."""
    quotas = {"name": "f", "resources": [{"name": GPU, "nominalQuota": quota}]}
    queue = {
        "namespaceSelector": {},
        "resourceGroups": [{"coveredResources": [GPU], "flavors": [quotas]}],
        "preemption": {"withinClusterQueue": "LowerPriority"},
    }
    manifests = [
        draw_configuration("", (), timers=False),
        kueue_manifest("ResourceFlavor", "f", {}),
        kueue_manifest("ClusterQueue", "q", queue),
        kueue_manifest("LocalQueue", "team", {"clusterQueue": "q"}, "default"),
    ]
    job = {"cluster": "c", "queue": "team", "gang": 1, "requests": {GPU: 1}}
    return {
        "apiVersion": "towtank/v1",
        "name": "case",
        "until": 100 * len(priorities) + 99,
        "targets": [{"name": "c", "nodes": [{"name": "n", "allocatable": {GPU: 9}}], "manifests": manifests}],
        "workload": [
            job | {"name": f"j{index}", "at": 100 * index + 100, "workloadPriority": priority}
            for index, priority in enumerate(priorities)
        ],
        "events": [],
    }


def played(scenario):
    """The model stands in for the real Kueue."""
    times = [job["at"] + 99 for job in scenario["workload"]]
    return Recording(scenario, list(model.steps(scenario, times)))


def test_a_step_has_what_changed_and_who_was_evicted():
    assert played(case(1, 0, 2)).steps == [
        Step(199, {"j0": HOLDS}),
        Step(299, {"j1": WAITING}),
        Step(399, {"j0": WAITING, "j2": HOLDS}, ["j0 Preempted"]),
    ]


def test_a_job_that_just_fits_or_just_ends_is_no_decision():
    changes = [{"a": HOLDS}, {"b": WAITING}, {"a": GONE, "b": HOLDS}, {"b": GONE}, {}]
    assert Recording({}, [Step(0, each) for each in changes]).contested() == [1, 2]


def test_a_feature_does_not_get_the_steps_that_only_follow_from_its_first():
    # Without preemption j1 waits. That j2 then waits too, and does not evict j1, is no second decision.
    recording = played(case(0, 1, 2))
    assert decided_by(FEATURES["Classical preemption"], recording.scenario, recording.steps) == {1}
    assert decided_by(FEATURES["Partial admission"], recording.scenario, recording.steps) == set()


def test_a_difference_is_a_tie_only_if_some_run_gives_the_real_outcome():
    scenario = case(0, 0)
    scenario["workload"][0]["at"] = 200
    scenario["targets"][0]["manifests"][2]["spec"]["stopPolicy"] = "Hold"
    scenario["events"] = [{"at": 250, "cluster": "c", "apply": [case()["targets"][0]["manifests"][2]]}]
    outcomes = [(HOLDS, WAITING), (WAITING, HOLDS), (HOLDS, HOLDS)]
    one, other, both = (model.judge(Recording(scenario, [Step(299, {"j0": a, "j1": b})]), 12) for a, b in outcomes)
    assert (one.difference, other.difference, sorted([one.ties, other.ties])) == (None, None, [[], [0]])
    assert both.difference is not None


def test_a_disagreement_shrinks_to_the_jobs_that_it_needs():
    def never_preempting(scenario):
        changed = copied(scenario)
        for manifest in changed["targets"][0]["manifests"]:
            manifest.get("spec", {}).pop("preemption", None)
        return Recording(scenario, played(changed).steps)

    recording = never_preempting(case(1, 0, 0, 1, 2, 3))
    found = cut_short(recording, model.judge(recording, 1))
    small = shrink(found, lambda cases: list(map(never_preempting, cases)), tries=1)
    assert [[job["name"] for job in each.scenario["workload"]] for each in (found, small)] == [
        ["j0", "j1", "j2", "j3", "j4"],
        ["j0", "j4"],
    ]


def test_a_policy_that_only_the_real_kueue_acts_on_does_not_keep_the_parts_after_it_from_going():
    def preempting_equals(scenario):
        jobs = [job | {"workloadPriority": index} for index, job in enumerate(scenario["workload"])]
        return Recording(scenario, played(scenario | {"workload": jobs}).steps)

    scenario = case(0, 0)
    needed = list(scenario["targets"][0]["manifests"])
    scenario["targets"][0]["manifests"] += [
        kueue_manifest("ClusterQueue", "idle", {}),
        kueue_manifest("Cohort", "x", {}),
    ]
    small = shrink(preempting_equals(scenario), lambda cases: list(map(preempting_equals, cases)), tries=1)
    assert small.scenario["targets"][0]["manifests"] == needed


@pytest.mark.parametrize(
    ("again", "is_race"),
    [([HOLDS, WAITING], True), ([HOLDS, HOLDS], False), ([HOLDS], False), ([WAITING, WAITING], False)],
    ids=["as the model", "as before", "cut short", "another way there"],
)
def test_a_disagreement_is_a_race_only_if_kueue_takes_the_same_step_as_the_model_when_played_again(
    monkeypatch, again, is_race
):
    def kueue(scenario, standings):
        return Recording(scenario, [Step(199 + 100 * job, {f"j{job}": each}) for job, each in enumerate(standings)])

    monkeypatch.setattr(compare, "_REPLAY_TRIES", 1)
    tally = compare.Tally(disagreeing=[kueue(case(0, 0), [HOLDS, HOLDS])])
    tally.play_again(lambda batches: [kueue(each, again) for batch in batches for each in batch])
    assert (tally.races, len(tally.disagreeing)) == ((["case"], 0) if is_race else ([], 1))


def test_a_recording_is_read_as_it_was_written(tmp_path):
    recording = played(case(0, 1))
    assert Recording.read(recording.write(tmp_path)) == recording


def test_drawn_cases_are_scenarios_of_which_nothing_is_ignored():
    cases = [case for batch in compare.batches(1, 42) for case in batch]
    assert len(cases) == 42 + 2
    assert cases == [case for batch in compare.batches(1, 42) for case in batch]
    warnings = [warning for case in cases for warning in plan(Scenario.parse(case)).warnings]
    # The controller of these checks is absent on the real side too.
    assert [each for each in warnings if "controller example.com/" not in each] == []


def test_the_stand_in_runs_a_job_in_turns_while_it_is_not_suspended():
    entry = {"name": "j", "namespace": "n", "workloadPriority": 0, "requests": {}, "runFor": 10}
    job = stand_ins.Job(entry | {"gang": 3, "completions": 4})
    running, suspended = job.manifest(), job.manifest()
    suspended["spec"]["suspend"] = True
    job.saw(running, 100)
    job.end_pods(110)
    assert (job.status([{"labels": {}}]), job.ends()) == ({"active": 1, "ready": 1, "succeeded": 3}, [120])
    job.saw(suspended, 115)
    job.saw(running, 200)
    assert (job.status([]), job.ends()) == ({"active": 1, "ready": 0, "succeeded": 3}, [210])
    job.end_pods(210)
    assert job.complete


@pytest.mark.parametrize(("counts", "pods"), [({"universal": 2}, [2, 2]), ({"individual": [1, 3]}, [1, 3])])
def test_a_compact_topology_assignment_is_spelled_out(counts, pods):
    levels = [{"universal": "b0"}, {"individual": {"prefix": "rack-", "roots": ["1", "2"]}}]
    assignment = {"slices": [{"domainCount": 2, "valuesPerLevel": levels, "podCounts": counts}]}
    assert list(domains(assignment)) == [(["b0", "rack-1"], pods[0]), (["b0", "rack-2"], pods[1])]
