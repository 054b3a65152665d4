"""A file's text, whatever its encoding, byte-order mark and line ends."""

import codecs
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from towtank.errors import InputError
from towtank.files.limits import MAX_SCENARIO_BYTES, MIB

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_PIPE_IN_MEMORY = 32 * MIB
_NOT_TEXT = {
    b"\x1f\x8b": "is compressed; unpack it with gunzip",
    b"PK\x03\x04": "is a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "is a workbook; save the sheet as CSV",
}


def read_text(path: Path, limit: int = MAX_SCENARIO_BYTES) -> str:
    with open_file(path, limit) as file:
        return read_stream(file, str(path), limit)


@contextmanager
def open_file(path: Path, limit: int) -> Iterator[IO[bytes]]:
    """Open a file, or a named pipe, so that it can be read more than once. Raises InputError."""
    try:
        if path.stat().st_size > limit:
            raise _too_large(str(path), limit)
        with (
            path.open("rb") as file,
            nullcontext(file) if path.is_file() else buffered(file, str(path), limit) as seekable,
        ):
            yield seekable
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


@contextmanager
def buffered(stream: IO[bytes], name: str, limit: int) -> Iterator[IO[bytes]]:
    """A seekable copy of a pipe. A long one goes to a temporary file, so that refusing it takes little memory."""
    with tempfile.SpooledTemporaryFile(_PIPE_IN_MEMORY) as copy:
        for chunk in _chunks(stream, name, limit):
            copy.write(chunk)
        copy.seek(0)
        yield copy


def scan_lines(file: IO[bytes]) -> tuple[str, int]:
    """The start of a file's text and its number of lines, without holding it in memory. The file is then rewound."""
    raw = file.read(MIB)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(_encoding(raw))("replace"), translate=True)
    text = start = decoder.decode(raw)
    # Empty lines at the end do not count.
    lines = line_ends = 0
    while raw:
        if filled := text.rstrip("\n"):
            lines = line_ends + filled.count("\n") + 1
        line_ends += text.count("\n")
        text = decoder.decode(raw := file.read(MIB))
    file.seek(0)
    return start.replace("\ufeff", ""), lines


def read_stream(stream: IO[bytes], name: str, limit: int) -> str:
    raw = bytearray()
    for chunk in _chunks(stream, name, limit):
        raw += chunk
    text = _decode(raw, name)
    del raw
    # Files that were joined end to end each have a byte-order mark, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").rstrip("\x1a\0")
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise InputError(f"{name}:{line}: this is not text, or it mixes encodings; save the file as UTF-8")
    return text


def _chunks(stream: IO[bytes], name: str, limit: int) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(MIB):
        if (size := size + len(chunk)) > limit:
            raise _too_large(name, limit)
        yield chunk


def _encoding(raw: bytes | bytearray) -> str:
    # Without a byte-order mark, UTF-16 shows in the zero half of each ASCII character.
    zeros = "".join("x" if byte else "0" for byte in raw[:4])
    unmarked = {"x0x0": "utf-16-le", "0x0x": "utf-16-be"}.get(zeros, "utf-8")
    return next((encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if raw.startswith(mark)), unmarked)


def _decode(raw: bytearray, name: str) -> str:
    for start, problem in _NOT_TEXT.items():
        if raw.startswith(start):
            raise InputError(f"{name}: {problem}")
    encoding = _encoding(raw)
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this is not {encoding[:6].upper()} text; save the file as UTF-8") from None


def _too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name}: larger than {limit / MIB:,g} MiB, which is the limit for one file; split it")
