"""A file's text, in any encoding of Unicode and with any line ends."""

import json
from pathlib import Path
from typing import IO

from towtank.errors import InputError
from towtank.files.limits import MAX_SCENARIO_BYTES, MIB


def read_text(path: Path, limit: int = MAX_SCENARIO_BYTES) -> str:
    """Read a file or a named pipe. Raises InputError."""
    try:
        _check_size(path.stat().st_size, str(path), limit)
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def read_stream(stream: IO[bytes], name: str, limit: int) -> str:
    raw = bytearray()
    while chunk := stream.read(MIB):
        raw += chunk
        _check_size(len(raw), name, limit)
    try:
        # JSON and YAML define the same rule. Any other encoding is refused, because a guess can be silently wrong.
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        raise _not_text(name, raw.count(b"\n", 0, error.start) + 1) from None
    del raw
    # Files that were joined end to end each have a byte-order mark, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").rstrip("\x1a\0")
    if (at := text.find("\0")) >= 0:
        raise _not_text(name, text.count("\n", 0, at) + 1)
    return text


def _check_size(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise InputError(f"{name}: larger than {limit / MIB:,g} MiB, which is the limit for one file; split it")


def _not_text(name: str, line: int) -> InputError:
    return InputError(
        f"{name}:{line}: this is not UTF-8 or UTF-16 text; save the file as UTF-8. "
        "If it is compressed, unpack it; if it is a workbook, save the sheet as CSV"
    )
