import json
import signal
from collections import Counter
from itertools import count, islice
from pathlib import Path
from statistics import fmean

import pytest
from click.testing import CliRunner

from tests.support import run, scenario
from towtank.advising.advice import advise, draw_up
from towtank.advising.change import Change
from towtank.advising.edits import Step
from towtank.advising.outcome import Figures, Outcome
from towtank.advising.text import advice_lines
from towtank.advising.trials import Trials
from towtank.analysis.cost.meter import NOTHING
from towtank.cli.advise import command
from towtank.errors import RunError
from towtank.running import batch
from towtank.running.batch import Workers
from towtank.scenario.fleet import plan

CAUSES = Path(__file__).parents[2] / "cases" / "causes"
FROM_ZERO = """
    until: 10m
    targets:
      - name: gpu
        count: 2
        nodes: [{name: big, price: 10, allocatable: {cpu: 8, nvidia.com/gpu: 1}, autoscale: {max: 2}}]
      - {name: cpu, nodes: [{name: small, price: 1, allocatable: {cpu: 64}}]}
    workload:
      - {name: train, at: 1s, requests: {nvidia.com/gpu: 1}}
      - {name: web, count: 6, requests: {cpu: 10}}
"""


def advised(source, **changes):
    return advise(plan(scenario(source).changed(**changes)), 3, Workers(), lambda *_: None, with_patches=False)


def by_name(advice):
    return {outcome.changes[0].name: outcome for outcome in advice.changes}


def mean_wait(source, seed):
    return run(source, seed=seed).summary["wait"]["mean"]


@pytest.mark.parametrize(
    ("case", "cure"),
    [
        ("missing-claim", "create-persistentvolumeclaim"),
        ("missing-namespace", "create-namespace"),
        ("no-target", "add-targets"),
        ("queue-quota", "quota-"),
        ("scale-up", "warm-"),
    ],
)
def test_each_cause_gets_its_cure_which_helps_on_another_seed(case, cure):
    advice = advised(CAUSES / f"{case}.yaml")
    assert any(change.name.startswith(cure) for change in advice.best.changes)
    assert mean_wait(advice.best_scenario, 77) < 0.7 * mean_wait(advice.scenario, 77)


def test_quota_is_raised_unless_the_admitted_pod_would_then_run_in_two_targets():
    assert by_name(advised(CAUSES / "queue-too-small.yaml", targets=1))["quota-q"].verdict == "helps"
    assert "adds double binds" in by_name(advised(CAUSES / "queue-too-small.yaml"))["quota-q"].objection


@pytest.mark.parametrize(
    ("limit", "cure"),
    [
        ("{apiVersion: v1, kind: ResourceQuota, metadata: {name: r}, spec: {hard: {pods: 1}}}", "quota-default/r"),
        ("{apiVersion: v1, kind: Namespace, metadata: {name: other}}", "quota-q"),
    ],
)
def test_a_quota_that_is_written_as_a_manifest_is_raised_there(limit, cure):
    kueue = "apiVersion: kueue.x-k8s.io/v1beta2"
    advice = advised(f"""
        targets:
          - name: eu
            manifests:
              - {limit}
              - {{apiVersion: v1, kind: Node, metadata: {{name: n}}, status: {{allocatable: {{cpu: 4, pods: 9}}}}}}
              - {{{kueue}, kind: ResourceFlavor, metadata: {{name: f}}}}
              - {{{kueue}, kind: LocalQueue, metadata: {{name: team}}, spec: {{clusterQueue: q}}}}
              - {kueue}
                kind: ClusterQueue
                metadata: {{name: q}}
                spec:
                  namespaceSelector: {{}}
                  resourceGroups:
                    - coveredResources: [cpu]
                      flavors: [{{name: f, resources: [{{name: cpu, nominalQuota: {1 if cure == "quota-q" else 4}}}]}}]
        workload: [{{name: job, count: 2, cluster: eu, queue: team, runFor: 1m, requests: {{cpu: 1}}}}]
    """)
    assert [change.name for change in advice.best.changes] == [cure]
    assert mean_wait(advice.best_scenario, 1) < 5 < mean_wait(advice.scenario, 1)


