"""One pod's story over all clusters. See docs/diagnose.md."""
