"""Sets three accounts of one load side by side: locust's, the result folder's, and a virtual run of its arrivals."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from towtank.analysis.reader import SavedRun
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.load import load_scenario

_SHARES = {"50%": 0.5, "90%": 0.9, "99%": 0.99, "100%": 1.0}


class Pair(NamedTuple):
    what: str
    served: float
    other: float
    # How far apart they may be.
    allowed: float

    @property
    def agrees(self) -> bool:
        # Rounding can put two figures exactly as far apart as is allowed, and float error must not decide then.
        return round(abs(self.served - self.other) - self.allowed, 9) <= 0


def against_locust(folder: Path, stats_csv: Path) -> Iterator[Pair]:
    """Counts, and percentiles in seconds, for each kind of pod."""
    run = SavedRun(folder)
    with stats_csv.open(encoding="utf-8", newline="") as file:
        rows = {(row["Type"], row["Name"]): row for row in csv.DictReader(file)}
    for kind in sorted({pod.group for pod in run.pods.values()} | {kind for what, kind in rows if what}):
        pods = [pod for pod in run.pods.values() if pod.group == kind]
        submit = rows.get(("submit", kind), {})
        taken = int(submit.get("Request Count", 0)) - int(submit.get("Failure Count", 0))
        yield Pair(f"{kind}: submitted", len(pods), taken, 0)
        pods = [pod for pod in pods if pod.refused is None]
        if not pods:
            continue
        unscheduled = sum(pod.scheduled is None for pod in pods)
        yield Pair(f"{kind}: never scheduled", unscheduled, int(rows["schedule", kind]["Failure Count"]), 0)
        for what, waits in (
            ("queue", sorted(pod.queue_latency(run.end) for pod in pods)),
            ("schedule", sorted(pod.scheduling_latency(run.end) for pod in pods)),
        ):
            row = rows[what, kind]
            yield Pair(f"{kind}: {what} count", len(waits), int(row["Request Count"]), 0)
            for column, share in _SHARES.items():
                # Locust takes the first wait above the share; summary.json takes the last one within it.
                wait = waits[min(len(waits) - 1, int(len(waits) * share))]
                yield Pair(f"{kind}: {what} {column}", wait, float(row[column]) / 1000, _rounding(wait))


def _rounding(seconds: float) -> float:
    """Half of locust's bucket, and the millisecond to which pods.csv rounds."""
    return (
        0.001 + next(width for below, width in ((0.1, 0.001), (1, 0.01), (10, 0.1), (1e99, 1)) if seconds < below) / 2
    )


def against_virtual(folder: Path) -> Iterator[Pair]:
    served = SavedRun(folder).summary
    virtual = complete(Session(plan(load_scenario(folder, trust_code=True)))).summary
    for section in ("pods", "queueLatency", "schedulingLatency"):
        for key, value in served[section].items():
            yield Pair(f"{section}.{key}", value, virtual[section][key], 0.1 * value)
