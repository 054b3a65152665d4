"""Writes a file whole or not at all, so that a full disk or a killed process never leaves half of one."""

import csv
import io
import json
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from towtank.errors import WriteError
from towtank.terminal import printable

# A file or folder whose name starts with this is still being written, or its writer was killed.
DRAFT_PREFIX = ".towtank-draft-"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "'")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft beside `path` that replaces it when the block ends. Creates the folders. Raises WriteError."""
    with naming_failures(path):
        if path.exists() and not path.is_file():
            # A device or a pipe, such as /dev/stdout, must be written to and never replaced.
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(DRAFT_PREFIX + secrets.token_hex(4))
        try:
            with draft.open("xb") as file:
                yield file
            with suppress(OSError):
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """The operating system's error for a failed write does not say which file it was."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, data: object) -> None:
    write_text(path, json.dumps(data, indent=2) + "\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """None is an empty cell and a float has three decimals. Text is safe to print and to open in a spreadsheet."""
    with replacing(path) as file, io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, str):
        # A spreadsheet would run text that starts like a formula, unless it has a leading apostrophe.
        text = f"'{value}" if value.startswith(_FORMULA_STARTS) else value
        return text if text.isprintable() else printable(text)
    return "" if value is None else str(value)
