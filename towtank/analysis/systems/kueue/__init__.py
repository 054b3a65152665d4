"""What the analysis knows of Kueue."""
