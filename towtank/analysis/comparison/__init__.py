"""Compares two result folders. See docs/explain.md."""
