"""A file's text, whatever its encoding, byte-order mark and line ends."""

import codecs
from pathlib import Path
from typing import BinaryIO

from towtank.errors import InputError
from towtank.files.limits import MAX_SCENARIO_BYTES, MIB

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    b"\x1f\x8b": "is compressed; unpack it with gunzip",
    b"PK\x03\x04": "is a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "is a workbook; save the sheet as CSV",
}


def read_text(path: Path, limit: int = MAX_SCENARIO_BYTES) -> str:
    try:
        if path.stat().st_size > limit:
            raise _too_large(str(path), limit)
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str, limit: int) -> str:
    # A pipe does not say how long it is.
    raw = bytearray()
    while chunk := stream.read(MIB):
        raw += chunk
        if len(raw) > limit:
            raise _too_large(name, limit)
    text = _decode(raw, name)
    del raw
    # Files that were joined end to end each bring their mark, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "").rstrip("\x1a\0")
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise InputError(f"{name}:{line}: this is not text, or it mixes encodings; save the file as UTF-8")
    return text


def _decode(raw: bytearray, name: str) -> str:
    for start, problem in _NOT_TEXT.items():
        if raw.startswith(start):
            raise InputError(f"{name}: {problem}")
    encoding = next((encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if raw.startswith(mark)), None)
    if encoding is None:
        # Without a mark, UTF-16 shows in the zero half of each ASCII character.
        zeros = "".join("x" if byte else "0" for byte in raw[:4])
        encoding = {"x0x0": "utf-16-le", "0x0x": "utf-16-be"}.get(zeros, "utf-8")
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this is not {encoding[:6].upper()} text; save the file as UTF-8") from None


def _too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name}: larger than {limit / MIB:,g} MiB, which is the limit for one file; split it")
