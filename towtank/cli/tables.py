"""Prints a comparison's table in the terminal."""

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from towtank.analysis.comparison.tables import ComparisonTable
from towtank.terminal import printable, printer

_STYLES = {"better": "green", "worse": "red", "": ""}


def show_table(out: Console, table: ComparisonTable) -> None:
    say = printer(out)
    say()
    if table.rows:
        grid = Grid(box=None, pad_edge=False)
        for column, heading in enumerate((table.title, *table.headings[1:])):
            grid.add_column(heading, justify="right" if column in table.numbers else "left", overflow="fold")
        for cells, tone in table.rows:
            grid.add_row(*(Text(printable(cell)) for cell in cells), style=_STYLES[tone])
        out.print(grid)
    if table.note:
        say(table.note if table.rows else f"{table.title}: {table.note[0].lower()}{table.note[1:]}")
