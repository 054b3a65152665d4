"""A story in words. It fits a screen however many targets and attempts there were, unless all are asked for."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from towtank.analysis.attempts import Attempt
from towtank.analysis.figures import OPEN_ENDED
from towtank.analysis.stories.story import Story, tell
from towtank.analysis.wording import duration, listed
from towtank.clusters.fleet.log import Record
from towtank.terminal import counted, printable, some

_CAUSES, _ATTEMPTS, _GROUPS, _EVENTS, _FINDINGS, _ROOM_EVENTS = 4, 6, 5, 10, 2, 8
_JOB_EVENTS = 14
# Causes below this share of the wait are summed in one line.
_SLIGHT = 0.01

# Seconds by which the whole wait must exceed the time to the first node, to be told beside it.
_NOTICEABLE = 1.0
_FATES = {"waiting": "still waiting after", "deleted": "deleted after waiting", "refused": "refused after"}
_STATES = {"cycle": "in its own cycles", "binding": "binding", "backoff": "in backoff", "unqueued": "in no queue"}
_THEN = {"backoff": "backoff", "unschedulable": "asleep", "active": "queued"}


class Line(NamedTuple):
    text: str
    style: str = ""


def story_text(
    records: Iterable[Record],
    pod: str,
    *,
    switches: Iterable[str] = (),
    attempts: bool = False,
    width: int = 100,
    end: float = 0.0,
) -> str:
    """What `towtank explain` prints. `switches` were on, so they are not offered as cures. Raises InputError."""
    lines = story_lines(tell(records, pod, switches=switches, end=end), attempts=attempts, width=width)
    return "\n".join(printable(line.text) for line in lines)


def story_lines(story: Story, *, attempts: bool = False, width: int = 100) -> Iterator[Line]:
    job = story["job"] or {"name": "", "pods": [], "events": []}
    tried_in = list(dict.fromkeys(attempt["cluster"] for attempt in story["attempts"])) or [story["source"]]
    sections = {
        "Why it waited": _own_causes(story),
        "What the job's other pods waited for": _causes(_of_other_pods(story)),
        f"The job {job['name']}, of {counted(len(job['pods']), 'pod')}": _job_events(job["events"], every=attempts),
        f"Attempts in {listed(tried_in)}": _in_full(story["attempts"]) if attempts else _attempts(story["attempts"]),
        "Preemption and the autoscaler": _room_making(story, every=attempts),
        "In the targets": _targets(story["targets"], every=attempts),
        "Candidates' attempts": _candidates(story["candidateAttempts"] if attempts else []),
        "Findings": _findings(story["findings"], every=attempts),
    }
    yield from (Line(text, "bold") for text in textwrap.wrap(printable(_headline(story)), width))
    for heading, section in sections.items():
        if entries := list(section):
            yield from (Line(""), Line(heading, "bold"))
        for label, line in entries:
            yield from (Line(text, line.style) for text in wrapped(f"  {label}", line.text, width))


def wrapped(lead: str, text: str, width: int) -> list[str]:
    """Later lines are indented as far as `lead` reaches. Names and flags stay whole, so that they can be copied."""
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
        break_long_words=False,
    )


Entries = Iterator[tuple[str, Line]]


def _headline(story: Story) -> str:
    place = story["cluster"] + (f" (node {story['node']})" if story["node"] else "")
    fate = _FATES.get(story["fate"], f"scheduled on {place} after")
    why = f": {story['message']}" if story["fate"] == "refused" else ""
    waited = story["schedulingLatency"] if story["fate"] == "scheduled" else story["waited"]
    text = (
        f"{story['pod']}: submitted at {duration(story['created'])}, {fate} {duration(waited)} "
        f"and {counted(len(story['attempts']), 'attempt')}{why}"
    )
    work = story["work"]
    if work["waited"] - waited < _NOTICEABLE and work["outcome"] != "lost":
        return text
    who = "It" if work["name"] == story["pod"] else work["name"]
    total = ("at least " if work["outcome"] in OPEN_ENDED else "") + duration(work["waited"])
    lost = "was lost, and " if work["outcome"] == "lost" else ""
    return f"{text}. {who} {lost}waited {total} in all"


def _of_other_pods(story: Story) -> list[dict[str, Any]]:
    """The job's main causes that this pod's own story does not show. Their shares are of the job's wait."""
    own = [cause["title"] for cause in story["causes"] if cause["share"] >= _SLIGHT]
    of_job = story["job"]["causes"][:_CAUSES] if story["job"] else ()
    return [
        cause
        for cause in of_job
        if cause["title"] not in own and cause["share"] >= 0.1 and cause["seconds"] > _NOTICEABLE
    ]


