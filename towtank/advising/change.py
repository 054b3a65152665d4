"""A change that advice may propose, and the evidence from which proposers draw it up."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from towtank.advising.demand import Demand
from towtank.advising.edits import Edit
from towtank.advising.quotas import Account, Quotas
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.registry import parts
from towtank.running.run import Run
from towtank.scenario.cluster import Cluster
from towtank.scenario.fleet import Plan
from towtank.scenario.model import Scenario
from towtank.terminal import some

T = TypeVar("T")

# A cause below this share of all waiting is not worth the runs that it takes to try a change for it.
_WORTH_TRYING = 0.02


@dataclass(frozen=True, eq=False)
class Change:
    # Short and unique: `parallelism`, `create-serviceaccount-trainer`.
    name: str
    title: str
    edits: Sequence[Edit]
    _: KW_ONLY
    # The kinds of cause that it is meant to remove.
    cures: Sequence[str] = ()
    # What it costs that no run shows, as a sentence.
    caution: str = ""
    needs_patch: bool = False

    def clashes_with(self, other: "Change") -> bool:
        return any(edit.clashes_with(others) for edit in self.edits for others in other.edits)


def applied(scenario: Scenario, changes: Iterable[Change]) -> Scenario:
    """Raises InputError if the changes make no valid scenario."""
    data = copy.deepcopy(scenario.to_data())
    for change in changes:
        for edit in change.edits:
            edit.apply(data)
    return Scenario.parse(data, trust_code=scenario.users_code())


class Evidence:
    """What the runs of the scenario as it stands have shown. Changes are drawn up from this alone."""

    def __init__(self, plan: Plan, runs: Sequence[Run]) -> None:
        self.plan, self.runs = plan, runs
        self.pods = [pod for run in runs for pod in run.pods.values()]
        self.causes: list[dict[str, Any]] = [cause for run in runs for cause in run.summary["causes"]]
        self._waited = sum(cause["seconds"] for cause in self.causes)
        for underlying in dict.fromkeys(system.underlying for system in self.systems):
            self.causes += [each for cause in self.causes for each in underlying(cause)]

    def matters(self, *kinds: str) -> bool:
        """Whether these causes together make up a noticeable share of the waiting."""
        return bool(self.seconds(*kinds) > _WORTH_TRYING * self._waited)

    def seconds(self, *kinds: str) -> float:
        return float(sum(cause["seconds"] for cause in self.causes if cause["cause"] in kinds))

    @cached_property
    def demand(self) -> Demand:
        """The work of the first run."""
        # A job's first pod has the last word.
        rows = reversed(self.runs[0].pods.values())
        return Demand(self.plan, {row.work: row.created for row in rows})

    def facts(self, *kinds: str) -> list[dict[str, Any]]:
        """What these causes, or by default all, say is missing, and where. Each fact is given once."""
        causes = (cause for cause in self.causes if not kinds or cause["cause"] in kinds)
        facts = (fact for cause in causes for fact in cause.get("facts", ()))
        return list({repr(sorted(fact.items())): fact for fact in facts}.values())

    def naming(self, kind: str, name: str) -> list[str]:
        """The kinds of cause that have a fact about this object."""
        about = {"kind": kind, "name": name}.items()
        named = (cause for cause in self.causes if any(about <= fact.items() for fact in cause.get("facts", ())))
        return list(dict.fromkeys(cause["cause"] for cause in named))

    def matching(self, wanted: Mapping[str, Mapping[str, str]]) -> dict[str, list[dict[str, Any]]]:
        """By kind of cause, the facts that say what is wanted of that kind. It is empty unless those kinds matter."""
        facts = {
            kind: [fact for fact in self.facts(kind) if says.items() <= fact.items()] for kind, says in wanted.items()
        }
        found = {kind: each for kind, each in facts.items() if each}
        return found if self.matters(*found) else {}

    def found(self, check: str) -> bool:
        return any(finding.check == check for run in self.runs for finding in run.findings)

    def entry_of(self, cluster: str) -> Cluster:
        """The scenario's entry for a cluster. A change to it reaches every cluster of its group."""
        return self.plan.layout.clusters[cluster][0]

    @property
    def systems(self) -> list[type["SystemAdvice"]]:
        """The advice of each system that some cluster has."""
        advice = parts("advice", SystemAdvice)
        installed = dict.fromkeys(name for cluster in self.plan.fleet.clusters for name in cluster.systems)
        return [advice[name] for name in installed if name in advice]

    @property
    def sources(self) -> list[Cluster]:
        return self.entries_of(self.plan.layout.sources)

    def objects_of(self, entry: Cluster, kind: type[T]) -> list[T]:
        """What each of an entry's clusters starts with, whether it was written as shorthand or as a manifest."""
        return [thing for thing in self.plan.fleet.by_name[entry.names()[0]].objects if isinstance(thing, kind)]

    def entries_of(self, clusters: Iterable[str]) -> list[Cluster]:
        return list({entry.name: entry for entry in map(self.entry_of, sorted(clusters))}.values())


Proposer = Callable[[Evidence], Iterable[Change]]


class SystemAdvice:
    """The part `advice` of a system. It is asked when any cluster of the fleet has the system."""

    proposers: ClassVar[Sequence[Proposer]]
    # By kind, the system's own causes that show a lack of nodes, and what a fact of theirs must then say.
    lacks_nodes: ClassVar[Mapping[str, Mapping[str, str]]] = {}

    @staticmethod
    def underlying(cause: dict[str, Any]) -> Iterable[dict[str, Any]]:
        """The causes that lie behind one of a summary's, in the same form. Their remedies answer that one too."""
        return ()

    @staticmethod
    def making_room(evidence: Evidence, change: Change, gains: Mapping[tuple[Account, str], int]) -> Change:
        """The change, with whatever else must rise so that each account can use so much more of a resource."""
        return change

    @classmethod
    def packing(cls, plan: Plan, entry: Cluster, settings: dict[str, str], config: dict[str, Any]) -> Edit | None:
        """The edit that packs an entry's nodes, if a scheduler of the system's own places the pods there.

        `config` is the entry of a profile's `pluginConfig` for which the `settings` stand.
        """
        return None

    @classmethod
    def quotas_of(cls, entry: Cluster, cluster: ClusterSpec) -> Quotas | None:
        """The quotas that the system keeps in a cluster which has it. `entry` describes that cluster."""
        return None


def clusters_in(entries: Iterable[Cluster]) -> str:
    return some([name for entry in entries for name in entry.names()], shown=6)
