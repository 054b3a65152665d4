"""How bad a run is at its size: its failures and waits beside those of the same arrivals with the scenario's remedy."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from towtank.analysis.figures import undone
from towtank.report.waits import figure

Summary = Mapping[str, Any]


def beside_rows(as_run: Summary, fixed: Summary) -> list[list[str]]:
    """The first row has the headings. A finding or a stall has a row if either run has one."""
    sides = (as_run, fixed)
    found = [Counter(finding["check"] for finding in side["findings"]) for side in sides]
    rows = [[f"At {as_run['targets']:,} targets", "this run", "with the fixes"]]
    for check in found[0] + found[1]:
        rates = (100 * each[check] / max(1, side["pods"]["created"]) for each, side in zip(found, sides, strict=True))
        rows.append([f"{check}, for each 100 pods", *(f"{rate:,.1f}" for rate in rates)])
    for cause in dict.fromkeys(stall["cause"] for side in sides for stall in side["stalls"]):
        rows.append([f"queue held by {cause} (s)", *(f"{held_seconds(side, cause):,.0f}" for side in sides)])
    rows += [[f"wait, {name} (s)", *(figure(side, "wait", name) for side in sides)] for name in ("p50", "p95", "p99")]
    return [*rows, ["work undone", *(f"{undone(side['work']):,}" for side in sides)]]


def held_seconds(summary: Summary, cause: str) -> float:
    return float(sum(stall["end"] - stall["start"] for stall in summary["stalls"] if stall["cause"] == cause))
