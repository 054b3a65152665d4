"""Everything that is computed from the event log: pods, checks, causes, stories and comparisons."""
