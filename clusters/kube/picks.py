"""The one seam for changing behaviour: a class is put in the place of a built-in one.

A switch does it to bring back a past bug or to apply a proposed fix. A user's `replaces` does the same.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar, cast

T = TypeVar("T")


class Switch(NamedTuple):
    name: str
    # A "past bug" brings back what upstream has mended; a "patch" needs a change upstream.
    reach: Literal["operator", "patch", "past bug"]
    help: str
    reference: str
    # By built-in class, the subclass that takes its place. Two switches that pick for one class cannot both be on.
    picks: Mapping[type, type] = {}
    # A switch may instead be a name for several others.
    includes: tuple[str, ...] = ()


class Picks(dict[type, Callable[..., Any]]):
    """By built-in class, what makes its stand-in."""

    def build(self, built_in: type[T], *arguments: Any) -> T:
        return cast(T, self.get(built_in, built_in)(*arguments))
