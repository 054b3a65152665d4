"""One replay of the event log, which gives every check, cause and chart the same view of pods, nodes and faults."""
