"""A run's waits and its undone work as text, for both the screen and the page."""

from collections.abc import Mapping
from typing import Any

from towtank.analysis.figures import AT_LEAST, WAIT_FIGURES, all_work, undone, undone_text
from towtank.terminal import counted

WAIT_HEADINGS = ("Wait (s)", "done", "undone", *WAIT_FIGURES)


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