def _own_causes(story: Story) -> Entries:
    shown = [cause for cause in story["causes"][:_CAUSES] if cause["share"] >= _SLIGHT]
    yield from _causes(shown)
    if rest := story["causes"][len(shown) :]:
        label = f"{sum(cause['share'] for cause in rest):4.0%} {duration(sum(c['seconds'] for c in rest)):>9}  "
        yield label, Line(some([cause["title"] for cause in rest]), "dim")
    if behind := story["queuedBehind"]:
        holders = [f"{holder['name']} ({duration(holder['seconds'])})" for holder in behind]
        yield "", Line(f"Queued behind {some(holders)}")


def _causes(causes: Sequence[dict[str, Any]]) -> Entries:
    for cause in causes:
        states = cause["byState"]
        where = ", ".join(
            (f"{duration(seconds)} " if len(states) > 1 else "") + _STATES.get(state, state)
            for state, seconds in states.items()
            if seconds >= _SLIGHT * cause["seconds"]
        )
        label = f"{cause['share']:4.0%} {duration(cause['seconds']):>9}  "
        yield label, Line(f"{cause['title']}, {where}: {cause['text']}")
        if cause["remedy"] and cause["share"] >= 0.1:
            yield " " * len(label), Line(cause["remedy"], "cyan")


