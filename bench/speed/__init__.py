"""`make bench`: speed and scale, as docs/performance.md reports them."""
