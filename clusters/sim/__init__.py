"""Model time, keyed random draws, owners for tasks, and the event log: what every component runs on."""
