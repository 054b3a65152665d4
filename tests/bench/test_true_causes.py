from dataclasses import replace

from bench.true_causes import Trial, try_fleet


def test_the_remedy_of_the_top_cause_helps_on_the_first_random_fleets():
    trials = [trial for seed in range(1, 7) if (trial := try_fleet(seed, with_controls=False))]
    assert len({trial.kind for trial in trials}) >= 3
    assert [str(trial) for trial in trials if not trial.passes] == []


def test_a_small_gain_and_a_cause_without_a_change_both_fail():
    trial = Trial(
        1, "queue-quota", "", "", ("quota-a",), blamed=500, before=1000, after=949, with_placebo=None, on_same_seed=1100
    )
    assert trial.passes
    assert (replace(trial, after=951).passes, replace(trial, after=951).falls) == (False, True)
    assert not replace(trial, changes=(), after=None).passes
