"""The summary that is printed when a run ends."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from towtank.analysis.comparison.metrics import makespan_figures, waste_figures
from towtank.analysis.cost.hours import STATES
from towtank.analysis.figures import BOUND_NOTE, failed
from towtank.analysis.jobs import JobResult
from towtank.analysis.registry import remedy_for_check
from towtank.analysis.results import REPORT
from towtank.analysis.verdict import Entry, by_check, leading_cause, verdict
from towtank.registry import DEFAULT_SYSTEM
from towtank.report.cost import cost_notes, cost_rows
from towtank.report.story import wrapped
from towtank.report.waits import WAIT_HEADINGS, beside_rows, figure, wait_rows, work_line
from towtank.scenario.model import Scenario
from towtank.terminal import console, counted, printer

_SHOWN_PER_CHECK, _SHOWN_CAUSES, _SHOWN_TEAMS = 5, 3, 20


class FinishedRun(Protocol):
    @property
    def scenario(self) -> Scenario: ...

    @property
    def summary(self) -> dict[str, Any]: ...

    @property
    def jobs(self) -> dict[str, JobResult]: ...

    @property
    def folder(self) -> Path | None: ...


def show(run: FinishedRun, fixed: FinishedRun | None = None) -> None:
    """`fixed` is a run of the same arrivals with the scenario's remedy."""
    out, summary = console(), run.summary
    say = printer(out)

    def say_wrapped(lead: str, text: str, style: str = "") -> None:
        for line in wrapped(lead, text, max(out.width, 40)):
            say(line, style)

    switches = f", with {', '.join(summary['with'])}" if summary["with"] else ""
    system = "" if run.scenario.system == DEFAULT_SYSTEM else f" under {run.scenario.system}"
    say(
        f"{summary['scenario']}: {counted(summary['targets'], 'target')}{system}, seed {summary['seed']}{switches}",
        "bold",
    )
    say(f"{summary['modelSeconds']:,.1f} s of model time in {summary['wallSeconds']:,.1f} s on {summary['engine']}")
    if live := summary.get("live"):
        say(_trust(live), "" if live["trusted"] else "bold red")
        for line in _aligned(_roles(live["roles"])) if live.get("roles") else ():
            say(line)
        if real := live.get("real"):
            say(f"Not observed: {'; '.join(real['unobserved'])}", "dim")
            if (uptime := real["uptime"]) is not None:
                say(
                    f"Admiralty had run for {uptime} s at time zero; --set uptime={uptime}s gives the model the same",
                    "dim",
                )
    # The scenario file's own warnings were printed before the run.
    for warning in summary["warnings"][len(run.scenario.warnings) :][:_SHOWN_PER_CHECK]:
        say(f"Warning: {warning}", "yellow")
    for assumption in summary["assumptions"]:
        say(f"Assumed: {assumption}", "yellow")
    say()
    if (headline := verdict(summary)).troubled:
        say(headline.text, "bold yellow")
    if summary["ending"]["text"]:
        say(summary["ending"]["text"], "bold red")
    say(work_line(summary, len(run.jobs)), "bold red" if failed(summary["work"]) else "")
    if run.jobs:
        say(_jobs(run.jobs.values()))
    for line in _totals(summary):
        say(line)
    say()
    waits = wait_rows(summary)
    for index, line in enumerate(_aligned([WAIT_HEADINGS, *waits[: 1 + _SHOWN_TEAMS]])):
        say(line, "bold" if index < 2 else "")
    if len(waits) > 1 + _SHOWN_TEAMS:
        say(f"... and {counted(len(waits) - 1 - _SHOWN_TEAMS, 'more team')}, in the report and summary.json")
    say()
    for line in _aligned(_latencies(summary)):
        say(line)
    if summary["lowerBounds"]:
        say(BOUND_NOTE)
    say()
    if causes := _main_causes(summary):
        say(f"Why work waited ({summary['waited']['seconds']:,.1f} s in all)", "bold")
        for index, cause in enumerate(causes):
            say_wrapped(lead := f"{cause['share']:5.0%}  ", f"{cause['title']}. {cause['text']}")
            if all(cause["remedy"] != earlier["remedy"] for earlier in causes[:index]):
                say_wrapped(" " * len(lead), cause["remedy"], "cyan")
        say()
    if summary["pods"]["created"] and (rows := cost_rows(summary["cost"])):
        for line in (*_aligned([("Cost until the run ended", *STATES), *rows]), *cost_notes(summary["cost"])):
            say(line)
        say()
    for check, findings in by_check(summary["findings"]).items():
        say(f"{check}: {counted(len(findings), 'finding')}", "bold yellow")
        for text in _finding_lines(findings):
            say_wrapped("  ", text)
        say_wrapped("  ", remedy_for_check(check, summary["with"]), "cyan")
    if not summary["findings"]:
        say("No findings.", "green")
    if fixed is not None:
        say()
        for index, line in enumerate(_aligned(beside_rows(summary, fixed.summary))):
            say(line, "" if index else "bold")
        say(f"The fixes: {_remedy(run.scenario, fixed.scenario)}; the same arrivals, in the model.")
    if run.folder is not None:
        say()
        say(f"Results: {run.folder}")
        say(f"Report:  {run.folder / REPORT}")