def test_a_fleet_that_scales_from_zero_is_not_told_to_skip_its_targets():
    outcomes = by_name(advised(FROM_ZERO))
    for name in ("no-reservation", "proxy-filter-last"):
        assert (outcomes[name].verdict, outcomes[name].objection) == ("rejected", "it strands 1 pod of train")
    assert outcomes["warm-big"].verdict == "helps"
    assert outcomes["warm-big"].cost["money"].mean > 0


def test_a_fleet_without_a_fault_under_multikueue_gets_no_change_of_admiralty():
    assert set(by_name(advised("healthy", system="multikueue"))) == {"dispatcher", "workload-workers"}


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([0, 0, 0], [0, 1, 0], "rejected"),
        ([5, 6, 7], [8, 8, 10], "rejected"),
        ([5, 6, 7], [7, 4, 8], "helps"),
        ([1, 0, 0], [0, 0, 0], "helps"),
    ],
)
def test_a_gain_does_not_excuse_double_binds(before, after, verdict):
    def figures(wait, counts):
        summary = run("healthy", system="central", settings={"pod-start-time": wait}).summary
        return [Figures(summary, Counter(), Counter({"double-bind": each})) for each in counts]

    assert Outcome((), figures(10, before), figures(5, after), NOTHING).verdict == verdict


TWO_TEAMS = """
    system: central
    targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 1}}]}]
    workload:
      - {name: long, namespace: a, cluster: eu, runFor: 1h, requests: {cpu: 1}, at: %s}
      - {name: short, namespace: b, cluster: eu, count: 3, runFor: 1m, requests: {cpu: 1}, at: 1s}
""".replace("name: eu,", "name: eu, namespaces: [a, b],")


def test_a_gain_for_one_team_at_anothers_cost_is_rejected():
    before, after = ([Figures.of(run(TWO_TEAMS % at, seed=seed)) for seed in (1, 2)] for at in ("0s", "2s"))
    outcome = Outcome((), before, after, NOTHING)
    assert outcome.gain_share > 0.9
    assert (outcome.verdict, outcome.objection[:23]) == ("rejected", "it is at the cost of a,")


def test_warm_nodes_state_what_they_cost_around_the_clock():
    advice = advised("""
        system: central
        targets:
          - name: eu
            nodes: [{name: gpu, price: 10, allocatable: {nvidia.com/gpu: 8}, autoscale: {max: 16}}]
        workload: [{name: train, count: 16, runFor: 5h, requests: {nvidia.com/gpu: 8}}]
    """)
    lines = [line.strip() for line, _ in advice_lines(advice, Path())]
    assert "Cost around the clock, with work or without: +16 nodes, +128 GPUs, +3,840 in money a day." in lines
    assert "Cost: no change beyond the noise." not in lines


def test_a_quota_that_refuses_pods_is_raised_though_they_would_then_wait_longer():
    advice = advised("""
        system: central
        sources: [{name: hub, quotas: [{name: q, hard: {pods: 1}}]}]
        targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 1}}]}]
        workload: [{name: job, count: 2, runFor: 1h, requests: {cpu: 1}}]
    """)
    assert (advice.best.whole.undone, advice.best.whole.is_bound) == ((1, 0), (True, False))


