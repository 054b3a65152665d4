"""Each built-in failure shows its finding, and none with its remedy."""

import pytest

from tests.support import checks_of, run

FINDINGS = {
    "prebind-race": "prebind-race",
    "prebind-race-late": "prebind-race",
    "missing-status": "missing-status",
    "missing-status-selector": "missing-status",
    "double-bind": "double-bind",
    "double-bind-timeout": "double-bind",
    "starvation": "starvation",
    "lost-pod": "lost-pod",
    "extender-requeue": "missed-wakeup",
    "reserve-loop": "reserve-loop",
    "reserve-overbooks": "overbooked",
    "admitted-but-gated": "admitted-but-gated",
}
SEEDS = range(1, 21)


@pytest.mark.parametrize(("name", "check"), FINDINGS.items())
def test_it_fails_on_every_seed_and_its_remedy_cures_it(name, check):
    for seed in SEEDS:
        assert check in checks_of(run(name, seed=seed)), seed
        fixed = run(name, seed=seed, fixed=True)
        assert (fixed.findings, fixed.summary["pods"]["pending"]) == ([], 0), seed


@pytest.mark.parametrize("name", ["prebind-race", "prebind-race-late"])
def test_polling_on_also_ends_both_forms_of_the_race(name):
    for seed in SEEDS:
        assert run(name, seed=seed, with_=["prebind-keeps-polling"]).findings == []


def test_polling_on_costs_a_no_reservation_pod_a_minute_a_target_and_ignoring_stale_costs_nothing():
    for seed in SEEDS:
        released, polling, ignoring = (
            run("prebind-polling-cost", seed=seed, **changes).pod("big").scheduled
            for changes in ({"without": ["prebind-keeps-polling"]}, {}, {"fixed": True})
        )
        assert polling - released == pytest.approx(2 * 59, abs=2)
        assert ignoring == released
