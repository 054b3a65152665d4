"""A file of lines that grows while a run goes, and can be read at any moment. A name ending in `.gz` means gzip."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from towtank.errors import InputError
from towtank.files.atomic import naming_failures

_GZIP_MAGIC = b"\x1f\x8b"
_FASTEST = 1


class TruncatedError(InputError):
    """A compressed file ends too early. All whole lines before that point have been read."""


class LineWriter:
    """Each batch goes straight to the operating system, so that killing the process loses none that was appended."""

    def __init__(self, path: Path) -> None:
        """Raises WriteError."""
        self._path, self._size = path, 0
        with naming_failures(path):
            self._file = path.open("wb", buffering=0)

    def append(self, lines: bytes) -> None:
        """Add all of the lines, or none and raise WriteError."""
        if self._path.suffix == ".gz":
            # A gzip file may consist of many members. With one for each batch, the file is always valid.
            lines = gzip.compress(lines, _FASTEST, mtime=0)
        with naming_failures(self._path):
            try:
                rest = memoryview(lines)
                while rest:
                    rest = rest[os.write(self._file.fileno(), rest) :]
            except BaseException:
                with suppress(OSError):
                    self._file.truncate(self._size)
                    self._file.seek(self._size)
                raise
        self._size += len(lines)

    def close(self) -> None:
        with naming_failures(self._path):
            self._file.close()


def read_lines(path: Path) -> Iterator[bytes]:
    """The content decides whether it is gzip, since browsers and CI servers unpack files without renaming them."""
    try:
        with path.open("rb") as file:
            yield from gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
    except EOFError:
        raise TruncatedError(f"{path} is cut short") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
