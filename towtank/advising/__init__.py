"""`towtank advise`: draws up changes from a scenario's causes, runs each, and ranks them. See docs/improve.md."""
