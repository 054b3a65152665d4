"""`towtank compare`."""

import json
import math
from pathlib import Path

import click
from rich.table import Table
from rich.text import Text

from towtank.analysis.comparison.comparison import Comparison
from towtank.analysis.reader import SavedRun
from towtank.cli.options import warn
from towtank.errors import InputError
from towtank.report.comparison import write_comparison
from towtank.report.markdown import markdown
from towtank.terminal import console, printable, printer

_STYLES = {"better": "green", "worse": "red", "": ""}


@click.command("compare")
@click.argument("a", type=click.Path(path_type=Path))
@click.argument("b", type=click.Path(path_type=Path))
@click.option("--threshold", metavar="PERCENT", help="Exit with status 1 if B is worse than A by more than this.")
@click.option("--metric", "watch", multiple=True, metavar="NAME", help="With --threshold: judge only this metric.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown, for a pull request or a CI summary.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--report", type=click.Path(path_type=Path), metavar="FILE", help="Also write a page with charts.")
def command(
    a: Path,
    b: Path,
    threshold: str | None,
    watch: tuple[str, ...],
    as_markdown: bool,
    as_json: bool,
    report: Path | None,
) -> int:
    """Compare the result folder B with the baseline A."""
    if as_markdown and as_json:
        raise InputError("--markdown and --json are two formats; choose one")
    if watch and threshold is None:
        raise InputError("--metric names what --threshold judges; add one, such as --threshold 10%")
    comparison = Comparison(SavedRun(a), SavedRun(b), None if threshold is None else _percent(threshold), watch)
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


def _percent(text: str) -> float:
    try:
        if 0 <= (percent := float(text.removesuffix("%"))) < math.inf:
            return percent
    except ValueError:
        pass
    raise InputError(f"--threshold: should be a percentage such as 10%, not {text!r}")


def _show(comparison: Comparison, report: Path | None) -> None:
    out = console()
    say = printer(out)
    say(f"A: {comparison.a.path}")
    say(f"B: {comparison.b.path}")
    for table in comparison.tables():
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
    if comparison.verdict:
        say()
        say(comparison.verdict, "bold red" if comparison.regressions else "bold green")
    if report is not None:
        say()
        say(f"Report: {report}")
