"""The dealer in the front door."""
