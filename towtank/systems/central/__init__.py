"""The central scheduler in the front door. Its components are in clusters/systems/central."""
