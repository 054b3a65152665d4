"""A MultiKueue manager in real runs: Kueue's program as a `manager`, and what its `log` tells."""

from towtank.systems.multikueue.real.manager import RealMultiKueue

PART = RealMultiKueue
