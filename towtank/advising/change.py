"""A change that advice may propose, and the evidence from which proposers draw it up.

A change says what it does to the scenario, and what an operator does to the real fleet.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import yaml

from towtank.advising.quotas import Quotas
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.running.run import Run
from towtank.scenario.cluster import DEFAULT_SOURCE, Cluster
from towtank.scenario.fleet import Plan
from towtank.scenario.model import Scenario
from towtank.terminal import some

T = TypeVar("T")

# A cause below this share of all waiting is not worth the runs that it takes to try a change for it.
_WORTH_TRYING = 0.02
# A scenario as its file would hold it.
Data = dict[str, Any]


@dataclass(frozen=True)
class Change:
    # Short and unique: `parallelism`, `create-serviceaccount-trainer`.
    name: str
    title: str
    apply: Callable[[Data], object]
    # Where to make the real edit, and the text to put there.
    where: str
    text: str = ""
    needs_patch: bool = False


def applied(scenario: Scenario, changes: Iterable[Change]) -> Scenario:
    """Raises InputError if the changes make no valid scenario."""
    data = copy.deepcopy(scenario.to_data())
    for change in changes:
        change.apply(data)
    return Scenario.parse(data, trust_code=scenario.users_code())


def sources_in(data: Data) -> list[Data]:
    """The entries of `sources`. The default source gets one, so that it can be changed."""
    if not data.get("sources"):
        data["sources"] = [{"name": DEFAULT_SOURCE}]
    sources: list[Data] = data["sources"]
    return sources


def entries_named(data: Data, names: Iterable[str]) -> Iterator[Data]:
    wanted = set(names)
    sources = sources_in(data) if DEFAULT_SOURCE in wanted else data.get("sources", [])
    return (entry for entry in (*sources, *data.get("targets", [])) if entry["name"] in wanted)


def manifests_in(entry: Data, kind: str, name: str) -> list[Data]:
    """The cluster's own manifests that have this kind and name."""
    return [each for each in entry.get("manifests", ()) if each["kind"] == kind and each["metadata"]["name"] == name]


def set_setting(key: str, value: object, data: Data) -> None:
    """Set a setting that has an effect in sources alone."""
    data.setdefault("settings", {})[key] = value
    for source in data.get("sources", ()):
        source.get("settings", {}).pop(key, None)


def set_in_sources(key: str, value: object, data: Data) -> None:
    for source in sources_in(data):
        source.setdefault("settings", {})[key] = value


def as_yaml(*documents: Data) -> str:
    return str(yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True)).rstrip()


def manifest(api_version: str, kind: str, name: str, namespace: str = "", **fields: Any) -> Data:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


class Evidence:
    """What the runs of the scenario as it stands have shown. Changes are drawn up from this alone."""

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

    @classmethod
    def quotas_of(cls, entry: Cluster, cluster: ClusterSpec) -> Quotas | None:
        """The quotas that the system keeps in a cluster which has it. `entry` describes that cluster."""
        return None


def clusters_in(entries: Iterable[Cluster]) -> str:
    return some([name for entry in entries for name in entry.names()], shown=6)
