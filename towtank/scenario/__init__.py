"""Scenario files: their schema, how they are read and written, and how one becomes a fleet."""