@pytest.mark.ray
def test_the_command_keeps_patches_out_of_the_best_scenario(tmp_path, local_ray):
    words = ["missing-status", "--patches", "--seeds=3", f"--ray-address={local_ray}", f"--out={tmp_path / 'out'}"]
    result = CliRunner().invoke(command, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert "kind: ServiceAccount" in result.stdout
    advice, best = json.loads((tmp_path / "out" / "advice.json").read_text()), scenario(tmp_path / "out" / "best.yaml")
    assert "chaperon-failure-status" in [each["name"] for each in advice["patches"] if each["verdict"] == "helps"]
    assert not {each["name"] for each in advice["patches"]} & set(best.with_)
    assert fmean(mean_wait(best, seed) for seed in advice["seeds"]) == pytest.approx(
        advice["best"]["meanWait"], abs=1e-3
    )


def test_more_quota_that_would_throw_away_another_teams_running_job_is_rejected():
    source = scenario("""
        system: multikueue
        targets:
          - name: w
            nodes: [{name: n, count: 2, allocatable: {nvidia.com/gpu: 8}}]
            queues: [{name: a, quota: {nvidia.com/gpu: 8}}, {name: b, quota: {nvidia.com/gpu: 8}}]
        workload:
          - {name: b1, queue: b, at: 8s, runFor: 1h, requests: {nvidia.com/gpu: 8}}
          - {name: brief, queue: a, at: 3s, runFor: 1s, requests: {nvidia.com/gpu: 8}}
          - {name: a0, queue: a, runFor: 1h, priority: 100, requests: {nvidia.com/gpu: 8}}
          - {name: b2, queue: b, at: 10s, runFor: 4h, requests: {nvidia.com/gpu: 8}}
          - {name: a, queue: a, count: 10, runFor: 1m, priority: 100, at: 290m, requests: {nvidia.com/gpu: 8}}
    """)
    trials = Trials(plan(source), [1, 2], Workers(), lambda *_: None)
    [change] = [each for each in draw_up(trials.as_it_stands(2)) if each.name == "quota-a"]
    [outcome] = trials.on_all_seeds("", [(change,)])
    assert outcome.is_trade_off
    assert outcome.gain.mean > 0 and outcome.objection.startswith("it throws away 30.")


def test_a_team_is_paired_with_itself_when_its_work_joins_the_queue_default():
    fleet = """
        targets: [{name: c, nodes: [{name: n, allocatable: {cpu: 2}}], queues: [{name: %s, quota: {cpu: 1}}]}]
        workload: [{name: j, cluster: c, gang: 1, count: 2, runFor: 60s, requests: {cpu: 1}}]
    """
    before, after = ([run(fleet % queue)] for queue in ("other", "default"))
    [(team, effect)] = Outcome((), *Figures.paired(before, after), NOTHING).teams.items()
    assert (team, effect.is_slower) == ("default/default", True)


@pytest.mark.parametrize("resource", ["nvidia.com/gpu", "memory"])
def test_quota_is_raised_in_the_manifest_of_a_queue_under_a_cohort_for_a_job_with_pod_sets(resource):
    def group(flavor, name, quota):
        resources = f"[{{name: {name}, nominalQuota: {quota}}}]"
        return f"{{coveredResources: [{name}], flavors: [{{name: {flavor}, resources: {resources}}}]}}"

    def kueue(kind, name, spec=""):
        return f"{{apiVersion: kueue.x-k8s.io/v1beta2, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}"

    groups = f"resourceGroups: [{group('any', 'cpu', 9)}, {group('h100', 'nvidia.com/gpu', 0)}]"
    advice = advised(f"""
        targets:
          - name: c
            nodes: [{{name: n, allocatable: {{cpu: 9, memory: 8, nvidia.com/gpu: 8}}}}]
            manifests:
              - {kueue("ResourceFlavor", "any")}
              - {kueue("ResourceFlavor", "h100")}
              - {kueue("Cohort", "all", f"resourceGroups: [{group('h100', 'nvidia.com/gpu', 3)}]")}
              - {kueue("ClusterQueue", "research", f"cohortName: all, namespaceSelector: {{}}, {groups}")}
              - {kueue("LocalQueue", "main", "clusterQueue: research")}
        workload:
          - name: j
            cluster: c
            queue: main
            count: 2
            runFor: 60s
            podSets: [{{name: a, requests: {{{resource}: 1}}}}, {{name: b, count: 2, requests: {{{resource}: 1}}}}]
    """)
    assert [change.name for change in advice.best.changes] == [
        "cover-research" if resource == "memory" else "quota-research"
    ]
    assert mean_wait(advice.best_scenario, 77) < 5


ONE_AT_A_TIME = """
    system: central
    targets: [{name: c, nodes: [{name: n, allocatable: {cpu: 1}}]}]
    workload: [{name: j, count: 3, runFor: 10s, requests: {cpu: 1}}]
"""


class ThreeWorkers(Workers):
    """The run that began last always finishes first."""

    def work_off(self, function, take):
        running = []
        while running := [*running, *islice(iter(take, None), 3 - len(running))]:
            key, item = running.pop()
            yield key, function(item)


def test_the_advice_is_the_same_in_whatever_order_the_runs_finish():
    def lines(workers, **more):
        advice = advise(plan(scenario(ONE_AT_A_TIME)), 3, workers, lambda *_: None, with_patches=False, **more)
        assert len(advice.changes) == 2
        return list(advice_lines(advice, Path()))

    assert lines(ThreeWorkers(), provisional=lambda *_: None) == lines(Workers())


def advise_into(folder, *flags, source=ONE_AT_A_TIME):
    (file := folder.parent / "fleet.yaml").write_text(scenario(source).to_yaml())
    return CliRunner().invoke(command, [str(file), "--seeds=3", "--workers=1", f"--out={folder}", *flags])


def signal_in_run(monkeypatch, number, signal_number=signal.SIGINT):
    numbers, complete = count(1), batch.complete

    def run_or_signal(session):
        if next(numbers) == number:
            signal.raise_signal(signal_number)
        return complete(session)

    monkeypatch.setattr(batch, "complete", run_or_signal)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("last_run", "signal_number", "judged"), [(8, signal.SIGINT, 0), (9, signal.SIGTERM, 1)])
