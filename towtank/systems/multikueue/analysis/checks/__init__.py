"""The checks for the failures that only MultiKueue has."""
