import towtank
from towtank.running.batch import Workers
from towtank.scenario.load import load_scenario


def test_each_scenario_runs_on_each_seed_as_it_would_alone():
    scenarios, told = [load_scenario("healthy"), load_scenario("double-bind")], []
    runs = Workers().run_on_seeds(scenarios, [7, 3], lambda *counts: told.append(counts))
    assert [[(run.summary["scenario"], run.summary["seed"]) for run in each] for each in runs] == [
        [("healthy", 7), ("healthy", 3)],
        [("double-bind", 7), ("double-bind", 3)],
    ]
    assert runs[0][1].pods == towtank.run("healthy", seed=3).pods
    assert runs[1][0].summary["causes"]
    assert told == [(1, 4), (2, 4), (3, 4), (4, 4)]
