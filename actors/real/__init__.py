"""Real control planes in the place of emulated clusters. docs/real.md describes what is run and what is observed.

`engine` is the entry. Each `cluster` is a `control_plane` in a `sandbox`, with schedulers and Admiralty's agent. Its
clients reach it through a `relay`, towtank's `stand_ins` among them, and `observing` makes the event log from it.
"""
