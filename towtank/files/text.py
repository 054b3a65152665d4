"""A file's text, in any encoding of Unicode and with any line ends."""

import codecs
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from towtank.errors import InputError
from towtank.files.limits import MAX_SCENARIO_BYTES, MIB

_PIECE = 4 * MIB


def read_text(path: Path, limit: int = MAX_SCENARIO_BYTES) -> str:
    """Read a file or a named pipe. Raises InputError."""
    try:
        check_size(path.stat().st_size, str(path), limit)
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def read_stream(stream: IO[bytes], name: str, limit: int) -> str:
    return "".join(read_pieces(stream, name, limit))


def read_pieces(stream: IO[bytes], name: str, limit: int) -> Iterator[str]:
    """The text, a piece at a time. Raises InputError."""
    chunk, size, line, held = stream.read(_PIECE), 0, 1, ""
    # JSON and YAML define the same rule. Any other encoding is refused, because a guess can be silently wrong.
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(json.detect_encoding(chunk))(), translate=True)
    while chunk:
        check_size(size := size + len(chunk), name, limit)
        following = stream.read(_PIECE)
        try:
            text = held + decoder.decode(chunk, final=not following)
        except UnicodeDecodeError as error:
            raise _not_text(name, line + error.object.count(b"\n", 0, error.start)) from None
        # Files that were joined end to end each have a byte-order mark, and DOS tools end a file with Ctrl-Z.
        text = text.replace("\ufeff", "")
        piece = text.rstrip("\x1a\0")
        if (at := piece.find("\0")) >= 0:
            raise _not_text(name, line + piece.count("\n", 0, at))
        chunk, line, held = following, line + piece.count("\n"), text[len(piece) :][:1]
        yield piece


def check_size(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise InputError(f"{name}: larger than {limit / MIB:,g} MiB, which is the limit for one file; split it")


def _not_text(name: str, line: int) -> InputError:
    return InputError(
        f"{name}:{line}: this is not UTF-8 or UTF-16 text; save the file as UTF-8. "
        "If it is compressed, unpack it; if it is a workbook, save the sheet as CSV"
    )
