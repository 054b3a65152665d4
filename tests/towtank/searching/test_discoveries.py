"""Each scenario that search found in Admiralty shows what docs/admiralty.md says, and its remedy ends it."""

from pathlib import Path

import pytest

from tests.support import checks_of, run

ROOT = Path(__file__).parents[3]
MODEL_ONLY = ROOT / "docs/discoveries"
CONFIRMED = ROOT / "tests/recordings/admiralty"


@pytest.mark.parametrize(
    ("name", "checks"),
    [
        ("trailing-chaperons", {"killed-pod"}),
        ("trailing-proxy-pods", {"missing-status"}),
        # After Filter's timeout the pod sleeps for longer than its candidate's reservation lasts, so it races too.
        ("trailing-delegates", {"missing-status", "prebind-race", "missed-wakeup"}),
    ],
)
def test_a_stale_cache_does_harm_as_released_and_none_with_the_remedy(name, checks):
    assert checks_of(run(MODEL_ONLY / f"{name}.yaml")) == checks
    assert run(MODEL_ONLY / f"{name}.yaml", fixed=True).findings == []


@pytest.mark.parametrize(
    ("name", "check", "remedy"),
    [
        ("failed-proxy-bind", "double-bind", "one-allowed-candidate"),
        ("deleted-in-cycle", "missing-status", "impatient-filter"),
    ],
)
def test_a_confirmed_fault_shows_as_released_and_not_with_its_remedy(name, check, remedy):
    assert checks_of(run(CONFIRMED / f"{name}.yaml")) == {check}
    assert run(CONFIRMED / f"{name}.yaml", with_=[remedy]).findings == []


@pytest.mark.parametrize("switches", [[], ["watch-chaperons"]])
def test_two_schedulers_overbook_a_node(switches):
    # Watching narrows the gap from a second to a few calls, and the local pod then comes too late.
    result = run(CONFIRMED / "two-schedulers.yaml", with_=switches)
    assert checks_of(result) == (set() if switches else {"overbooked"})
