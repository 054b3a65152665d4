"""Splits each pod's wait into causes that add up to it, and ranks the causes of a run. See docs/diagnose.md."""
