"""Model time, keyed randomness and task ownership: what a component runs on."""
