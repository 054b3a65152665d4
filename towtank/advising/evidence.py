"""What the runs of the scenario as it stands have shown. Changes are drawn up from this alone."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, TypeVar

from towtank.advising.change import Change
from towtank.running.run import Run
from towtank.scenario.cluster import Cluster
from towtank.scenario.fleet import Plan
from towtank.terminal import some

T = TypeVar("T")

# A cause below this share of all waiting is not worth the runs that it takes to try a change for it.
_WORTH_TRYING = 0.02


class Evidence:
    def __init__(self, plan: Plan, runs: Sequence[Run]) -> None:
        self.plan, self.runs = plan, runs
        self.pods = [pod for run in runs for pod in run.pods.values()]
        self.causes: list[dict[str, Any]] = [cause for run in runs for cause in run.summary["causes"]]
        self._waited = sum(cause["seconds"] for cause in self.causes)

    def matters(self, *kinds: str) -> bool:
        """Whether these causes together make up a noticeable share of the waiting."""
        seconds = sum(cause["seconds"] for cause in self.causes if cause["cause"] in kinds)
        return bool(seconds > _WORTH_TRYING * self._waited)

    def facts(self, *kinds: str) -> list[dict[str, Any]]:
        """What these causes, or by default all, say is missing, and where. Each fact is given once."""
        causes = (cause for cause in self.causes if not kinds or cause["cause"] in kinds)
        facts = (fact for cause in causes for fact in cause.get("facts", ()))
        return list({repr(sorted(fact.items())): fact for fact in facts}.values())

    def found(self, check: str) -> bool:
        return any(finding.check == check for run in self.runs for finding in run.findings)

    def entry_of(self, cluster: str) -> Cluster:
        """The scenario's entry for a cluster. A change to it reaches every cluster of its group."""
        return self.plan.layout.clusters[cluster][0]

    def objects_of(self, entry: Cluster, kind: type[T]) -> list[T]:
        """What each of an entry's clusters starts with, whether it was written as shorthand or as a manifest."""
        return [thing for thing in self.plan.fleet.by_name[entry.names()[0]].objects if isinstance(thing, kind)]

    def entries_of(self, clusters: Iterable[str]) -> list[Cluster]:
        return list({entry.name: entry for entry in map(self.entry_of, sorted(clusters))}.values())


Proposer = Callable[[Evidence], Iterable[Change]]


class SystemAdvice:
    """The part `advice` of a system. It is asked when any cluster of the fleet has the system."""

    proposers: ClassVar[Sequence[Proposer]]


def clusters_in(entries: Iterable[Cluster]) -> str:
    return some([name for entry in entries for name in entry.names()], shown=6)