def _main_causes(summary: Entry) -> list[Entry]:
    """The one that the verdict leads with comes first, however small its share."""
    largest = [cause for cause in summary.get("causes", ())[:_SHOWN_CAUSES] if cause["share"] >= 0.05]
    leading = leading_cause(summary)
    return [leading, *(cause for cause in largest if cause is not leading)] if leading else largest


def _finding_lines(findings: list[Entry]) -> Iterator[str]:
    """Findings that differ only in their pod and their numbers make one line, which shows the costliest."""
    groups: dict[str, list[Entry]] = {}
    for finding in findings:
        groups.setdefault(re.sub(r"[\d.,]+", "", finding["detail"].replace(finding["pod"], "", 1)), []).append(finding)
    largest = sorted(groups.values(), key=lambda group: -len(group))
    for group in largest[:_SHOWN_PER_CHECK]:
        detail = max(group, key=lambda finding: finding["seconds"])["detail"]
        yield f"{len(group):,} like this: {detail}" if len(group) > 1 else detail
    if rest := sum(map(len, largest[_SHOWN_PER_CHECK:])):
        yield f"... and {rest:,} more, in summary.json"


def _remedy(before: Scenario, after: Scenario) -> str:
    flags = [f"--with {name}" for name in after.with_ if name not in before.with_]
    flags += [f"--without {name}" for name in before.with_ if name not in after.with_]
    flags += [f"--set {key}={value}" for key, value in after.settings.items() if before.settings.get(key) != value]
    return " ".join(flags)


def _roles(roles: list[dict[str, Any]]) -> list[list[str]]:
    rows = [[f"  {role['name']}", f"{role['clusters']:,}", f"{role['messages']:,}"] for role in roles]
    return [["  Actor", "clusters", "messages sent"], *rows]


def _trust(live: dict[str, Any]) -> str:
    if real := live.get("real"):
        facts = (
            f"{counted(len(real['clusters']), 'real cluster')}, p99 lag {live['lagP99'] * 1000:,.0f} ms, "
            f"p99 API call {real['callTimeP99'] * 1000:,.0f} ms"
        )
        busy = "NOT TRUSTED. The machine was too busy; run nothing else beside it, or make fewer clusters real."
        return f"{facts}: {'trusted' if live['trusted'] else busy}"
    traffic = f"{counted(live['actors'], 'actor')}, {live['grpcMessages']:,} gRPC messages"
    if live.get("repeatable"):
        return f"{traffic} in {live['rounds']:,} turns, with no lag: trusted, and repeatable"
    facts = f"{traffic}, p99 lag {live['lagP99'] * 1000:,.0f} ms"
    if live["trusted"]:
        return f"{facts}: trusted"
    return f"{facts}: NOT TRUSTED. The emulator fell behind its clock; run less beside it, or use a --speed above 1."


def _jobs(jobs: Collection[JobResult]) -> str:
    started, finished = sum(job.started is not None for job in jobs), sum(job.finished is not None for job in jobs)
    troubles = {
        "evicted": sum(job.evictions > 0 for job in jobs),
        "started more than once": sum(job.runs > 1 for job in jobs),
    }
    others = "".join(f", {number:,} {trouble}" for trouble, number in troubles.items() if number)
    return f"{counted(len(jobs), 'job')}: {started:,} started, {finished:,} finished{others}"


def _totals(summary: dict[str, Any]) -> Iterator[str]:
    pods = summary["pods"]
    fates = {
        "still waiting": pods["pending"],
        "deleted while waiting": pods["deletedWaiting"],
        "refused": pods["refused"],
    }
    others = "".join(f", {number:,} {fate}" for fate, number in fates.items() if number)
    calls = f"; {summary['apiCalls']['perPod']:,.1f} API calls a pod" if pods["created"] else ""
    yield f"{counted(pods['created'], 'pod')}: {pods['scheduled']:,} scheduled{others}{calls}"
    if wasted := waste_figures(summary):
        yield f"Wasted in targets that were not chosen: {', '.join(map(' '.join, wasted))}"
    makespans = makespan_figures(summary)
    yield from (f"Makespan of workflow {name}: {makespan}" for name, makespan in makespans)
    if more := len(summary["workflows"]) - len(makespans):
        yield f"  ... and {counted(more, 'more workflow')}, in summary.json"
    for counter, number in summary["counters"].items():
        yield f"{counter}: {number:,}"


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A line that is too long for the screen reads better than figures that are folded in their cells."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([label.ljust(first), *(cell.rjust(max(width, 6)) for cell, width in zip(cells, widths, strict=True))])
        for label, *cells in rows
    ]


def _latencies(summary: dict[str, Any]) -> list[list[str]]:
    names = list(summary["queueLatency"])
    labels = {"queueLatency": "queue latency", "schedulingLatency": "scheduling latency"}
    rows = [[label, *(figure(summary, key, name) for name in names)] for key, label in labels.items()]
    return [["First placement (s)", *names], *rows]
