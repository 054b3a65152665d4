"""The `tank` fixture, for users' own tests. docs/extend.md describes it.

pytest loads this module in every run of every project that has towtank installed, so it imports nothing of
towtank's until a test asks for the fixture.
"""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from towtank.testing import Tank

_ENGINES = ("virtual", "ray")
_MARK_KEYS = ("seeds", "engines", "speed")
_TANK = pytest.StashKey["Tank"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("towtank")
    group.addoption("--towtank-engine", choices=_ENGINES, help="Run the tank fixture's scenarios on this engine.")
    group.addoption("--towtank-seed", type=int, metavar="S", help="Run them with this seed alone.")
    group.addoption("--towtank-seeds", type=int, metavar="N", help="Try N seeds wherever a test tries several.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "towtank(seeds=N, engines=[...], speed=X): repeat a test of the tank fixture for seeds and engines"
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "tank" not in metafunc.fixturenames or not (marked := _marked_options(metafunc.definition)):
        return
    option = metafunc.config.getoption
    if "engines" in marked and not option("towtank_engine"):
        metafunc.parametrize("_towtank_engine", marked["engines"], indirect=True)
    if (seeds := marked.get("seeds")) is not None and option("towtank_seed") is None:
        seeds = option("towtank_seeds") or seeds
        listed = range(1, seeds + 1) if isinstance(seeds, int) else seeds
        metafunc.parametrize("_towtank_seed", listed, indirect=True, ids="seed{}".format)


@pytest.fixture
def tank(
    request: pytest.FixtureRequest,
    tmp_path_factory: pytest.TempPathFactory,
    _towtank_engine: Any,
    _towtank_seed: int | None,
    _towtank_exits: ExitStack,
) -> "Tank":
    """Runs and searches towtank scenarios. If the test fails, the report says how to replay them."""
    from towtank.testing import Tank

    request.node.stash[_TANK] = made = Tank(
        _towtank_engine,
        _towtank_seed,
        _marked_options(request.node).get("speed", 1.0),
        request.config.getoption("towtank_seeds"),
        lambda: tmp_path_factory.mktemp("towtank"),
        _towtank_exits,
    )
    return made


@pytest.fixture
def _towtank_engine(request: pytest.FixtureRequest) -> Any:
    return getattr(request, "param", request.config.getoption("towtank_engine") or "virtual")


@pytest.fixture
def _towtank_seed(request: pytest.FixtureRequest) -> Any:
    return getattr(request, "param", request.config.getoption("towtank_seed"))


@pytest.fixture(scope="session")
def _towtank_exits() -> Iterator[ExitStack]:
    """Keeps a Ray that was started for one test, for the others."""
    with ExitStack() as stack:
        yield stack


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call" and (used := item.stash.get(_TANK, None)) is not None:
        # pytest keeps its items to the end, and a run's log is large.
        del item.stash[_TANK]
        if report.failed and (account := used.account()):
            if hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection("towtank", account)  # type: ignore[union-attr]
            else:
                report.sections.append(("towtank", account))
    return report


def _marked_options(node: pytest.Item) -> dict[str, Any]:
    """What the test's marks say. The closest counts."""
    marked: dict[str, Any] = {}
    for mark in node.iter_markers("towtank"):
        if mark.args or not set(mark.kwargs) <= set(_MARK_KEYS):
            pytest.fail(f"{node.nodeid}: the towtank mark takes the keywords {', '.join(_MARK_KEYS)}", pytrace=False)
        marked = {**mark.kwargs, **marked}
    if not set(marked.get("engines", ())) <= set(_ENGINES):
        pytest.fail(f'{node.nodeid}: engines should be a list of "virtual" and "ray"', pytrace=False)
    return marked
