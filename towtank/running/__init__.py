"""Runs one scenario, from its plan to its result folder."""
