"""What the analysis knows of MultiKueue."""
