"""Compares two result folders. See docs/diagnose.md."""
