"""`towtank list`."""

from collections.abc import Callable, Iterator

import click
from rich.table import Table
from rich.text import Text

from towtank.analysis.registry import CHECKS
from towtank.clusters.fleet.switches import SWITCHES
from towtank.scenario.load import built_in, load_scenario
from towtank.scenario.tuning import SETTINGS, format_setting
from towtank.terminal import console

Rows = Iterator[tuple[str, ...]]

_REACH = {"operator": "operator", "patch": "needs a patch", "past bug": "past bug", "model": "model only"}


def _scenarios() -> Rows:
    yield "Scenarios", "What it shows"
    for name in built_in():
        yield name, load_scenario(built_in()[name]).description


def _switches() -> Rows:
    yield "Switches", "In a real fleet", "What it does"
    for switch in SWITCHES.values():
        yield switch.name, _REACH[switch.reach], f"{switch.help}\n{switch.reference}"


def _settings() -> Rows:
    yield "Settings", "Default", "In a real fleet", "What it is"
    for key, field in SETTINGS.items():
        yield key, format_setting(key, field.default), _REACH[field.metadata["reach"]], field.metadata["help"]


def _checks() -> Rows:
    yield "Checks", "A finding means"
    for name, check in CHECKS.items():
        yield name, check.meaning


_TOPICS: dict[str, Callable[[], Rows]] = {
    "scenarios": _scenarios,
    "switches": _switches,
    "settings": _settings,
    "checks": _checks,
}


@click.command("list")
@click.argument("topic", type=click.Choice(list(_TOPICS)), required=False)
def command(topic: str | None) -> None:
    """List built-in scenarios, switches, settings and checks, or just one of those."""
    out = console()
    if not out.is_terminal:
        # One line an entry, for grep.
        out.width = 200
    for name in [topic] if topic else _TOPICS:
        (*narrow, wide), *rows = _TOPICS[name]()
        table = Table(box=None, pad_edge=False)
        for heading in narrow:
            table.add_column(heading, no_wrap=True)
        table.add_column(wide, overflow="fold")
        for row in rows:
            table.add_row(*map(Text, row))
        out.print(table)
        out.print()
