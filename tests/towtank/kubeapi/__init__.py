"""A package, so that its one served fleet ends with its last test."""
