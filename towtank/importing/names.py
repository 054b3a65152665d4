"""The rules for names and labels, and names that never collide."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

from towtank.files.yaml_reader import hint_for
from towtank.scenario.values import numbered

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_LABEL_TEXT = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.A)
_LABEL_RULE = "up to 63 letters, digits, '-', '_' and '.', starting and ending with a letter or digit"


def is_object_name(text: str) -> bool:
    return len(text) <= 253 and _SUBDOMAIN.fullmatch(text) is not None


def object_name(text: str) -> str:
    """Return `text` or raise ValueError, as do the other rules below."""
    if not is_object_name(text):
        raise _invalid(
            text, "name", f"use up to 253 lower-case letters, digits, '-' and '.', as in {valid_name(text)[:63]}"
        )
    return text


def namespace_name(text: str) -> str:
    if len(text) > 63 or not re.fullmatch(_DNS_LABEL, text):
        raise _invalid(text, "namespace", "use up to 63 lower-case letters, digits and '-', with no '-' at either end")
    return text


@lru_cache(maxsize=4096)
def label_key(text: str, what: str = "label key") -> str:
    """Annotation keys, taint keys and resource names follow the same rule."""
    prefix, slash, name = text.rpartition("/")
    if what == "annotation key":
        prefix = prefix.lower()
    if not _LABEL_TEXT.fullmatch(name) or (slash and not is_object_name(prefix)):
        raise _invalid(text, what, f"use {_LABEL_RULE}, after an optional prefix like example.com/")
    return text


def label_value(text: str, what: str = "label value") -> str:
    if text and not _LABEL_TEXT.fullmatch(text):
        raise _invalid(text, what, f"use {_LABEL_RULE}")
    return text


def _invalid(text: str, what: str, fix: str) -> ValueError:
    return ValueError(f"{text[:80]!r} is not a valid {what}; {hint_for(text, fix) if '{{' in text else fix}")


def valid_name(text: str) -> str:
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return re.sub(r"[^a-z0-9.]+", "-", unaccented.lower())[:200].strip("-.") or "unnamed"


class Names:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._tries: Counter[str] = Counter()

    def take(self, preferred: str, count: int | None = None, *, qualifier: str = "") -> str:
        """Reserve a name, and with a `count` its numbered forms. If it is taken, try `qualifier.name` first."""
        name = valid_name(preferred)
        if qualifier and not self._free(name, count):
            name = valid_name(f"{qualifier}.{name}")
        stem = name
        while not self._free(name, count):
            self._tries[stem] += 1
            name = f"{stem}-n{self._tries[stem] + 1}"
        self._taken.update([name, *numbered(name, count)])
        return name

    def _free(self, name: str, count: int | None) -> bool:
        return name not in self._taken and self._taken.isdisjoint(numbered(name, count))
