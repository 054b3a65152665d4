"""Reads `pods.csv`, also after a spreadsheet or a script has saved it again."""

import math
import re
from pathlib import Path

import msgspec

from towtank.analysis.pods import PodResult
from towtank.analysis.results import COLUMNS
from towtank.errors import InputError
from towtank.files.limits import MAX_IMPORT_BYTES
from towtank.files.tables import Row, Table, column_key
from towtank.files.text import read_text

_STEPS = ("created", "first_attempt", "scheduled", "first_bind", "running", "deleted", "finished", "refused")
# The folders of earlier releases lack these two.
_TIMES = (*_STEPS, "interrupted", "waited")
_COUNTS = ("attempts", "binds")
# Without one of these, a pod would silently look as if that step had never happened, or had happened elsewhere.
_REQUIRED = ("name", *_STEPS, *_COUNTS, "cluster", "group")
_COLUMN_OF = {column_key(column): column for column in COLUMNS}
# A spreadsheet's labels for a row of sums, except those in plain lower case, since a pod may be named `total`.
_SUMS = re.compile(r"(?![a-z]+$)(?i:(grand |sub)?totals?|sum):?")


def read_pods(path: Path) -> dict[str, PodResult]:
    """The pods by name, in the order of the file. Raises InputError."""
    table = Table(read_text(path, MAX_IMPORT_BYTES), str(path), COLUMNS, example="name, created", refuse_sums=False)
    if missing := [column for column in _REQUIRED if not table.has(column)]:
        raise InputError(f"{path}:{table.header_line}: the header has no column {missing[0]}; restore it")
    pods: dict[str, PodResult] = {}
    for row in table.rows():
        if _SUMS.fullmatch(name := row.cell("name")):
            raise InputError(f"{path}:{row.line}: {name} looks like a row of sums; remove it")
        if row.short:
            raise InputError(f"{path}:{row.line}: the file is damaged: this row has fewer cells than the header")
        pod = _pod(row)
        if pods.setdefault(pod.name, pod) is not pod:
            raise row.error("name", f"{pod.name} has a second row; remove one")
    return pods


def _pod(row: Row) -> PodResult:
    cells: dict[str, object] = {_COLUMN_OF[key]: cell for key, cell in row.cells.items() if key in _COLUMN_OF}
    try:
        # A row as towtank wrote it converts in one step, which matters for a million pods.
        pod = msgspec.convert(cells, PodResult, strict=False)
        if all(math.isfinite(getattr(pod, column) or 0) for column in _TIMES):
            return pod
    except msgspec.ValidationError:
        pass
    cells |= {column: _time(row, column) for column in _TIMES}
    cells |= {column: row.number(column, _count, "for none") or 0 for column in _COUNTS}
    for column in ("name", "created"):
        if cells.get(column) is None:
            raise row.error(column, "every pod needs this value; restore it")
    return msgspec.convert(cells, PodResult, strict=False)


def _time(row: Row, column: str) -> float | None:
    # R and pandas may write NA or NaN for an empty cell.
    if not (text := row.text(column)):
        return None
    # Times are written with three decimals, so here three digits after a decimal mark are not thousands.
    marks = "." if row.table.separator == "," else ".,"
    if re.fullmatch(rf"\d+[{marks}]\d{{3}}", text):
        return float(text.replace(",", "."))
    return row.number(column, _number)


def _number(text: str) -> float:
    # With both marks, the last one is the decimal mark.
    if form := re.fullmatch(r"(\d{1,3}([.,])\d{3}(?:\2\d{3})*)(?!\2)[.,](\d+)", text):
        text = f"{form[1].replace(form[2], '')}.{form[3]}"
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a number; write it like 12.5")


def _count(text: str) -> int:
    if not (value := _number(text)).is_integer():
        raise ValueError(f"{text!r} is not a whole number")
    return int(value)
