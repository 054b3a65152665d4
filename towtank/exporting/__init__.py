"""`towtank export`: a small case as manifests and timed kubectl steps, for an upstream issue. See docs/search.md."""
