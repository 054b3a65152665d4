"""Random draws that depend only on the seed and a key.

There is no stream to advance, so skipping a poll or removing a pod leaves every other draw as it was.
"""

import hashlib
from typing import TypeVar
from zlib import crc32

T = TypeVar("T")

_MASK = (1 << 64) - 1
_SCALE = 1.0 / (1 << 53)


class KeyedRandom:
    __slots__ = ("_base", "_key")

    def __init__(self, *key: object) -> None:
        """`key` starts with the seed, and goes on to name a component and a purpose."""
        self._key = key
        # Worked out at the first draw, which for most of a wide fleet's sources never comes.
        self._base = 0

    def about(self, *purpose: object) -> "KeyedRandom":
        return KeyedRandom(*self._key, *purpose)

    def draw(self, subject: str = "", ordinal: int = 0) -> float:
        """Uniform in [0, 1)."""
        base = self._base or self._hash_key()
        mixed = ((base ^ crc32(subject.encode()) ^ ordinal << 32) * 0x9E3779B97F4A7C15) & _MASK
        return ((((mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93) & _MASK) >> 11) * _SCALE

    def pick(self, options: list[T], subject: str = "", ordinal: int = 0) -> T:
        return options[int(self.draw(subject, ordinal) * len(options))]

    def suffix(self, subject: str = "", ordinal: int = 0) -> str:
        """Five characters for a generated name."""
        return f"{int(self.draw(subject, ordinal) * 16**5):05x}"

    def _hash_key(self) -> int:
        self._base = int.from_bytes(hashlib.blake2b(repr(self._key).encode(), digest_size=8).digest())
        return self._base
