"""What drives a fleet, and the engine that does so in one process by jumping from timer to timer."""

import math
from collections.abc import Callable
from typing import Any, Protocol

from towtank.clusters.fleet.assembly import sites_of
from towtank.clusters.fleet.host import Host
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.sites import ranking
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.api.network import Network
from towtank.clusters.sim.loop import ModelLoop

SILENT_STEPS = 1000
_BATCH = 2000


def longest_step(fleet: FleetSpec) -> float:
    """A step must be too short to pass the end of the run, which its own records may bring near."""
    return max(0.01, min(1.0, fleet.settings.settle))


def log_order(fleet: FleetSpec) -> Callable[[Record], tuple[float, int]]:
    """The key that sorts records by time, and those of one instant in the fleet's order of clusters."""
    ranks = {cluster: rank for rank, cluster in enumerate(fleet.by_name)}
    return lambda record: (record.at, ranks[record.cluster])


class Engine(Protocol):
    # The log is complete up to this model time.
    now: float

    def advance(self, limit: float) -> list[Record]:
        """Go on for a short while, but not past `limit`. Returns the new records, in order."""

    def finish(self) -> list[Record]:
        """Stop the fleet, whatever state it is in. Returns the last records, which count the API calls."""

    def live(self) -> dict[str, Any] | None:
        """How well it keeps up with the wall clock, if it follows one."""


class VirtualEngine:
    def __init__(self, fleet: FleetSpec, *, in_batches: bool = False) -> None:
        """With `in_batches`, it gathers many steps' records, for as long as work is to come and so the run cannot end.

        The model and the analysis each run faster if they take long turns in the processor's caches.
        """
        self.now = fleet.start
        arrivals = [group.arrivals[-1].at for group in fleet.workload if group.arrivals and not group.after]
        self._gathers_until = max(arrivals, default=-math.inf) if in_batches else -math.inf
        self.clock = ModelLoop(fleet.start)
        self._records: list[Record] = []
        self._slice = longest_step(fleet)
        self._log_order = log_order(fleet)
        network = Network(self.clock, rank=ranking(fleet.by_name))
        with self.clock.running():
            self.host = Host(fleet, sites_of(fleet), self.clock, network, self._records.append)

    def advance(self, limit: float) -> list[Record]:
        clock, records = self.clock, self._records
        if records:
            # What the clusters hold at the start comes before all that happens at time zero.
            return self._take_records()
        with clock.running():
            # Heartbeats leave no records, and the caller must get its turn even through months of them.
            for _ in range(SILENT_STEPS):
                end = min(limit, max(self.now + self._slice, clock.next_due))
                if records and end >= self._gathers_until:
                    break
                self.now = end
                clock.run_due(end)
                if len(records) >= _BATCH or end >= limit:
                    break
        return self._take_records()

    def finish(self) -> list[Record]:
        self.clock.now = max(self.clock.now, self.now)
        self.host.report_calls()
        last = self._take_records()
        with self.clock.running():
            self.host.stop()
        self.clock.close()
        return last

    def live(self) -> None:
        return None

    def _take_records(self) -> list[Record]:
        taken = sorted(self._records, key=self._log_order)
        self._records.clear()
        return taken
