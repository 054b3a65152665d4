"""Kubernetes quantities: `100m`, `1.5Gi`, `129M`, `1e3`."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_BINARY = {prefix + "i": 1024 ** (power + 1) for power, prefix in enumerate("KMGTPE")}
_DECIMAL = {prefix: Fraction(1000) ** (power - 3) for power, prefix in enumerate([*"num", "", *"kMGTPE"])}
_FORM = re.compile(r"([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))(?:[eE]([+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE]?))", re.A)
_LARGEST = 2**63 - 1


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> Fraction:
    form = _FORM.fullmatch(text.strip())
    if form is None:
        raise ValueError(f"{text!r} is not a quantity; {_likely_fix(text)}")
    number, exponent, suffix = form.groups()
    if exponent is not None:
        return Fraction(number) * Fraction(10) ** int(exponent)
    return Fraction(number) * (_BINARY.get(suffix) or _DECIMAL[suffix])


def _likely_fix(text: str) -> str:
    if bytes_meant := re.fullmatch(r"([\d.]{1,20}) ?([kmgtp])i?b?", text.strip(), re.I | re.A):
        number, prefix = bytes_meant.groups()
        if prefix + text.strip()[-1] != "mm":
            return f"did you mean {number}{prefix.upper()}i?"
    return "write it like 2, 500m, 1.5Gi or 129M"


def counts_in_thousandths(resource: str) -> bool:
    return resource in ("cpu", "requests.cpu", "limits.cpu")


def parse_amount(resource: str, text: str) -> int:
    """A quantity in the model's units, rounded up as the scheduler rounds it."""
    return min(_LARGEST, math.ceil(parse_quantity(text) * (1000 if counts_in_thousandths(resource) else 1)))


def format_amount(resource: str, amount: int) -> str:
    """The shortest text that `parse_amount` reads back as `amount`."""
    if counts_in_thousandths(resource):
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    for suffix, size in reversed(_BINARY.items()):
        if amount and amount % size == 0:
            return f"{amount // size}{suffix}"
    return str(amount)
