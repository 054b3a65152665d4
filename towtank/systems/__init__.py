"""All that the front door knows of each system. towtank/registry.py says how the jobs find its parts."""
