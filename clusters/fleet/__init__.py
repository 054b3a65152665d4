"""A whole fleet: its spec, how each cluster is put together and hosted, and users' extensions."""
