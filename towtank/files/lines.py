"""A file of lines that grows while a run goes, and can be read at any moment. A name ending in `.gz` means gzip."""

import gzip
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from towtank.errors import InputError
from towtank.files.atomic import naming_failures, replacing
from towtank.files.limits import MIB

_GZIP_MAGIC = b"\x1f\x8b"
_FASTEST = 1
_LARGEST_MEMBER = MIB


class TruncatedError(InputError):
    """A compressed file ends too early. All whole lines before that point have been read."""


class LineWriter:
    """Batches are held back until they come to a thousandth of all before them, which is the most that a kill loses.

    That saves calls to the operating system. A gzip file gets a member each time, and so is always valid.
    """

    def __init__(self, path: Path, plain_up_to: float = math.inf) -> None:
        """A plain file that passes that many bytes is replaced by one with `.gz` after its name. Raises WriteError."""
        self._path, self._plain_up_to, self._size = path, plain_up_to, 0
        self._held = bytearray()
        # These count what is in the file, and its bytes before compression.
        self.lines = self._bytes = 0
        with naming_failures(path):
            self._file = path.open("wb", buffering=0)

    def append(self, lines: bytes) -> None:
        """Raises WriteError, and the file then ends with an earlier batch."""
        self._held += lines
        if len(self._held) >= min(self._bytes // 1000, _LARGEST_MEMBER):
            self.flush()
            if self._bytes > self._plain_up_to and self._path.suffix != ".gz":
                self._turn_into_gzip()

    def flush(self) -> None:
        lines, self._held = self._held, bytearray()
        if not lines:
            return
        rest = memoryview(gzip.compress(lines, _FASTEST, mtime=0) if self._path.suffix == ".gz" else lines)
        size = len(rest)
        with naming_failures(self._path):
            try:
                while rest:
                    rest = rest[os.write(self._file.fileno(), rest) :]
            except BaseException:
                with suppress(OSError):
                    self._file.seek(self._size)
                    self._file.truncate()
                raise
        self._size += size
        self._bytes += len(lines)
        self.lines += lines.count(b"\n")

    def close(self) -> None:
        with naming_failures(self._path), self._file:
            self.flush()

    def _turn_into_gzip(self) -> None:
        plain, packed = self._path, self._path.with_name(f"{self._path.name}.gz")
        with replacing(packed) as draft, plain.open("rb") as lines:
            while piece := lines.read(_LARGEST_MEMBER):
                draft.write(gzip.compress(piece, _FASTEST, mtime=0))
        with naming_failures(packed):
            self._file.close()
            self._path, self._file, self._size = packed, packed.open("ab", buffering=0), packed.stat().st_size
            plain.unlink()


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
