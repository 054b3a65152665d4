"""A run's waits and its undone work as text, for both the screen and the page."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from towtank.analysis.figures import AT_LEAST, WAIT_FIGURES, all_work, undone, undone_text
from towtank.terminal import counted

WAIT_HEADINGS = ("Wait (s)", "done", "undone", *WAIT_FIGURES)
Summary = Mapping[str, Any]


def figure(figures: Mapping[str, Any], key: str, name: str) -> str:
    """One of the seconds in a summary or in a team's entry, as in `figure(summary, "wait", "p95")`."""
    seconds = figures[key][name]
    return f"{AT_LEAST * (f'{key}.{name}' in figures['lowerBounds'])}{seconds:,.{2 if seconds < 1000 else 0}f}"


def work_line(summary: Mapping[str, Any], jobs: int) -> str:
    work = summary["work"]
    kinds = [counted(count, noun) for count, noun in ((jobs, "job"), (work["submitted"] - jobs, "lone pod")) if count]
    interrupted = f"; {summary['interrupted']:,} interrupted while running" if summary["interrupted"] else ""
    done = ", ".join(filter(None, (f"{work['finished']:,} done", undone_text(work))))
    return f"Of {' and '.join(kinds) or 'no work'} submitted: {done}{interrupted}"


def wait_rows(summary: Mapping[str, Any]) -> list[list[str]]:
    """Under `WAIT_HEADINGS`: all the work, and then each team if there are several, the worst off first."""
    teams = sorted(summary["teams"].items(), key=lambda team: (-undone(team[1]), -team[1]["wait"]["p95"]))
    return [
        [name, f"{each['finished']:,}", f"{undone(each):,}", *(figure(each, "wait", key) for key in WAIT_FIGURES)]
        for name, each in [("all work", all_work(summary)), *(teams if len(teams) > 1 else ())]
    ]


def beside_rows(as_run: Summary, fixed: Summary) -> list[list[str]]:
    """A run's failures and waits, beside those of the same arrivals with the scenario's remedy.

    The first row has the headings. A finding or a stall has a row if either run has one.
    """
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
