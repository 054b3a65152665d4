"""`towtank replay`."""

import shutil
import textwrap
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from towtank.analysis.comparison.tables import ComparisonTable
from towtank.analysis.results import REPORT
from towtank.cli.compare import parse_percent
from towtank.cli.options import load_option, out_option, ray_address_option
from towtank.cli.progress import Interrupts, StatusLine
from towtank.errors import RunError
from towtank.files.output import OutputFolder, numbered_folder
from towtank.importing.replayable import how_to_dump
from towtank.replaying import tables
from towtank.replaying.folder import REPLAY, write_replay
from towtank.replaying.replay import Options, Replay, replay
from towtank.replaying.request import request_of
from towtank.terminal import console, printable, printer

_STYLES = {"better": "green", "worse": "red", "": ""}
_MOST_ROWS = 20


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Lets `--apply queues/*.yaml` work, by repeating the flag before each further word."""
        expanded: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-") and word != "-":
                flag = word.partition("=")[0]
            elif flag in ("--apply", "--delete") and expanded[-1] != flag:
                expanded.append(flag)
            expanded.append(word)
        return super().parse_args(ctx, expanded)


@click.command("replay", cls=_Command, epilog=f"\b\n{how_to_dump()}")
@click.argument("dumps", metavar="[NAME=]DUMP...", nargs=-1)
@click.option("--apply", multiple=True, metavar="[NAME=]FILE...", help="Lay these manifests over the dump.")
@click.option("--delete", multiple=True, metavar="[NAME=]KIND/[NS/]NAME...", help="Take these objects out of it.")
@load_option
@click.option("--since", metavar="TIME", help="Start here, as in 2025-03-01T12:00:00Z.")
@click.option("--seeds", type=int, metavar="N", help="Play it N times; by default 5, or 3 for over 5,000 jobs.")
@click.option("--threshold", metavar="PERCENT", help="Exit with status 1 unless the change is known to harm no team.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown, for a pull request or a CI summary.")
@click.option("--ignore", multiple=True, metavar="NAME", help="Go on without this feature, which is not modelled.")
@out_option("The folder for replay.json, scenario.yaml and report.html")
@click.option(
    "--workers",
    type=click.IntRange(min=0),
    metavar="N",
    help="Plays at once. By default a long replay uses every core. 0 and 1 start no Ray.",
)
@ray_address_option
def command(
    dumps: Sequence[str],
    apply: Sequence[str],
    delete: Sequence[str],
    since: str | None,
    ignore: Sequence[str],
    threshold: str | None,
    as_markdown: bool,
    out: Path | None,
    **flags: Any,
) -> int:
    """Replay a cluster's history: how long each team waited and why, and what a change would have done.

    A DUMP or FILE may be a folder, or - for standard input. NAME= names a worker or a target.

    \b
      towtank replay dump.json
      towtank replay dump.json --apply queues/ --threshold 10% --markdown
    """
    request = request_of(dumps, apply=apply, delete=delete, since=since, ignore=ignore)
    options = Options(threshold=None if threshold is None else parse_percent(threshold), **flags)
    path = out or click.get_current_context().with_resource(numbered_folder(Path("runs"), f"{request.name}-replay"))
    with OutputFolder(path, REPLAY) as folder, Interrupts() as interrupts, StatusLine() as status:
        salvaged: list[Replay] = []
        try:
            result = replay(request, options, status.progress, partial(_show_first, status), salvaged.append)
        except (KeyboardInterrupt, RunError) as error:
            if not salvaged:
                raise folder.untouched(error) from None
            (result,) = salvaged
        interrupts.defer()
        status.progress("Writing the results")
        folder.clear()
        write_replay(folder.path, result)
    if as_markdown:
        click.echo(tables.markdown(result))
    else:
        _show(result, path)
    if result.problem is not None:
        raise RunError(f"{result.problem}; the results so far are in {path}, marked partial")
    return 1 if result.verdict and result.verdict.failures else 0


def _show_first(status: StatusLine, table: ComparisonTable) -> None:
    """A replay that is over in a moment needs no first answer."""
    if not status.is_brief:
        status.note([*(line for line, _ in _lines(tables.shortened(table, _MOST_ROWS // 2), _width())), ""])


def _width() -> int:
    return max(60, shutil.get_terminal_size((120, 24)).columns)


def _show(result: Replay, folder: Path) -> None:
    say, width = printer(console()), _width()

    def show(some: Sequence[ComparisonTable]) -> None:
        for table in some:
            say()
            for line, style in _lines(tables.shortened(table, _MOST_ROWS), width):
                say(line, style)

    say(tables.heading(result), "bold")
    for line in textwrap.wrap(tables.partial_note(result), width):
        say(line, "bold yellow")
    show(tables.past(result))
    say()
    say(result.trust.verdict, "bold green" if result.trust.trusted else "bold red")
    tests, *misses = tables.fit(result)
    for line, style in _lines(tests, width)[1:]:
        say(line, style)
    # Each waiting job takes several lines.
    waiting = [tables.shortened(table, _MOST_ROWS // 2) for table in tables.waiting(result)]
    show([*misses, *tables.caveats(result), *waiting, *tables.change(result)])
    if (verdict := result.verdict) is not None:
        say()
        say(verdict.text, "bold red" if verdict.failures else "bold green")
        for failure in verdict.failures:
            say(f"- {failure}.".replace("\n", "\\n"), "red")
    say()
    say(f"Report: {folder / REPORT}")


def _lines(table: ComparisonTable, width: int) -> list[tuple[str, str]]:
    """Each line with its style. Only a last column of words is wrapped, since folded figures are hard to read."""
    rows = [([printable(cell).replace("\n", "\\n") for cell in cells], _STYLES[tone]) for cells, tone in table.rows]
    lines = [(table.title, "bold")]
    if table.numbers or len(table.headings) > 2:
        rows.insert(0, (list(table.headings), "dim"))
    widths = [max(len(cells[column]) for cells, _ in rows) for column in range(len(table.headings) - 1)]
    longest = max(len(cells[-1]) for cells, _ in rows)
    for (*cells, last), style in rows:
        aligned = (
            cell.rjust(widths[at]) if at in table.numbers else cell.ljust(widths[at]) for at, cell in enumerate(cells)
        )
        lead = "".join(f"  {cell}" for cell in aligned) + "  " if cells else "  - "
        if longest > 2 * (width - len(lead)) and len(lead) > width // 3 and last != table.headings[-1]:
            # A paragraph reads better below its row than beside it.
            lines.append((lead.rstrip(), style))
            lead, style = " " * 6, "dim"
        wrapped = textwrap.wrap(last, max(40, width - len(lead)), break_on_hyphens=False, break_long_words=False)
        lines.append(((lead + "".join(wrapped[:1])).rstrip(), style))
        lines += [(" " * len(lead) + line, style) for line in wrapped[1:]]
    return lines + [(f"  {line}", "dim") for line in textwrap.wrap(table.note, width - 2, break_on_hyphens=False)]
