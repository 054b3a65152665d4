"""Finds users' own code, copies it into a scenario, and vets it before a run."""
