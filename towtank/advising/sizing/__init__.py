"""Finds the cheapest change of quotas and nodes that brings every team's p95 wait under a bound."""
