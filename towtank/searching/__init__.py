"""Searches for races over many seeds.

`vary` makes a scenario from each seed, with faults from `faults`, and `checks` judges it. `shrink` makes a scenario
that has a finding smaller, with the edits in `reductions`. `runner` drives these, and `result` saves what they find.
"""

from towtank.searching.result import Case, SearchResult
from towtank.searching.runner import search

__all__ = ["Case", "SearchResult", "search"]
