"""Splits each pod's wait into causes that add up to it, and ranks the causes of a run. See docs/explain.md."""

from towtank.analysis.causes.replay import rank_causes

__all__ = ["rank_causes"]