def _job_events(events: Sequence[dict[str, Any]], *, every: bool) -> Entries:
    entries = [(f"{duration(event['at']):>9}  ", Line(event["text"])) for event in events]
    if len(entries) > _JOB_EVENTS and not every:
        more = f"{len(entries) - _JOB_EVENTS:,} more: see --attempts"
        entries[_JOB_EVENTS // 2 : -_JOB_EVENTS // 2] = [("", Line(more, "dim"))]
    yield from entries


def _at(attempt: Attempt) -> str:
    return f"{duration(attempt['start']):>9}  "


def _table(rows: Sequence[tuple[Sequence[Attempt], str]]) -> list[tuple[str, Line]]:
    """A heading, then a row for each run of attempts, whose start, length and waking are those of its first."""
    cells = [("#", "start", "took", "woken by")]
    for (first, *others), _ in rows:
        took = "" if first["end"] is None else duration(first["end"] - first["start"])
        numbers = f"{first['number']}" + (f"-{others[-1]['number']}" if others else "")
        cells.append((numbers, duration(first["start"]), took, printable(first["wokenBy"])))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    labels = [f"{a:>{widths[0]}}  {b:>{widths[1]}}  {c:>{widths[2]}}  {d:<{widths[3]}}  " for a, b, c, d in cells]
    return list(zip(labels, [Line("outcome", "dim"), *(Line(words) for _, words in rows)], strict=True)) if rows else []


def _attempts(attempts: Sequence[Attempt]) -> Entries:
    runs = [(list(alike), words) for words, alike in groupby(attempts, _outcome)]
    if len(runs) > _ATTEMPTS:
        skipped = slice(_ATTEMPTS // 2, -2)
        runs[skipped] = [([attempt for alike, _ in runs[skipped] for attempt in alike], "see --attempts")]
    yield from _table(runs)


def _room_making(story: Story, *, every: bool) -> Entries:
    events = []
    for each in story["preemptions"]:
        place = f"on {each['node']} in {each['cluster']}"
        own = each["by"] == story["pod"]
        events.append(
            (each, f"it preempted {some(each['victims'])} {place}" if own else f"{each['by']} preempted it {place}")
        )
    for each in story["scaleUps"]:
        whom = "this pod" if story["pod"] in each["for"] else some(each["for"])
        ready = "never came" if each["ready"] is None else f"was ready at {duration(each['ready'])}"
        events.append((each, f"the autoscaler in {each['cluster']} ordered {each['node']} for {whom}; it {ready}"))
    events.sort(key=lambda event: event[0]["at"])
    shown = events if every else events[:_ROOM_EVENTS]
    for each, words in shown:
        yield f"{duration(each['at']):>9}  ", Line(words)
    if len(events) > len(shown):
        yield "", Line(f"{len(events) - len(shown):,} more: see --attempts", "dim")


def _verdicts(attempt: Attempt, point: str) -> dict[str, list[dict[str, Any]]]:
    by_outcome: dict[str, list[dict[str, Any]]] = {}
    for wait in attempt["waits"]:
        if wait["point"] == point and not wait["background"]:
            by_outcome.setdefault(wait["text"], []).append(wait)
    return by_outcome


def _outcome(attempt: Attempt) -> str:
    steps = []
    if answers := _verdicts(attempt, "Filter"):
        who = {
            outcome: waits[0]["target"] if len(waits) == 1 else f"{len(waits):,} targets"
            for outcome, waits in sorted(answers.items())
        }
        steps.append(", ".join(f"{targets} {outcome}" for outcome, targets in who.items()))
    if attempt["chose"]:
        steps.append(f"chose {attempt['chose']}")
    if attempt["outcome"] != "failed":
        steps.append(attempt["outcome"])
    elif attempt["why"]:
        steps.append(attempt["why"])
    elif attempt["failedAt"] != "Filter" or not answers or attempt["foundRoom"]:
        steps.append(attempt["message"].partition(" preemption: ")[0].rstrip("."))
    if attempt["then"] in _THEN:
        steps.append(f"then {_THEN[attempt['then']]}")
    return "; ".join(steps)


def _in_full(attempts: Sequence[Attempt]) -> Entries:
    table = _table([([attempt], _outcome(attempt)) for attempt in attempts])
    yield from table[:1]
    for row, attempt in zip(table[1:], attempts, strict=True):
        yield row
        yield from _details(attempt)


def _details(attempt: Attempt, *, waits_too: bool = True) -> Entries:
    indent = " " * (len(_at(attempt)) + 2)
    for point in ("Filter", "Reserve", "PreBind") if waits_too else ():
        for outcome, waits in _verdicts(attempt, point).items():
            slowest = max(waits, key=lambda wait: wait["end"] - wait["start"])
            facts = [("up to " if len(waits) > 1 else "") + duration(slowest["end"] - slowest["start"])]
            facts.append(counted(sum(wait["calls"] for wait in waits), "call"))
            if slowest["throttled"]:
                facts.append(f"{duration(slowest['throttled'])} throttled")
            if len(waits) == 1 and slowest["version"]:
                facts.append(f"read version {slowest['version']} {slowest['reason']}".rstrip())
            targets = some([wait["target"] for wait in waits])
            yield indent, Line(f"{point}: {targets} {outcome} ({', '.join(facts)})")
    for rejection in attempt["rejections"]:
        why = f": {rejection['reason']}" if rejection["reason"] else ""
        yield indent, Line(f"{rejection['plugin']} rejected {some(rejection['nodes'], rejection['count'])}{why}")
    by_score: dict[tuple[tuple[str, int], ...], list[str]] = {}
    for node, scores in attempt["scores"].items():
        by_score.setdefault(tuple(scores.items()), []).append(node)
    for parts, nodes in by_score.items():
        terms = " + ".join(f"{plugin} {score}" for plugin, score in parts)
        yield indent, Line(f"Score {sum(score for _, score in parts)} for {some(nodes)}: {terms}")


def _candidates(attempts: Sequence[Attempt]) -> Entries:
    alike: dict[tuple[int, str], list[Attempt]] = {}
    for attempt in attempts:
        alike.setdefault((attempt["number"], attempt["message"] or attempt["outcome"]), []).append(attempt)
    for (number, _), (first, *others) in alike.items():
        clusters = first["cluster"] + (f" and {len(others):,} alike" if others else "")
        yield _at(first), Line(f"#{number} in {clusters}: {_outcome(first)}")
        yield from _details(first, waits_too=False)


def _targets(groups: Sequence[dict[str, Any]], *, every: bool) -> Entries:
    shown = groups if every else groups[:_GROUPS]
    for group in shown:
        events = [event for event in group["events"] if event["what"] != "queued"]
        steps = [_event(next(same), sum(1 for _ in same)) for _, same in groupby(events, lambda event: event["what"])]
        if len(steps) > _EVENTS and not every:
            steps[_EVENTS // 2 - 1 : -_EVENTS // 2] = ["..."]
        first, *others = group["names"]
        names = first + (f" and {len(others):,} alike" if others else "")
        yield "- ", Line(f"{names}: {' > '.join(steps) or 'asked'}", "yellow" if group["misread"] else "")
    if rest := [name for group in groups[len(shown) :] for name in group["names"]]:
        yield "- ", Line(f"{some(rest)}: see --attempts", "dim")


def _event(event: dict[str, Any], repeats: int) -> str:
    note = f" ({event['note']})" if event["note"] and event["what"] not in ("held", "gone") else ""
    again = f" and {counted(repeats, 'more time')}" if repeats else ""
    return f"{event['text']} at {event['at']:,.1f}{again}{note}"


def _findings(findings: Sequence[dict[str, Any]], *, every: bool) -> Entries:
    shown = findings if every else findings[:_FINDINGS]
    for finding in shown:
        yield "- ", Line(f"{finding['check']}: {finding['detail']}")
    if len(findings) > len(shown):
        yield "- ", Line(f"{len(findings) - len(shown):,} more: see --attempts", "dim")
