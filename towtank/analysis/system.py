"""The interface between the analysis and one system."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from towtank.analysis.attempts import Attempts
from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import Kind
from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.replay import Translator
from towtank.analysis.usage import Usage

Migrations = Mapping[type, Callable[[Any], Any]]


class Stall(NamedTuple):
    """A stretch in which no pod of a queue could be tried, because one pod's attempt waited in vain for a cluster."""

    start: float
    end: float
    # The name of the check that reports it.
    cause: str
    pod: str
    cluster: str


class SystemAnalysis:
    """One is made for a saved log whether or not the system was installed, so it must act only on its own records."""

    # A run needs it even if no cluster has the system, because it also reads records that any fleet may have.
    reads_any_fleet: ClassVar[bool] = False
    # Turns its records into the steps of the shared life cycle.
    translator: ClassVar[type[Translator]] = Translator
    # The kinds of cause that only it has, by name.
    kinds: ClassVar[Mapping[str, Kind]] = {}
    checks: ClassVar[Sequence[type[BuiltInCheck]]] = ()
    # How a story words the observations that it puts on a target's timeline, where their names do not suffice.
    observation_words: ClassVar[Mapping[str, str]] = {}
    # Each gives one type of record, as it is read from a saved log, the fields that an older release did not write.
    migrations: ClassVar[Migrations] = {}
    # For a run that gets a page, each makes an observer that reads the system's records into the queues' usage.
    usage_readers: ClassVar[Sequence[Callable[[Usage], object]]] = ()

    def __init__(self, attribution: Attribution) -> None:
        """A subclass may add to `attribution.diagnoses` here."""
        self.attribution, self.replay = attribution, attribution.replay
        # Those who read records for its diagnosis, after the replay and attribution have.
        self.observers: list[object] = []
        # Each is added when it ends.
        self.stalls: list[Stall] = []

    def build_checks(self) -> list[BuiltInCheck]:
        return [check.build(self.attribution) for check in self.checks]

    def story_observers(self, attempts: Attempts) -> Sequence[object]:
        """The observers that add this system's details to the attempts of the pod whose story is told."""
        return ()

    def warnings(self) -> list[str]:
        """About what the run's input asked for to no effect. It is called when the run is over."""
        return []
