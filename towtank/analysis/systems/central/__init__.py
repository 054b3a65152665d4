"""What the analysis knows of the central scheduler."""
