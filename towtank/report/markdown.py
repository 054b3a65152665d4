"""A comparison for a pull request or a CI job's summary."""

import re
from collections.abc import Iterator, Sequence

from towtank.analysis.comparison.comparison import Comparison
from towtank.analysis.comparison.tables import ComparisonTable, tables
from towtank.terminal import printable

# Whatever could start markup, a mention, a link, an emoji or a formula on a code host.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#@$!]|:\S|www\.", re.IGNORECASE)


def markdown(comparison: Comparison) -> str:
    blocks = ["## towtank compare", f"A: {as_text(comparison.a.name)}, B: {as_text(comparison.b.name)}"]
    blocks += filter(None, [comparison.method])
    blocks += (f"> **Warning:** {as_text(warning)}" for warning in comparison.warnings)
    if comparison.verdict:
        blocks.append(f"**{as_text(comparison.verdict)}**")
    return "\n\n".join([*blocks, *map(section, tables(comparison))])


def section(table: ComparisonTable) -> str:
    return "\n\n".join(filter(None, (f"### {table.title}", "\n".join(_table(table)), table.note)))


def _table(table: ComparisonTable) -> Iterator[str]:
    if not table.rows:
        return
    yield _row(table.headings)
    yield _row(["---:" if column in table.numbers else "---" for column in range(len(table.headings))])
    for cells, tone in table.rows:
        first, *rest = (as_text(cell).replace("|", "\\|") for cell in cells)
        if tone == "worse":
            first = f"**{first}**" + ("" if tone in rest else " (worse)")
        yield _row([first, *rest])


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def as_text(text: str) -> str:
    """A backslash would not stop a mention or a bare link; a code span stops everything."""
    text = printable(text).replace("\n", "\\n")
    if not _MARKUP.search(text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}"
