"""What a run leaves behind, all of it computed from the event log."""
