"""Runs a scenario over a grid of values and seeds, and finds the rate at which a fleet saturates."""
