"""`towtank advise`."""

from collections.abc import Sequence
from pathlib import Path

import click

from towtank.advising.advice import Advice, CutShortError, advise
from towtank.advising.change import Change, Evidence
from towtank.advising.folder import ADVICE, BEST, INDEX, write_advice
from towtank.advising.outcome import Outcome
from towtank.advising.sizing.report import sizing_lines, write_sizing
from towtank.advising.sizing.search import Sizing, find_size
from towtank.advising.text import advice_lines, provisional_lines
from towtank.cli.options import fresh_folder, out_option, ray_address_option, takes_scenario, workers_option
from towtank.cli.progress import Interrupts, StatusLine
from towtank.errors import InputError, RunError
from towtank.files.output import OutputFolder
from towtank.manifests.values import parse_duration
from towtank.running.batch import Workers, start_workers
from towtank.scenario.fleet import Plan, plan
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
    planned = plan(scenario)
    found: Advice | Sizing | None = None
    with OutputFolder(out or fresh_folder(scenario, "-advice"), ADVICE) as folder, Interrupts() as interrupts:
        try:
            with start_workers(ray_address, workers) as pool, StatusLine() as status:
                if bound is None:
                    found = _advise(planned, seeds, pool, status, with_patches=patches)
                else:
                    found = _find_size(planned, bound, seeds, pool, status)
        except (KeyboardInterrupt, RunError) as error:
            # What came only while the workers were being stopped takes nothing from the result.
            if found is None:
                raise folder.untouched(error) from None
        interrupts.defer()
        folder.clear()
        if isinstance(found, Advice):
            write_advice(folder.path, found)
        else:
            write_sizing(folder.path, found)
    return _show(found, folder.path)


def _advise(planned: Plan, seeds: int, pool: Workers, status: StatusLine, *, with_patches: bool) -> Advice:
    def progress(stage: str, done: int, expected: int) -> None:
        runs = f"{done:,} of about {expected:,} runs" if expected else counted(done, "run")
        status.progress("Advising", done / expected if expected else None, f"{stage}, {runs}")

    def provisional(evidence: Evidence, leader: Outcome | None) -> None:
        if not status.is_brief:
            status.note(provisional_lines(evidence, leader))

    try:
        return advise(planned, seeds, pool, progress, with_patches=with_patches, provisional=provisional)
    except CutShortError as error:
        return error.advice


def _find_size(planned: Plan, bound: float, seeds: int, pool: Workers, status: StatusLine) -> Sizing:
    """A size means nothing until new seeds confirm it, so a search that is cut short has no partial result."""

    def searching(stage: str, done: int) -> None:
        status.progress("Searching", None, f"{stage[0].lower()}{stage[1:]}, {counted(done, 'run')}")

    def provisional(changes: Sequence[Change]) -> None:
        if not status.is_brief:
            status.note(["Provisional, until new seeds confirm it:", *(f"   {each.title}" for each in changes)])

    return find_size(planned, bound, seeds, pool, searching, provisional)


def _show(found: Advice | Sizing, folder: Path) -> int:
    """Returns the exit status. Raises RunError after it has shown partial advice."""
    if isinstance(found, Advice):
        lines, problem, is_changed, status = advice_lines(found, folder), found.problem, found.best is not None, 0
    else:
        lines, problem, status = sizing_lines(found, folder), "", 0 if found.is_met else 1
        is_changed = found.is_met and found.verdict != "already"
    say = printer(console())
    for line, style in lines:
        say(line, style)
    if problem:
        raise RunError(f"{problem}; what was found so far is in {folder}, marked partial")
    say("")
    if is_changed:
        say(f"Best scenario: {folder / BEST}")
    say(f"All figures:   {folder / INDEX}")
    return status


def _read_bound(text: str) -> float:
    try:
        bound = parse_duration(text)
    except ValueError as error:
        raise InputError(f"--p95-under: {error}") from None
    if not bound:
        raise InputError("--p95-under: no wait is under zero; give a duration such as 10m")
    return bound
