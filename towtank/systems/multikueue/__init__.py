"""MultiKueue in the front door. Its components are in clusters/systems/multikueue."""
