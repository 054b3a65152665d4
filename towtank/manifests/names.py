"""Kubernetes' rules for names and labels. Each rule returns the text, or raises a ValueError that gives the fix."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, WithJsonSchema

from towtank.files.yaml_reader import hint_for

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_LABEL_TEXT = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.A)
_LABEL_RULE = "up to 63 letters, digits, '-', '_' and '.', starting and ending with a letter or digit"
# Names become parts of paths, so this much holds even where the rules are waived.
_HARMLESS_NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}")


def is_object_name(text: str) -> bool:
    return len(text) <= 253 and _SUBDOMAIN.fullmatch(text) is not None


def valid_name(text: str) -> str:
    """The valid name that is closest to any text."""
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    parts = re.sub(r"[^a-z0-9.]+", "-", unaccented.lower())[:200].split(".")
    return ".".join(filter(None, (part.strip("-") for part in parts))) or "unnamed"


def object_name(text: str) -> str:
    if not is_object_name(text):
        fix = f"use up to 253 lower-case letters, digits, '-' and '.', as in {valid_name(text)[:63]}"
        raise _invalid(text, "name", fix)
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


def annotation_key(text: str) -> str:
    return label_key(text, "annotation key")


def label_value(text: str, what: str = "label value") -> str:
    if text and not _LABEL_TEXT.fullmatch(text):
        raise _invalid(text, what, f"use {_LABEL_RULE}")
    return text


def _invalid(text: str, what: str, fix: str) -> ValueError:
    return ValueError(f"{text[:80]!r} is not a valid {what}; {hint_for(text, fix) if '{{' in text else fix}")


def follow(rule: Callable[[str], str], text: str, invalid: dict[str, None] | None) -> str:
    """A breach goes into `invalid`, if that is given, and is no error then."""
    try:
        return rule(text)
    except ValueError as error:
        if invalid is None or (rule in (object_name, namespace_name) and not _HARMLESS_NAME.fullmatch(text)):
            raise
        invalid[str(error)] = None
        return text


def by_rule(rule: Callable[[str], str], *, may_be_empty: bool = False) -> AfterValidator:
    """The rule as a field's validator, which takes `invalid` from the validation's context."""

    def check(text: str, info: ValidationInfo) -> str:
        return text if may_be_empty and not text else follow(rule, text, (info.context or {}).get("invalid"))

    return AfterValidator(check)


def _as_text(value: object) -> object:
    """An annotation such as `no-reservation:` often has no value at all, and JSON has true and false."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else value


Text = Annotated[str, BeforeValidator(_as_text), WithJsonSchema({"type": ["string", "number", "boolean", "null"]})]
Name = Annotated[str, by_rule(object_name)]
NamespaceName = Annotated[str, by_rule(namespace_name)]
LabelKey = Annotated[str, by_rule(label_key)]
LabelValue = Annotated[Text, by_rule(label_value)]
ResourceName = Annotated[str, by_rule(partial(label_key, what="resource name"))]
# A field that names another object, or is empty.
OptionalName = Annotated[str, by_rule(object_name, may_be_empty=True)]
Labels = dict[LabelKey, LabelValue]
Annotations = dict[Annotated[str, by_rule(annotation_key)], Text]
