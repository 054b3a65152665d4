"""Where a search can hurt MultiKueue."""

from towtank.systems.kueue.faults import KueueFaults


class MultiKueueFaults(KueueFaults):
    remote_watchers = ("kueue",)


PART = MultiKueueFaults
