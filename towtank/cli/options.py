"""The flags that several commands share."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from towtank.errors import InputError
from towtank.files.output import numbered_folder
from towtank.running.session import RayOptions
from towtank.scenario.load import load_scenario
from towtank.scenario.model import Scenario
from towtank.terminal import printable

Command = Callable[..., Any]


def warn(message: str) -> None:
    click.echo(f"towtank: warning: {printable(message)}", err=True)


def key_values(flag: str, pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"{flag} {pair}: write it as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


def takes_scenario(command: Command) -> Command:
    """Adds SCENARIO and the flags that change it, and passes the outcome as `scenario`."""

    @click.argument("source", metavar="SCENARIO")
    @click.option("--targets", type=int, metavar="N", help="Resize the groups that have a count, to N targets in all.")
    @click.option("--seed", type=int, metavar="S", help="Another seed for the timings.")
    @click.option("--with", "with_", multiple=True, metavar="SWITCH", help="Turn a switch on.")
    @click.option("--without", multiple=True, metavar="SWITCH", help="Turn a switch off.")
    @click.option("--fixed", is_flag=True, help="Apply the remedy that the scenario declares.")
    @click.option("--set", "pairs", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
    @functools.wraps(command)
    def with_scenario(source: str, pairs: Sequence[str], **flags: Any) -> Any:
        changes = {name: flags.pop(name) for name in ("targets", "seed", "with_", "without", "fixed")}
        scenario = load_scenario(source).changed(settings=key_values("--set", pairs), **changes)
        for warning in scenario.warnings:
            warn(f"{scenario.origin}: {warning}")
        return command(scenario=scenario, **flags)

    return with_scenario


def takes_ray(command: Command) -> Command:
    """Adds the flags of the ray engine, and passes them as `ray`."""

    @click.option("--speed", type=float, default=1.0, metavar="X", help="On ray: model seconds for each wall second.")
    @click.option("--ray-address", metavar="ADDRESS", help="On ray: join this cluster instead of starting one.")
    @click.option(
        "--shards",
        type=click.IntRange(min=1),
        metavar="N",
        help="On ray: actors for the target clusters, and as many for their schedulers. It follows the cores.",
    )
    @functools.wraps(command)
    def with_ray(speed: float, ray_address: str | None, shards: int | None, **flags: Any) -> Any:
        if not 0 < speed < math.inf:
            raise InputError(f"--speed: should be a number above zero, not {speed}")
        return command(ray=RayOptions(speed, ray_address, shards), **flags)

    return with_ray


compress_option = click.option("--compress", is_flag=True, help="Write the event log with gzip, as events.jsonl.gz.")


def fresh_folder(scenario: Scenario, suffix: str = "") -> Path:
    """Create the folder for a command without `--out`. It is removed if it is still empty when the command ends."""
    stem = (re.sub(r"[^\w-]+", "-", scenario.name).strip("-")[:60] or "run") + suffix
    return click.get_current_context().with_resource(numbered_folder(Path("runs"), stem))
