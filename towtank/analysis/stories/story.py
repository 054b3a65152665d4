"""A pod's story as data: what `towtank explain --json` prints."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import Any

from towtank.analysis.analyzer import SavedLogAnalyzer
from towtank.analysis.attempts import Attempts
from towtank.analysis.causes.account import Account, Charge, fate
from towtank.analysis.causes.kinds import TICKS, Causes
from towtank.analysis.causes.paragraph import Paragraph
from towtank.analysis.causes.timelines import SimilarTargets, group_similar
from towtank.analysis.checks import Finding
from towtank.analysis.registry import OBSERVATION_WORDS
from towtank.analysis.stories.job import JobHistory
from towtank.analysis.work import Work
from towtank.clusters.fleet import log
from towtank.clusters.fleet.log import Record
from towtank.errors import InputError, suggest
from towtank.terminal import counted

Story = dict[str, Any]

_EVENT_WORDS = {"not created": "could not create the pod", "held": "deleted but holding room", **OBSERVATION_WORDS}


class _StoryAnalyzer(SavedLogAnalyzer):
    """It also keeps one account for the pod's whole job, whose wait is pieced together from its pods'."""

    def __init__(self, pod: str) -> None:
        super().__init__([pod])
        self._pod, self.of_job = pod, Account(pod, 0, 0)

    def charged(self, work: Work, accounts: Sequence[Account], charges: Sequence[Charge]) -> None:
        if self._pod not in work.pods:
            return
        for (cause, state), length in (part for charge in charges for part in charge.parts.items()):
            self.of_job.charge(cause, state, length, length, work.name, "")
        for account in accounts:
            self.of_job.spans += account.spans
            for cause, holders in account.holders.items():
                self.of_job.note_holders(cause, holders.values())


def tell(
    records: Iterable[Record],
    pod: str,
    *,
    switches: Iterable[str] = (),
    findings: Iterable[Finding] = (),
    end: float = 0.0,
) -> Story:
    """The run ended at `end`, or at its last record if that is later. Raises InputError if the log has no such pod."""
    analyzer = _StoryAnalyzer(pod)
    attempts = Attempts(pod, analyzer.replay.targets)
    room, history = RoomMaking(pod), JobHistory(pod, analyzer.replay)
    for observer in (
        attempts,
        room,
        history,
        *(each for system in analyzer.systems for each in system.story_observers(attempts)),
    ):
        analyzer.observers.add(observer)
    if pod not in analyzer.read(records, end).accounts:
        raise unknown_pod(pod, analyzer.replay.rows)
    account, row, on = analyzer.accounts[pod], analyzer.replay.rows[pod], list(switches)
    if (job := history.data()) is not None:
        job["causes"] = _causes(analyzer.of_job, analyzer.attribution.causes, on)
    return {
        "format": 1,
        "pod": pod,
        "source": row.source,
        "created": account.created / TICKS,
        "waited": account.waited / TICKS,
        "fate": fate(row),
        "schedulingLatency": round(row.scheduling_latency(analyzer.end), 6),
        "work": {"name": row.work, "team": row.team, "waited": round(row.waited or 0.0, 6), "outcome": row.outcome},
        "cluster": row.cluster,
        "node": row.node,
        "running": row.running,
        "message": row.message,
        "causes": _causes(account, analyzer.attribution.causes, on),
        "job": job,
        "queuedBehind": _queued_behind(account),
        "attempts": attempts.own,
        "targets": [_targets(group) for group in group_similar(account.timelines)],
        "preemptions": room.preemptions,
        "scaleUps": room.scale_ups(account.awaited_nodes),
        "candidateAttempts": attempts.candidates,
        "findings": [
            finding.to_data() for finding in findings if finding.pod in (pod, analyzer.replay.job_of.get(pod))
        ],
    }


def unknown_pod(pod: str, known: Iterable[str]) -> InputError:
    names = list(known)
    # A candidate is named after its pod, and a group's pods after their group.
    near = [name for name in names if name == pod.rpartition("-")[0] or name.rpartition("-")[0] == pod]
    hint = f'did you mean "{near[0]}"?' if near else suggest(pod, names)
    return InputError(f'the run has no pod "{pod}"; {hint}')


def _causes(account: Account, causes: Causes, on: Sequence[str]) -> list[dict[str, Any]]:
    paragraphs = (
        Paragraph(causes, {cause: account.totals[cause].length for cause in alike})
        for alike in causes.by_paragraph(account.totals)
    )
    return [_cause(account, each, on) for each in sorted(paragraphs, key=lambda each: -each.length)]


def _cause(account: Account, paragraph: Paragraph, on: Sequence[str]) -> dict[str, Any]:
    targets: Counter[str] = Counter()
    for span in account.spans:
        if span.cause in paragraph.parts:
            targets[span.target] += span.end - span.start
    for (_, holding, target), length in (account.behind or {}).items():
        if holding in paragraph.parts:
            targets[target] += length
    del targets[""]
    names, kind = [name for name, _ in targets.most_common()], paragraph.kind
    named = (
        " and ".join(names) if len(names) < 3 else f"{names[0]} and {counted(len(names) - 1, f'other {kind.place}')}"
    )
    holders = [holder for cause in paragraph.parts for holder in account.holders.get(cause, {}).values()]
    by_state = sum((Counter(account.totals[cause].by_state) for cause in paragraph.parts), Counter[str]())
    return {
        **paragraph.heading,
        "text": ". ".join(filter(None, (paragraph.describe(named), paragraph.name_holders(holders)))),
        "seconds": paragraph.length / TICKS,
        "share": round(paragraph.length / account.waited, 4),
        "byState": {state: length / TICKS for state, length in by_state.most_common()},
        "targets": [{"name": name, "seconds": targets[name] / TICKS} for name in names],
        "switches": paragraph.switches(on),
        "remedy": paragraph.remedy(on, named),
        "holders": [holder._asdict() for holder in holders],
    }


def _queued_behind(account: Account) -> list[dict[str, Any]]:
    holders: Counter[str] = Counter()
    for (pod, _, _), length in (account.behind or {}).items():
        holders[pod] += length
    return [{"name": pod, "seconds": length / TICKS} for pod, length in holders.most_common()]


def _targets(group: SimilarTargets) -> dict[str, Any]:
    events = sorted([*group.timeline.changes, *group.timeline.observations], key=lambda event: event[0])
    return {
        "names": group.targets,
        "misread": group.timeline.misread,
        "events": [
            {"at": round(at, 6), "what": what, "text": _EVENT_WORDS.get(what, what), "note": note}
            for at, what, note in events
        ],
    }


class RoomMaking:
    """Gathers what was done to make room for one pod, and whether it was itself preempted."""

    def __init__(self, pod: str) -> None:
        self._pod = pod
        self.preemptions: list[dict[str, Any]] = []
        # By cluster and node. The pod may come to wait for a node that was ordered for others.
        self._orders: dict[tuple[str, str], dict[str, Any]] = {}

    def on_preempted(self, record: log.Preempted) -> None:
        if self._pod == record.pod or self._pod in record.victims:
            entry = {"by": record.pod, "victims": list(record.victims)}
            self.preemptions.append(_place(record) | entry)

    def on_scaled_up(self, record: log.ScaledUp) -> None:
        self._orders[record.cluster, record.node] = _place(record) | {"for": list(record.pods), "ready": None}

    def on_node_written(self, record: log.NodeWritten) -> None:
        if (order := self._orders.get((record.cluster, record.node.name))) is not None and order["ready"] is None:
            order["ready"] = round(record.at, 6)

    def scale_ups(self, awaited: Container[tuple[str, str]]) -> list[dict[str, Any]]:
        return [order for key, order in self._orders.items() if key in awaited or self._pod in order["for"]]


def _place(record: log.Preempted | log.ScaledUp) -> dict[str, Any]:
    return {"at": round(record.at, 6), "cluster": record.cluster, "node": record.node}
