"""CSV as spreadsheets save it: any separator, any letter case, blank rows, a title above the header."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import TypeVar

from towtank.errors import InputError
from towtank.files.limits import MAX_ROWS

T = TypeVar("T")

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_LINE = re.compile(r".*\n|.+")
# What spreadsheets, pandas, R and databases write for a missing value.
_MISSING = frozenset({"-", "<na>", "nat", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
_SUM = re.compile(r"(grand |sub)?totals?:?|sum:?", re.I)


@lru_cache(maxsize=1024)
def column_key(heading: str) -> str:
    """`Run for`, `run-for` and `runFor` are all `runfor`. A resource name, which has a slash, keeps its dashes."""
    return heading.strip().lower() if "/" in heading else re.sub(r"[\s_-]+", "", heading).lower()


@dataclass(frozen=True)
class Row:
    table: "Table"
    line: int
    # The cells that are not empty, by `column_key`.
    cells: dict[str, str]
    # Whether it has fewer cells than the header, counting empty ones.
    short: bool

    def text(self, column: str) -> str:
        """The cell, or an empty string if it is empty or says something like `n/a`."""
        return "" if (cell := self.cell(column)).lower() in _MISSING else cell

    def cell(self, column: str) -> str:
        """The cell as it was written."""
        return self.cells.get(column_key(column), "")

    def number(self, column: str, parse: Callable[[str], T], if_empty: str = "") -> T | None:
        """Read a number or a time, or None from an empty cell. `if_empty` tells the user what an empty cell means.

        `parse` gets the text with a decimal point and without thousands separators, and may raise ValueError.
        """
        if not (text := self.cell(column).replace("\u2212", "-")):
            return None
        if text.lower() in _MISSING:
            otherwise = f"leave the cell empty {if_empty}" if if_empty else "remove the row"
            raise self.error(column, f"{text!r} is not a value; write the real one, or {otherwise}")
        # In locales that separate cells with semicolons, a point may separate thousands.
        marks = ",." if self.table.separator == ";" else ","
        if re.fullmatch(rf"[1-9]\d{{0,2}}[{marks}]\d{{3}}[a-zA-Z ]*", text):
            problem = f"{text} could have decimals or thousands; write it without a thousands separator"
            raise self.error(column, f"{problem}, or with another number of decimals")
        text = re.sub(r"(?<=\d)[ \xa0\u202f'](?=\d{3}\b)", "", text)
        try:
            return parse(re.sub(r"^(\d+),(\d+[^,.]*)$", r"\1.\2", text))
        except ValueError as error:
            raise self.error(column, str(error)) from None

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self.table.name}:{self.line}: {column}: {problem}")


class Table:
    def __init__(
        self,
        text: str,
        name: str,
        known: Collection[str],
        *,
        example: str = "name, cpu, memory",
        refuse_sums: bool = True,
    ) -> None:
        """The header is the first line that names most of the `known` columns, and at least two."""
        self.name, self._text, self._refuse_sums = name, text, refuse_sums
        keys = {column_key(column) for column in known}
        candidates = [
            (len(keys.intersection(map(column_key, cells))), -number, separator, cells)
            for number, line in enumerate(text[: 2**16].split("\n")[:_HEADER_WITHIN], 1)
            for separator in _SEPARATORS
            for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
        ]
        score, before, self.separator, cells = max(candidates, key=lambda each: each[:2], default=(0, 0, ",", []))
        if score < 2:
            raise InputError(f"{name}: no header in the first lines; add one with columns such as {example}")
        self.header_line, self._header = -before, cells
        self._keys = [column_key(cell) for cell in cells]
        # The headings as they were written, by `column_key`.
        self.headings = {key: cell.strip() for key, cell in zip(self._keys, cells, strict=True) if key}
        for key, heading in self.headings.items():
            if self._keys.count(key) > 1:
                raise InputError(f"{name}:{self.header_line}: two columns are named {heading}; keep one")

    def has(self, column: str) -> bool:
        return column_key(column) in self.headings

    def check_length(self) -> None:
        """Refuse a table that is too long, before any row is read. Empty lines at the end do not count."""
        if (rows := self._text.rstrip("\n").count("\n") + 1 - self.header_line) > MAX_ROWS:
            raise InputError(
                f"{self.name}:{self.header_line + MAX_ROWS + 1}: {rows:,} rows are more than {MAX_ROWS:,}, "
                "which is the limit; import a part of the file"
            )

    def line_where_total_passes(self, limit: int, column: str) -> int | None:
        """Add up a column of counts, much faster than `rows` could. An empty cell counts as 1, an invalid one as 0."""
        index = self._keys.index(column_key(column)) if self.has(column) else None
        if index is None and self._text.count("\n") <= limit:
            return None
        total = 0
        for line, cells in self._records():
            first = "".join(cells).lstrip()
            if first and first[0] != "#" and cells != self._header:
                count = cells[index].strip() if index is not None and index < len(cells) else ""
                total += int(count[:12]) if count.isdecimal() else not count
                if total > limit:
                    return line
        return None

    def rows(self) -> Iterator[Row]:
        for line, cells in self._records():
            if row := self._row([cell.strip() for cell in cells], line):
                yield row

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        lines = islice(map(itemgetter(0), _LINE.finditer(self._text)), self.header_line, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield self.header_line + reader.line_num, cells
        except csv.Error as error:
            line = self.header_line + reader.line_num
            raise InputError(f"{self.name}:{line}: not valid CSV: {error}; look for a quote left open") from None

    def _row(self, cells: list[str], line: int) -> Row | None:
        filled = [cell for cell in cells if cell]
        if not filled or filled[0].startswith("#"):
            return None
        # Files that were joined repeat their header.
        if column_key(filled[0]) in self.headings and list(map(column_key, cells)) == self._keys:
            return None
        where = f"{self.name}:{line}"
        if any(cells[len(self._keys) :]):
            raise InputError(f"{where}: more cells than the header has; quote a cell that holds {self.separator!r}")
        if any("\n" in cell for cell in filled) and len(cells) < len(self._keys):
            raise InputError(f"{where}: a quote above this line is never closed; close it")
        if self._refuse_sums and _SUM.fullmatch(filled[0]):
            raise InputError(f"{where}: {filled[0]} looks like a row of sums; remove it, or give it another name")
        if len(filled) == 1:
            raise InputError(f"{where}: this row has only one cell, like a note; remove it, or start it with #")
        # A leading apostrophe is how a spreadsheet keeps a cell as text.
        pairs = zip(self._keys, cells, strict=False)
        return Row(
            self, line, {key: cell.removeprefix("'") for key, cell in pairs if cell}, len(cells) < len(self._keys)
        )
