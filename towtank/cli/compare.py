"""`towtank compare`. `towtank systems` runs its sides and shows its tables in the same way."""

import json
import math
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from towtank.analysis.comparison.comparison import Comparison, named_metrics
from towtank.analysis.comparison.sides import Side
from towtank.analysis.comparison.tables import ComparisonTable, tables
from towtank.analysis.reader import SavedRun
from towtank.cli.options import key_values, ray_address_option, trust_code_option, warn, workers_option
from towtank.cli.progress import Interrupts, StatusLine
from towtank.errors import InputError
from towtank.report.comparison import check_report_path, write_comparison
from towtank.report.markdown import markdown
from towtank.running.batch import start_workers
from towtank.scenario.changes import with_changes
from towtank.scenario.load import built_in, load_scenario
from towtank.scenario.model import Scenario
from towtank.sweeping.seeds import SeededRuns
from towtank.terminal import console, printable, printer

_FOLDER_FLAGS = ("a", "b", "threshold", "watch", "as_markdown", "as_json", "report", "trust_code")
_STYLES = {"better": "green", "worse": "red", "": ""}


@dataclass(frozen=True)
class _ChangesToB:
    with_: Sequence[str]
    without: Sequence[str]
    fixed: bool
    pairs: Sequence[str]
    load: float | None = None

    def apply(self, scenario: Scenario) -> Scenario:
        switched = scenario.changed(with_=self.with_, without=self.without, fixed=self.fixed, load=self.load)
        return with_changes(switched, key_values("--set", self.pairs), "--set")

    def words(self) -> list[str]:
        flags = {"--with": self.with_, "--without": self.without, "--set": self.pairs}
        flags["--load"] = [] if self.load is None else [f"{self.load:g}"]
        return ["--fixed"] * self.fixed + [f"{flag} {shlex.quote(each)}" for flag in flags for each in flags[flag]]


@click.command("compare")
@click.argument("a")
@click.argument("b", required=False)
@click.option("--threshold", metavar="PERCENT", help="Exit with status 1 if B is worse than A by more than this.")
@click.option(
    "--metric", "watch", multiple=True, metavar="NAME", help="With --threshold: judge only this metric or team."
)
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown, for a pull request or a CI summary.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--report", type=click.Path(path_type=Path), metavar="FILE", help="Also write a page with charts.")
@click.option("--seeds", type=int, metavar="N", help="Run both scenarios on N seeds, and give 95% intervals.")
@click.option("--independent", is_flag=True, help="Give B seeds of its own, in place of A's.")
@click.option("--seed", type=int, metavar="S", help="The first seed; by default A's.")
@click.option("--targets", type=int, metavar="N", help="Resize both fleets to N targets.")
@click.option(
    "--load", type=float, metavar="X", help="X times as much work on both sides, or in B if nothing else differs."
)
@click.option("--with", "with_", multiple=True, metavar="SWITCH", help="In B: turn a switch on.")
@click.option("--without", multiple=True, metavar="SWITCH", help="In B: turn a switch off.")
@click.option("--fixed", is_flag=True, help="In B: apply the remedy that the scenario declares.")
@click.option("--set", "pairs", multiple=True, metavar="KEY=VALUE", help="In B: change anything that a sweep can vary.")
@trust_code_option
@workers_option
@ray_address_option
def command(
    a: str,
    b: str | None,
    threshold: str | None,
    watch: tuple[str, ...],
    as_markdown: bool,
    as_json: bool,
    report: Path | None,
    seeds: int | None,
    independent: bool,
    seed: int | None,
    targets: int | None,
    load: float | None,
    with_: Sequence[str],
    without: Sequence[str],
    fixed: bool,
    pairs: Sequence[str],
    trust_code: bool,
    workers: int | None,
    ray_address: str | None,
) -> int:
    """Compare B with the baseline A.

    A and B are result folders. With --seeds they are scenarios, which are run, and B may be left out:

    \b
      towtank compare runs/before runs/after
      towtank compare old.yaml new.yaml --seeds 10
      towtank compare fleet --with hardened --seeds 10
    """
    if as_markdown and as_json:
        raise InputError("--markdown and --json are two formats; choose one")
    if watch and threshold is None:
        raise InputError("--metric names what --threshold judges; add one, such as --threshold 10%")
    # Runs take time, so whatever can be checked is checked before them.
    percent = None if threshold is None else parse_percent(threshold)
    if report is not None:
        check_report_path(report)
    if seeds is None:
        sides = _folders(a, b)
    else:
        if not 2 <= seeds <= 100_000:
            raise InputError(f"--seeds: should be from 2 to 100,000, not {seeds}; one seed shows nothing of the noise")
        changes = _ChangesToB(with_, without, fixed, pairs)
        if load is not None and b is None and not changes.words() and not independent:
            changes, load = replace(changes, load=load), None
        named = _scenarios(a, b, changes, targets, seed, independent=independent, trust_code=trust_code)
        named = [(name, scenario.changed(load=load)) for name, scenario in named]
        runs = SeededRuns(named, seeds, independent=independent)
        named_metrics(watch, runs.teams)
        sides = run_with_progress(runs, ray_address, workers)
    comparison = Comparison(sides[0], sides[1], percent, watch)
    for warning in comparison.warnings:
        warn(warning)
    if report is not None:
        write_comparison(report, comparison)
    if as_json:
        click.echo(json.dumps(comparison.to_data(), indent=2))
    elif as_markdown:
        click.echo(markdown(comparison))
    else:
        _show(comparison, report)
    return 1 if comparison.regressions else 0


