"""Opens what the command line names: a file, which may be compressed, a folder, or standard input."""

import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import IO, cast

from towtank.errors import InputError
from towtank.files.limits import MAX_IMPORT_BYTES
from towtank.files.text import check_size, read_pieces
from towtank.importing.manifest import Notes

STANDARD_INPUT = "-"
MANIFESTS, TABLES, COMPRESSED = (".yaml", ".yml", ".json", ".jsonl"), (".csv", ".tsv"), ".gz"

# It is given a file's name, and the share of that file that has been read.
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class OpenFile:
    name: str
    # A short file is all in `start`.
    start: str
    rest: Iterator[str] | None


def files_in(source: str, notes: Notes, progress: Progress | None) -> Iterator[OpenFile]:
    """Each can be read until the next is asked for. Raises InputError."""
    if source == STANDARD_INPUT:
        yield _opened("standard input", read_pieces(sys.stdin.buffer, "standard input", MAX_IMPORT_BYTES))
    elif not Path(source).is_dir():
        yield _opened(source, _pieces(source, progress))
    elif Path(source, "Chart.yaml").exists():
        raise InputError(f"{source}: this is a Helm chart; pipe `helm template {source}` in, and write - in its place")
    else:
        for folder, folders, names in os.walk(source, onerror=_raise_unreadable):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
                if path.name.lower().removesuffix(COMPRESSED).endswith(MANIFESTS + TABLES) and path.is_file():
                    yield _opened(str(path), _pieces(str(path), progress))
                else:
                    notes.skipped["other file"] += 1


def _opened(name: str, pieces: Iterator[str]) -> OpenFile:
    start, second = next(pieces, ""), next(pieces, None)
    return OpenFile(name, start, None if second is None else chain([second], pieces))


def _pieces(name: str, progress: Progress | None) -> Iterator[str]:
    try:
        size = Path(name).stat().st_size
        check_size(size, name, MAX_IMPORT_BYTES)
        with Path(name).open("rb") as file:
            for piece in read_pieces(_unpacked(file, name), name, MAX_IMPORT_BYTES):
                # A named pipe has no size.
                if progress and size:
                    progress(name, min(file.tell() / size, 1.0))
                yield piece
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name}: this is not a whole gzip file; pack it again, or give it unpacked") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None


def _unpacked(file: BufferedReader, name: str) -> IO[bytes]:
    return cast(IO[bytes], gzip.GzipFile(fileobj=file)) if name.lower().endswith(COMPRESSED) else file


def _raise_unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename}: cannot be read: {error.strerror}")
