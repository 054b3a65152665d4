"""The flags that several commands share."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from towtank.errors import InputError
from towtank.files.output import numbered_folder
from towtank.running.session import RayOptions, Speed
from towtank.scenario.load import load_scenario
from towtank.scenario.model import Scenario
from towtank.scenario.systems import system_names
from towtank.terminal import printable

Command = Callable[..., Any]


def warn(message: str) -> None:
    click.echo(f"towtank: warning: {printable(message)}", err=True)


def key_values(flag: str, pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"{flag} {pair}: write it as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


trust_code_option = click.option(
    "--trust-code", is_flag=True, help="Run the Python that a scenario carries under `code`. Read it first."
)
load_option = click.option(
    "--load", type=float, metavar="X", help="X times as much work, of the same kinds, over the same span of time."
)


def takes_scenario(command: Command) -> Command:
    """Adds SCENARIO and the flags that change it, and passes the outcome as `scenario`."""

    @click.argument("source", metavar="SCENARIO")
    @click.option("--targets", type=int, metavar="N", help="Resize the groups that have a count, to N targets in all.")
    @click.option("--seed", type=int, metavar="S", help="Another seed for the timings.")
    @load_option
    @click.option("--system", metavar="NAME", help=f"What places the work: {', '.join(system_names())}.")
    @click.option("--with", "with_", multiple=True, metavar="SWITCH", help="Turn a switch on.")
    @click.option("--without", multiple=True, metavar="SWITCH", help="Turn a switch off.")
    @click.option("--fixed", is_flag=True, help="Apply the remedy that the scenario declares.")
    @click.option("--set", "pairs", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
    @trust_code_option
    @functools.wraps(command)
    def with_scenario(source: str, pairs: Sequence[str], trust_code: bool, **flags: Any) -> Any:
        names = ("targets", "seed", "load", "system", "with_", "without", "fixed")
        changes = {name: flags.pop(name) for name in names}
        scenario = load_scenario(source, trust_code=trust_code).changed(settings=key_values("--set", pairs), **changes)
        for warning in scenario.warnings:
            warn(f"{scenario.origin}: {warning}")
        return command(scenario=scenario, **flags)

    return with_scenario


def takes_ray(command: Command) -> Command:
    """Adds the flags of the ray engine, and passes them as `ray`."""

    @click.option(
        "--speed",
        default="1",
        metavar="X|max",
        help="On ray: model seconds for each wall second. Above 1 it is a limit, and the clock slows if it must.",
    )
    @click.option("--ray-address", metavar="ADDRESS", help="On ray: join this cluster instead of starting one.")
    @click.option(
        "--shards",
        type=click.IntRange(min=1),
        metavar="N",
        help="On ray: actors for each role. By default 1, or more on many cores at --speed 1.",
    )
    @functools.wraps(command)
    def with_ray(speed: str, ray_address: str | None, shards: int | None, **flags: Any) -> Any:
        return command(ray=RayOptions(_read_speed(speed), ray_address, shards), **flags)

    return with_ray


def _read_speed(text: str) -> Speed:
    if text == "max":
        return "max"
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise InputError(f"--speed: should be a number above zero, or max, not {text!r:.60}")


compress_option = click.option(
    "--compress/--no-compress",
    default=None,
    help="Write the event log with gzip, as events.jsonl.gz. By default that is done once it passes 64 MiB.",
)
# For the commands that make many runs.
workers_option = click.option(
    "--workers",
    type=click.IntRange(min=0),
    metavar="N",
    help="Runs at once; by default one for each core. 0 and 1 start no Ray.",
)
ray_address_option = click.option(
    "--ray-address", metavar="ADDRESS", help="Join this Ray cluster instead of starting one."
)


def out_option(what: str) -> Callable[[Command], Command]:
    """A command that is not given this flag writes to a `fresh_folder`."""
    return click.option(
        "--out", type=click.Path(path_type=Path), metavar="DIR", help=f"{what}; by default under runs/."
    )


def fresh_folder(scenario: Scenario, suffix: str = "") -> Path:
    """Create the folder for a command without `--out`. It is removed if it is still empty when the command ends."""
    stem = (re.sub(r"[^\w-]+", "-", scenario.name).strip("-")[:60] or "run") + suffix
    return click.get_current_context().with_resource(numbered_folder(Path("runs"), stem))
