"""Search finds the bug in seats.py's plugin, and none in its fix."""

from pathlib import Path

import towtank

HERE = Path(__file__).parent
BUGGY = HERE / "seats.yaml"


def with_the_fix(scenario):
    fixed = {"use": f"{HERE / 'seats.py'}:FixedSeats", "scheduler": "candidate", "args": {"seats": 1}}
    return towtank.build(scenario).to_data() | {"plugins": [fixed]}


def test_the_bug_does_not_show_in_an_ordinary_run(tank):
    run = tank.run(BUGGY)
    assert run.waiting == []
    assert run.found("too-many-seats") == []


def test_search_finds_it_and_the_fix_survives_that_very_case(tank):
    case = tank.search(BUGGY, seeds=20).cases["too-many-seats"]
    assert case.scenario.plugins
    assert tank.run(case.scenario).found("too-many-seats")
    assert not tank.run(with_the_fix(case.scenario)).found("too-many-seats")


def test_search_finds_nothing_in_the_fix(tank):
    assert tank.search(with_the_fix(BUGGY), seeds=20).cases == {}
