"""Each system's half of the analysis. `system.py` is the interface, and `registry.py` lists the systems."""