def test_interrupted_advice_is_partial_and_gives_only_edits_that_helped_on_all_seeds(
    tmp_path, monkeypatch, last_run, signal_number, judged
):
    out = tmp_path / "out"
    assert "Best scenario" in advise_into(out).stdout
    signal_in_run(monkeypatch, last_run, signal_number)
    result = advise_into(out)
    assert isinstance(result.exception, RunError) and str(result.exception).endswith("marked partial")
    advice = json.loads((out / "advice.json").read_text())
    assert (advice["partial"], advice["best"], (out / "best.yaml").exists()) == (True, None, False)
    assert [(each["verdict"], each["seedsRun"]) for each in advice["changes"]] == [("helps", 3)] * judged
    assert [each["seedsRun"] for each in advice["unfinished"]] == [2] * (2 - judged)
    assert result.stdout.count("In c, go from") == judged
    assert "Partial: interrupted" in result.stdout and "Best" not in result.stdout


@pytest.mark.parametrize("flags", [[], ["--p95-under=5s"]])
def test_an_interruption_before_anything_is_found_says_that_the_earlier_result_stays(tmp_path, monkeypatch, flags):
    signal_in_run(monkeypatch, 1)
    out = tmp_path / "out"
    assert str(advise_into(out, *flags).exception) == "interrupted; nothing was written"
    assert advise_into(out).exit_code == 0
    earlier = files_in(out)
    signal_in_run(monkeypatch, 1)
    assert str(advise_into(out, *flags).exception).endswith(f"{out} still holds an earlier result")
    assert files_in(out) == earlier


@pytest.mark.parametrize("flags", [[], ["--p95-under=1m"]])
def test_no_best_scenario_is_named_when_it_is_the_one_that_was_given(tmp_path, flags):
    result = advise_into(tmp_path / "out", *flags, source=ONE_AT_A_TIME.replace("count: 3", "count: 1"))
    assert result.exit_code == 0 and "Best" not in result.stdout


def test_a_change_that_shows_no_gain_on_its_first_seed_is_not_expected_to_get_them_all():
    expected = []
    trials = Trials(plan(scenario(ONE_AT_A_TIME)), range(5), Workers(), lambda *news: expected.append(news[2]))
    trials.as_it_stands(5)
    trials.on_all_seeds("", [(Change("a", "a", [Step(None, "a", emulate=lambda data: None, subject=["a"])]),)])
    assert expected[-1] == 5 + 2


def test_a_change_gets_its_other_seeds_while_another_is_still_on_its_first(monkeypatch):
    trials = Trials(plan(scenario(ONE_AT_A_TIME)), [1, 2], ThreeWorkers(), lambda *_: None)
    trials.as_it_stands(2)
    seeds, run_in_memory = [], batch.run_in_memory
    monkeypatch.setattr(batch, "run_in_memory", lambda *order: seeds.append(order[0].seed) or run_in_memory(*order))
    steps = {name: Step(None, name, emulate=lambda data: None, subject=[name]) for name in "ab"}
    trials.on_all_seeds("", [(Change(name, name, [step]),) for name, step in steps.items()])
    assert seeds == [1, 2, 1, 2]
