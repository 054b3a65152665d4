"""CSV as spreadsheets save it: any separator, any letter case, blank rows, a title above the header."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TypeVar

from towtank.errors import InputError
from towtank.files.limits import MAX_ROWS

T = TypeVar("T")

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_EMPTY = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
_SUM = re.compile(r"(grand |sub)?totals?:?|sum:?", re.I)


def column_key(heading: str) -> str:
    """`Run for`, `run-for` and `runFor` are all `runfor`. The name of a resource keeps its marks."""
    return heading.strip().lower() if "/" in heading else re.sub(r"[\s_-]+", "", heading).lower()


@dataclass(frozen=True)
class Row:
    table: "Table"
    line: int
    # By `column_key`, without the empty ones.
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column_key(column), "")

    def number(self, column: str, parse: Callable[[str], T]) -> T | None:
        """`parse` gets the cell with a decimal point, and may raise ValueError."""
        if not (text := self.text(column)):
            return None
        # Where semicolons part the cells, the point may part thousands.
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
    def __init__(self, text: str, name: str, known: Collection[str]) -> None:
        """The header is the first line that names most of the `known` columns, and at least two."""
        self.name, self._text = name, text
        keys = {column_key(column) for column in known}
        candidates = [
            (len(keys.intersection(map(column_key, cells))), -number, separator, cells)
            for number, line in enumerate(text[: 2**16].split("\n")[:_HEADER_WITHIN], 1)
            for separator in _SEPARATORS
            for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
        ]
        score, before, self.separator, cells = max(candidates, key=lambda each: each[:2], default=(0, 0, ",", []))
        if score < 2:
            raise InputError(f"{name}: no header in the first lines; add one with columns such as name, cpu, memory")
        self._header_line = -before
        self._keys = [column_key(cell) for cell in cells]
        # As they were written, by key.
        self.headings = {key: cell.strip() for key, cell in zip(self._keys, cells, strict=True) if key}
        for key, heading in self.headings.items():
            if self._keys.count(key) > 1:
                raise InputError(f"{name}:{self._header_line}: two columns are named {heading}; keep one")

    def has(self, column: str) -> bool:
        return column_key(column) in self.headings

    def rows(self) -> Iterator[Row]:
        if self._text.count("\n") > MAX_ROWS + _HEADER_WITHIN:
            raise InputError(f"{self.name}: more than {MAX_ROWS:,} rows, which is the limit; take a part of it")
        body = "".join(self._text.split("\n", self._header_line)[self._header_line :])
        reader = csv.reader(io.StringIO(body), delimiter=self.separator, skipinitialspace=True)
        try:
            for cells in reader:
                if row := self._row([cell.strip() for cell in cells], self._header_line + reader.line_num):
                    yield row
        except csv.Error as error:
            line = self._header_line + reader.line_num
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
        if _SUM.fullmatch(filled[0]):
            raise InputError(f"{where}: {filled[0]} looks like a row of sums; remove it, or give it another name")
        if len(filled) == 1:
            raise InputError(f"{where}: this row has only one cell, like a note; remove it, or start it with #")
        # A leading apostrophe is how a spreadsheet keeps a cell as text.
        pairs = zip(self._keys, cells, strict=False)
        return Row(self, line, {key: cell.removeprefix("'") for key, cell in pairs if cell.lower() not in _EMPTY})
