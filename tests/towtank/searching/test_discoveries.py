"""Each scenario of docs/discoveries.md shows what that page says, and its remedy ends it."""

from pathlib import Path

import pytest

from tests.support import checks_of, run

FOLDER = Path(__file__).parents[3] / "docs/discoveries"


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("trailing-chaperons", "killed-pod"),
        ("trailing-proxy-pods", "missing-status"),
        ("trailing-delegates", "missing-status"),
        ("failed-proxy-bind", "double-bind"),
        ("deleted-in-cycle", "missing-status"),
    ],
)
def test_it_shows_as_released_and_not_with_its_remedy(name, check):
    assert checks_of(run(FOLDER / f"{name}.yaml")) == {check}
    assert run(FOLDER / f"{name}.yaml", fixed=True).findings == []


@pytest.mark.parametrize("switches", [[], ["watch-chaperons"]])
def test_two_schedulers_overbook_a_node(switches):
    # Watching narrows the gap from a second to a few calls, and the local pod then comes too late.
    assert checks_of(run(FOLDER / "two-schedulers.yaml", with_=switches)) == (set() if switches else {"overbooked"})
