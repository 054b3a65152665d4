"""A pod's story as data: what `towtank explain --json` prints."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from towtank.analysis.analyzer import SavedLogAnalyzer
from towtank.analysis.attempts import Attempts
from towtank.analysis.causes.account import Account, CauseTotal, fate
from towtank.analysis.causes.kinds import TICKS, Cause, remedy, untried
from towtank.analysis.causes.timelines import SimilarTargets, group_similar
from towtank.analysis.checks import Finding
from towtank.analysis.systems.registry import KINDS, OBSERVATION_WORDS
from towtank.clusters.fleet.log import Record
from towtank.errors import InputError, suggest
from towtank.terminal import counted

Story = dict[str, Any]

_EVENT_WORDS = {"not created": "could not create the pod", "held": "deleted but holding room", **OBSERVATION_WORDS}


def tell(
    records: Iterable[Record], pod: str, *, switches: Iterable[str] = (), findings: Iterable[Finding] = ()
) -> Story:
    """Raises InputError if the log has no such pod."""
    analyzer = SavedLogAnalyzer([pod])
    attempts = Attempts(pod, analyzer.replay.targets)
    for observer in (attempts, *(each for system in analyzer.systems for each in system.story_observers(attempts))):
        analyzer.observers.add(observer)
    if pod not in analyzer.read(records).accounts:
        raise unknown_pod(pod, analyzer.replay.rows)
    account, row, on = analyzer.accounts[pod], analyzer.replay.rows[pod], list(switches)
    return {
        "format": 1,
        "pod": pod,
        "source": row.source,
        "created": account.created / TICKS,
        "waited": account.waited / TICKS,
        "fate": fate(row),
        "cluster": row.cluster,
        "node": row.node,
        "running": row.running,
        "message": row.message,
        "causes": [_cause(account, cause, total, on) for cause, total in account.ranked()],
        "queuedBehind": _queued_behind(account),
        "attempts": attempts.own,
        "targets": [_targets(group) for group in group_similar(account.timelines)],
        "candidateAttempts": attempts.candidates,
        "findings": [finding.to_data() for finding in findings if finding.pod == pod],
    }


def unknown_pod(pod: str, known: Iterable[str]) -> InputError:
    names = list(known)
    # A candidate is named after its pod, and a group's pods after their group.
    near = [name for name in names if name == pod.rpartition("-")[0] or name.rpartition("-")[0] == pod]
    hint = f'did you mean "{near[0]}"?' if near else suggest(pod, names)
    return InputError(f'the run has no pod "{pod}"; {hint}')


def _cause(account: Account, cause: Cause, total: CauseTotal, on: Sequence[str]) -> dict[str, Any]:
    targets: Counter[str] = Counter()
    for span in account.spans:
        if span.cause == cause:
            targets[span.target] += span.end - span.start
    for (_, held_by, target), length in (account.behind or {}).items():
        if held_by == cause:
            targets[target] += length
    del targets[""]
    names, kind = [name for name, _ in targets.most_common()], KINDS[cause.kind]
    named = " and ".join(names) if len(names) < 3 else f"{names[0]} and {counted(len(names) - 1, 'other target')}"
    switches = untried(kind.switches, on)
    return {
        "cause": cause.kind,
        "detail": cause.detail,
        "title": kind.title,
        "text": kind.describe(cause.detail, named),
        "seconds": total.length / TICKS,
        "share": round(total.length / account.waited, 4),
        "byState": {state: length / TICKS for state, length in Counter(total.by_state).most_common()},
        "targets": [{"name": name, "seconds": targets[name] / TICKS} for name in names],
        "switches": switches,
        "remedy": remedy(switches, kind.advice),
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
