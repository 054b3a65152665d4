"""Hunts for races over many seeds.

`vary` makes a scenario of each seed, from the menu in `troubles`. `trial` runs it. `shrink` cuts a scenario that
showed something down by way of `reductions`. `hunt` drives all that, and `folder` keeps what it has found.
"""

from towtank.searching.hunt import search
from towtank.searching.result import Case, SearchResult

__all__ = ["Case", "SearchResult", "search"]
