"""A toy system that deals pods to the targets in turn, one every few seconds, without looking at them.

It shows what a new system has to supply. `model.py` is what would go in clusters/systems/dealer, and `front/` is what
would go in towtank/systems/dealer. `__main__.py` registers both.
"""
