"""`towtank advise`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from towtank.advising.advice import advise
from towtank.advising.change import Change, Evidence
from towtank.advising.folder import ADVICE, BEST, INDEX, write_advice
from towtank.advising.outcome import Outcome
from towtank.advising.sizing.report import sizing_lines, write_sizing
from towtank.advising.sizing.search import find_size
from towtank.advising.text import advice_lines, provisional_lines
from towtank.cli.options import fresh_folder, out_option, ray_address_option, takes_scenario, workers_option
from towtank.cli.progress import Interrupts, StatusLine
from towtank.errors import InputError
from towtank.files.output import OutputFolder
from towtank.manifests.values import parse_duration
from towtank.running.batch import start_workers
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.terminal import console, counted, printer


@click.command("advise")
@takes_scenario
@click.option(
    "--seeds",
    type=click.IntRange(2, 1000),
    default=5,
    metavar="N",
    help="Seeds for each change, or to confirm a size; by default 5.",
)
@click.option(
    "--p95-under",
    metavar="DURATION",
    help="Find the cheapest quotas and nodes that keep each team's p95 wait under this.",
)
@click.option("--patches", is_flag=True, help="Also try the switches, which need a patch upstream.")
@workers_option
@ray_address_option
@out_option("The folder")
def command(
    scenario: Scenario,
    seeds: int,
    p95_under: str | None,
    patches: bool,
    workers: int | None,
    ray_address: str | None,
    out: Path | None,
) -> int:
    """Find the changes that would shorten SCENARIO's waits, test each on the same seeds, and rank them.

    Each edit is written as a file, and printed with the kubectl command that makes it. The commands take a cluster's
    name for that of its context. With --p95-under, the exit status is 1 if no size was shown to meet the bound.
    """
    if p95_under is not None and patches:
        raise InputError("--p95-under changes only quotas and nodes; leave out --patches")
    bound = None if p95_under is None else _read_bound(p95_under)
    # A mistake in the scenario should not have to wait for Ray to start.
    planned, is_met = plan(scenario), True
    with OutputFolder(out or fresh_folder(scenario, "-advice"), ADVICE) as folder:
        with Interrupts(), start_workers(ray_address, workers) as pool, StatusLine() as status:

            def progress(stage: str, done: int, expected: int) -> None:
                runs = f"{done:,} of about {expected:,} runs" if expected else counted(done, "run")
                status.progress("Advising", done / expected if expected else None, f"{stage}, {runs}")

            def provisional(evidence: Evidence, leader: Outcome | None) -> None:
                if not status.is_brief:
                    status.note(provisional_lines(evidence, leader))

            def searching(stage: str, done: int) -> None:
                status.progress("Searching", None, f"{stage[0].lower()}{stage[1:]}, {counted(done, 'run')}")

            def found(changes: Sequence[Change]) -> None:
                if not status.is_brief:
                    status.note(["Provisional, until new seeds confirm it:", *(f"   {each.title}" for each in changes)])

            if bound is None:
                advice = advise(planned, seeds, pool, progress, with_patches=patches, provisional=provisional)
                write, lines = partial(write_advice, advice=advice), advice_lines(advice, folder.path)
            else:
                sizing = find_size(planned, bound, seeds, pool, searching, found)
                write, lines = partial(write_sizing, sizing=sizing), sizing_lines(sizing, folder.path)
                is_met = sizing.is_met
        folder.clear()
        write(folder.path)
    say = printer(console())
    for line, style in lines:
        say(line, style)
    say("\n" + f"Best scenario: {folder.path / BEST}\n" * is_met + f"All figures:   {folder.path / INDEX}")
    return 0 if is_met else 1


def _read_bound(text: str) -> float:
    try:
        bound = parse_duration(text)
    except ValueError as error:
        raise InputError(f"--p95-under: {error}") from None
    if not bound:
        raise InputError("--p95-under: no wait is under zero; give a duration such as 10m")
    return bound