def parse_percent(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (percent := float(text.removesuffix("%"))) < math.inf:
            return percent
    raise InputError(f"--threshold: should be a percentage such as 10%, not {text!r}")


def _folders(a: str, b: str | None) -> list[Side]:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name not in _FOLDER_FLAGS and (
            context.get_parameter_source(option.name or "") is click.core.ParameterSource.COMMANDLINE
        ):
            raise InputError(f"{option.opts[0]} is for scenarios that compare runs itself; add --seeds, such as 10")
    if b is None:
        raise InputError("B is missing; name two result folders, or add --seeds N to run scenarios")
    for name in (a, b):
        path = Path(name)
        if not path.is_dir() and (name in built_in() or (path.is_file() and path.suffix in (".yaml", ".yml"))):
            raise InputError(f"{name} is a scenario, not a result folder; add --seeds, such as 10, to run it")
    return [Side.of_folder(SavedRun(name)) for name in (a, b)]


def _scenarios(
    a: str,
    b: str | None,
    changes: _ChangesToB,
    targets: int | None,
    seed: int | None,
    *,
    independent: bool,
    trust_code: bool,
) -> list[tuple[str, Scenario]]:
    if b is None and not changes.words() and not independent:
        raise InputError("nothing to compare with; name a second scenario, or add --with, --without, --fixed or --set")
    b = a if b is None else b
    loaded = {
        source: load_scenario(source, trust_code=trust_code).changed(targets=targets, seed=seed) for source in (a, b)
    }
    for scenario in loaded.values():
        for warning in scenario.warnings:
            warn(f"{scenario.origin}: {warning}")
    if loaded[a].seed != loaded[b].seed and not independent:
        warn(f"B's own seed, {loaded[b].seed}, is not used: both run on A's seeds, unless you add --independent")
    changed = changes.apply(loaded[b])
    for warning in changed.warnings[len(loaded[b].warnings) :]:
        warn(warning)
    return [(a, loaded[a]), (" ".join([b, *changes.words()]), changed)]


def run_with_progress(runs: SeededRuns, ray_address: str | None, workers: int | None) -> list[Side]:
    with Interrupts(), start_workers(ray_address, workers) as pool, StatusLine() as status:
        return runs.run(pool, status.count_runs)


def _show(comparison: Comparison, report: Path | None) -> None:
    out = console()
    say = printer(out)
    say(f"A: {comparison.a.name}")
    say(f"B: {comparison.b.name}")
    if comparison.method:
        say(comparison.method)
    for table in tables(comparison):
        show_table(out, table)
    if comparison.verdict:
        say()
        say(comparison.verdict, "bold red" if comparison.regressions else "bold green")
    if report is not None:
        say()
        say(f"Report: {report}")


def show_table(out: Console, table: ComparisonTable) -> None:
    say = printer(out)
    say()
    if table.rows:
        grid = Table(box=None, pad_edge=False)
        for column, heading in enumerate((table.title, *table.headings[1:])):
            grid.add_column(heading, justify="right" if column in table.numbers else "left", overflow="fold")
        for cells, tone in table.rows:
            grid.add_row(*(Text(printable(cell)) for cell in cells), style=_STYLES[tone])
        out.print(grid)
    if table.note:
        say(table.note if table.rows else f"{table.title}: {table.note[0].lower()}{table.note[1:]}")
