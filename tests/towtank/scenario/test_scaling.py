from collections import Counter
from statistics import fmean

import pytest
from click.testing import CliRunner

import towtank
from tests.support import run, scenario
from towtank.cli import towtank as command
from towtank.errors import InputError
from towtank.scenario.fleet import plan
from towtank.scenario.scaling import written_out
from towtank.searching.reductions import ungrouped

FLEET = "targets: [{name: c, nodes: [{name: n, allocatable: {cpu: 99}}], queues: [{name: q, quota: {cpu: 99}}]}]\n"
HOUR, DAY = 3600, 86400


def work(*entries, more=""):
    return scenario(f"{FLEET}{more}\nworkload: [{', '.join('{cluster: c, ' + each + '}' for each in entries)}]")


def arrivals(source, **changes):
    groups = plan(source.changed(**changes)).fleet.workload
    return {each.name: (each.at, each.template.spec.run_for) for group in groups for each in group.arrivals}


@pytest.mark.parametrize(
    "schedule",
    [
        "count: 100",
        "count: 100, every: 1s",
        "arrivals: {rate: 1, for: 100s}",
        "arrivals: {pattern: bursts, rate: 1, for: 100s}",
        "arrivals: {pattern: ramp, rate: 0.5, to: 1.5, for: 100s}",
    ],
)
def test_a_higher_load_has_all_the_work_of_a_lower_one_in_the_same_span(schedule):
    source = work(f"name: w, {schedule}, runFor: {{distribution: exponential, mean: 1m}}")
    thin, whole, more, most = (arrivals(source, load=load) for load in (0.7, 1, 1.3, 2.5))
    assert [len(each) for each in (thin, whole, more, most)] == [70, 100, 130, 250]
    assert thin.items() <= whole.items() <= more.items()
    assert max(at for at, _ in most.values()) <= 100
    assert len({run_for for _, run_for in most.values()}) > 240


def test_twice_a_steady_stream_is_a_steady_stream_and_random_arrivals_get_their_own_times():
    steady = arrivals(work("name: w, count: 3, every: 10s"), load=2)
    assert sorted(at for at, _ in steady.values()) == [0, 5, 10, 15, 20, 25]
    random = arrivals(work("name: w, arrivals: {pattern: poisson, rate: 4, for: 100s}"), load=1.5)
    assert len({at for at, _ in random.values()}) == len(random) == pytest.approx(600, rel=0.1)


def test_copies_of_single_jobs_keep_each_teams_hours_and_its_few_large_jobs():
    days = [
        f"name: d{n}, at: {n % 5 * DAY + 9 * HOUR + n * 200}, runFor: {1000 if n % 10 == 0 else 10}" for n in range(100)
    ]
    nights = [f"name: n{n}, queue: q, at: {n % 5 * DAY + HOUR + n * 100}, runFor: 10" for n in range(20)]
    source = work(*days, *nights)
    copies = [
        {name: each for name, each in arrivals(source, load=1.3, seed=seed).items() if "-x" in name} for seed in (1, 2)
    ]
    assert copies[0].keys() != copies[1].keys()
    for each in copies:
        assert Counter(name[0] for name in each) == {"d": 30, "n": 6}
        assert 2 <= sum(run_for == 1000 for _, run_for in each.values()) <= 4
        assert len({at for at, _ in each.values()}) >= 35
        for name, (at, _) in each.items():
            first, last = (9, 14.5) if name[0] == "d" else (1, 1.53)
            assert first - 0.25 <= at % DAY / HOUR <= last + 0.25
    assert len(arrivals(source, load=0.7)) == 84


def test_a_chain_is_copied_with_all_of_its_steps_or_not_at_all():
    source = work(
        "name: a, workflow: f, runFor: 5s", "name: b, workflow: f, after: [a], count: 4, runFor: 5s, parallelism: 2"
    )
    sizes = [len(arrivals(source, load=1.5, seed=seed)) for seed in range(40)]
    assert set(sizes) == {5, 10}
    assert fmean(sizes) == pytest.approx(7.5, abs=1)
    doubled = run(source, load=2)
    assert [(each["name"], each["finished"]) for each in doubled.summary["workflows"]] == [("f", 5), ("f-x2", 5)]
    assert doubled.pod("b-x2-0").created >= doubled.pod("a-x2").finished
    phases = work("name: a, count: 10, runFor: 5s", "name: b, after: [a], count: 20")
    assert len(arrivals(phases, load=1.3)) == 39


def test_a_running_job_is_not_scaled_and_a_deletion_goes_with_its_job():
    source = work(
        "name: old, queue: q, runFor: 9s, requests: {cpu: 1}, running: {admittedAgo: 1s}",
        "name: big, queue: q, at: 2s, runFor: 9s, requests: {cpu: 100}",
        more="events: [{at: 5s, cluster: c, delete: {kind: Job, name: big}}]",
    )
    assert {name: job.outcome for name, job in run(source, load=2).jobs.items()} == {
        "old": "finished",
        "big": "deleted",
        "big-x2": "deleted",
    }
    thinned = run(source, load=0.001)
    assert (list(thinned.jobs), thinned.summary["warnings"]) == (["old"], [])


def test_the_written_scenario_and_its_written_out_forms_give_the_same_arrivals():
    source = work("name: w, count: 10, every: 0.75s", "name: s, at: 3s", "name: t, at: 8s").changed(load=2.5, seed=4)
    forms = [source.to_yaml(), written_out(source).to_yaml(), ungrouped(plan(source))]
    assert all(arrivals(towtank.build(form)) == arrivals(source) for form in forms)
    assert len(arrivals(written_out(source), load=2)) == len(arrivals(source, load=2)) == 60


def test_compare_scales_both_sides_or_else_only_b(tmp_path):
    (path := tmp_path / "s.yaml").write_text(work("name: w, count: 2").to_yaml())
    result = CliRunner().invoke(command, ["compare", str(path), "--load", "2", "--seeds", "2", "--workers", "1"])
    assert f"B: {path} --load 2" in result.output


@pytest.mark.parametrize("load", [0, -1, float("nan"), float("inf"), "2", 1e9])
def test_a_load_that_cannot_be_is_refused(load):
    with pytest.raises(InputError, match="load"):
        towtank.run(work("name: w"), load=load)
