"""Sets two result folders side by side. See docs/explain.md."""
