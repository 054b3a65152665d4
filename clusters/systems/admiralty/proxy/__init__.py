"""The proxy plugin: in the source's scheduler, it asks each target for room and lets the best one bind."""
