"""Kueue in real runs: its `program`, the `objects` that it is given, and how its `workloads` and `messages` are read.

The module `installation`, beside this package, puts the program on a control plane.
"""

from towtank.systems.kueue.real.program import RealKueue

PART = RealKueue
