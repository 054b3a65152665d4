"""What dumps show of the past, and the scenarios that play it again.

The observed facts are only for comparing with. A scenario gets each job's shape, arrival and run time, and nothing of
when or where it was admitted, unless it already ran at time zero.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from towtank.scenario.model import Scenario

ObservedOutcome = Literal["finished", "failed", "deleted", "deactivated", "running", "waiting"]


@dataclass(frozen=True, slots=True)
class ObservedJob:
    """Times are whole seconds since the history's start. They are negative before it, and None if not known."""

    # It has this name in every scenario of its history, and the next in its cluster.
    name: str
    real_name: str
    namespace: str
    team: str
    created: float
    # From its creation, or from the start if that is later, until its last start, less the time of its earlier runs.
    # If it has not started for good, the wait is counted until it or the history ended, and is only a lower bound.
    waited: float
    outcome: ObservedOutcome
    # These two belong to its last run. A job that was evicted and has not been admitted again has neither.
    admitted: float | None = None
    started: float | None = None
    ended: float | None = None
    evictions: int = 0
    # Its runs before the last took this long in all.
    ran_before: float = 0.0
    # The cluster that ran it, and the queue that gave it quota or in which it waits.
    cluster: str = ""
    cluster_queue: str = ""
    # The system's last word on why it waits or why it ended.
    message: str = ""
    # From its last start to its end, if nothing stopped it.
    run_time: float | None = None
    # It is known to need at least this long, since it has run so long without finishing.
    lasted: float = 0.0
    # It is of a kind that runs until it is deleted.
    serves: bool = False

    @property
    def is_open(self) -> bool:
        """Whether it was still there, running or waiting, when the history ended."""
        return self.outcome in ("running", "waiting")


@dataclass(frozen=True)
class History:
    # Seconds since 1970, and the seconds from then to the latest time in any dump.
    start: float
    length: float
    # In the order of their creation.
    jobs: Sequence[ObservedJob]
    # These sentences say what the history cannot show, and which of its admissions its quotas or queues rule out.
    limits: Sequence[str] = ()
    impossible: Sequence[str] = ()


@dataclass(frozen=True)
class Edit:
    """One object under --apply or --delete."""

    action: Literal["added", "changed", "unchanged", "deleted", "submitted"]
    kind: str
    # This is empty for a kind that has none.
    namespace: str
    name: str
    cluster: str
    # An object that --delete names has no file.
    file: str = ""
    line: int = 0
    # The line of each field that differs from the dump's, by its path, such as `spec.stopPolicy`. A field that the
    # manifest has dropped has the line of the nearest one above it.
    fields: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class HistoryRequest:
    """What `towtank replay` was given. A file may be a folder, or - for standard input."""

    name: str
    # The dumps and watch streams of a lone cluster, a manager or a source, and those of other clusters by name.
    source: Sequence[str]
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Seconds since 1970.
    since: float | None = None
    # Each is FILE, or CLUSTER=FILE. Without a cluster, the one of `source` is meant.
    apply: Sequence[str] = ()
    # Each is [CLUSTER=]KIND/NAME or [CLUSTER=]KIND/NAMESPACE/NAME.
    delete: Sequence[str] = ()
    # The names of the features to go on without.
    ignore: Sequence[str] = ()


@dataclass(frozen=True)
class Replayable:
    """The other scenarios are built when they are first asked for, which may raise InputError."""

    history: History
    # The whole window, as it was. It runs until its work is done, which may be after the history's end.
    scenario: Scenario
    edits: Sequence[Edit]
    # The names of the jobs under --apply. Only `present_changed` has them.
    submitted: Sequence[str]
    warnings: Sequence[str]
    build: Callable[[bool, bool], Scenario] = field(repr=False)

    @cached_property
    def changed(self) -> Scenario | None:
        """The whole window under the edits, if any of them is more than a job to submit."""
        return self.build(False, True) if any(edit.action != "submitted" for edit in self.edits) else None

    @cached_property
    def present(self) -> Scenario:
        """Time zero is the history's end, and the jobs are those that then ran or waited."""
        return self.build(True, False)

    @cached_property
    def present_changed(self) -> Scenario | None:
        return self.build(True, True) if self.edits else None
