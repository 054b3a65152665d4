"""`towtank search`."""

import shlex
import time
from collections.abc import Sequence
from pathlib import Path

import click

from towtank.cli.options import fresh_folder, out_option, ray_address_option, takes_scenario, workers_option
from towtank.cli.progress import Interrupts, StatusLine
from towtank.errors import RunError
from towtank.scenario.model import Scenario
from towtank.searching import SearchResult, search
from towtank.searching.shrink import Size
from towtank.terminal import console, counted, printer


@click.command("search")
@takes_scenario
@click.option("--seeds", type=int, default=200, metavar="N", help="How many to try, from --seed on; 200 by default.")
@click.option("--check", "checks", multiple=True, metavar="CHECK", help="Count only this check's findings.")
@click.option("--no-shrink", is_flag=True, help="Write each check's first seed as it is.")
@workers_option
@ray_address_option
@out_option("The folder for what it finds")
def command(
    scenario: Scenario,
    seeds: int,
    checks: Sequence[str],
    no_shrink: bool,
    workers: int | None,
    ray_address: str | None,
    out: Path | None,
) -> int:
    """Run SCENARIO with other timings and with faults, seed after seed, and shrink what the checks find."""
    out = out or fresh_folder(scenario, "-search")
    began = time.monotonic()
    progress = _Progress()
    try:
        with Interrupts(), progress:
            result = search(
                scenario,
                seeds,
                checks=checks,
                shrink=not no_shrink,
                out=out,
                workers=workers,
                ray_address=ray_address,
                progress=progress.update,
            )
    except (KeyboardInterrupt, RunError) as error:
        if progress.latest is None or not progress.latest.done:
            raise
        _show(progress.latest, time.monotonic() - began)
        raise RunError(f"{str(error) or 'interrupted'}; what was found so far is in {out}") from None
    _show(result, time.monotonic() - began)
    return 1 if result.cases else 0


class _Progress(StatusLine):
    latest: SearchResult | None = None

    def update(self, result: SearchResult) -> None:
        self.latest, cases, seeds = result, result.cases.values(), len(result.seeds)
        if result.complete:
            return
        if cases and result.done == seeds:
            shrunk = sum(case.shrunk for case in cases)
            self.progress("Shrinking", shrunk / len(cases), f"{shrunk} of {counted(len(cases), 'case')}")
        else:
            found = ", ".join(f"{case.check} {len(case.seeds):,}" for case in cases)
            tried = f"{result.done:,} of {counted(seeds, 'seed')}"
            self.progress("", result.done / seeds, f"{tried} ({found})" if found else tried)


def _show(result: SearchResult, seconds: float) -> None:
    say, scenario = printer(console()), result.scenario
    switches = f", with {', '.join(scenario.with_)}" if scenario.with_ else ""
    part = f"{result.done:,} of " if result.done < len(result.seeds) else ""
    tried = f"{part}{counted(len(result.seeds), 'seed')} from {result.seeds.start}"
    say(f"{scenario.name}{switches}: {tried}, in {seconds:,.1f} s", "bold")
    for assumption in scenario.caveats:
        say(f"Assumed: {assumption}", "yellow")
    for case in result.cases.values():
        trust = " --trust-code" if case.scenario.needs_trust else ""
        size = Size.of(case.scenario)
        say()
        say(f"{case.check}: {counted(len(case.seeds), 'seed')}, first {case.seeds[0]}", "bold yellow")
        say(f"  {case.finding.detail}")
        parts = f"{counted(size.targets, 'target')}, {counted(size.pods, 'pod')}, {counted(size.events, 'event')}"
        state = "Shrunk to" if case.shrunk else "Not shrunk:"
        say(f"  {state} {parts}. Replay: towtank run {shlex.quote(str(case.path))}{trust}")
    if not result.cases:
        say("No findings.", "green")
