"""Pages that work offline: a run's report, a comparison's, and plain pages of charts."""
