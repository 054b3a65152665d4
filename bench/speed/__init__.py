"""`make bench`: speed and scale, as bench/README.md reports them."""
