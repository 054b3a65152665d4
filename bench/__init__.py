"""Benchmarks, the locustfile, and comparisons with the real programs. Not part of the package."""
