"""Puts the replay, attribution and every system's half of the analysis together for one log."""

from collections.abc import Iterable

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.attribution import Attribution, WaitListener
from towtank.analysis.causes.whole_wait import WholeWait
from towtank.analysis.checks import SHARED_CHECKS, Check
from towtank.analysis.checks.users import users_checks
from towtank.analysis.jobs import JobTable
from towtank.analysis.observer import Dispatcher
from towtank.analysis.registry import CHECKS, KINDS, SYSTEMS
from towtank.analysis.replay.replay import Replay
from towtank.analysis.system import SystemAnalysis
from towtank.analysis.turns import Turns
from towtank.analysis.work import WorkTable
from towtank.clusters.fleet.log import Record
from towtank.scenario.fleet import Plan


def _tables() -> tuple[Replay, JobTable, WorkTable]:
    replay = Replay(system.translator for system in SYSTEMS)
    jobs = JobTable(replay)
    return replay, jobs, WorkTable(replay, jobs)


class Analyzer:
    def __init__(
        self, follow: Iterable[str] = (), *, causes: bool = True, systems: Iterable[type[SystemAnalysis]] = SYSTEMS
    ) -> None:
        """The pods in `follow` get an account in full detail. Without `causes`, attribution hears of no record.

        To leave out the `systems` that the fleet does not have saves time, and changes nothing else.
        """
        self.replay, self.jobs, self.work = tables = _tables()
        replay, _, work = tables if causes else _tables()
        self.attribution = Attribution(replay, work, KINDS, follow)
        self.whole_wait = WholeWait(self.attribution)
        self.systems = [system(self.attribution) for system in systems if causes]
        diagnosing: list[object] = [*self.attribution.observers] if causes else []
        diagnosing += [observer for system in self.systems for observer in system.observers]
        # Feed the log to this. Observers that are added later see each record after these have.
        self.observers = Dispatcher()
        turns = Turns(self.observers.feed)
        for observer in (turns, *self.replay.observers, *diagnosing, self.jobs, self.work):
            self.observers.add(observer)

    def finish(self, end: float, *, stuck: bool = False) -> None:
        """Call it once, when the log is over. `stuck` says that the unfinished work could not progress."""
        self.attribution.finish(end)
        self.work.finish(end, stuck=stuck)
        self.whole_wait.finish(end)

    def add_checks(self, plan: Plan, only: Iterable[str] | None = None) -> list[Check]:
        """The built-in checks and the scenario's own, which now read the log too. Raises InputError.

        `only` names the built-in checks to make in their place, each of which must need nothing but the replay.
        """
        checks: list[Check] = [CHECKS[name](self.replay) for name in only or ()]
        if only is None:
            checks += [check for system in self.systems for check in system.build_checks()]
            checks += [check.build(self.attribution) for check in SHARED_CHECKS]
            checks += users_checks(plan, self.replay, CHECKS)
        for check in checks:
            self.observers.add(check)
        return checks


class SavedLogAnalyzer(Analyzer, WaitListener):
    """Attribution after the run, from a log that was kept."""

    def __init__(self, follow: Iterable[str] = ()) -> None:
        super().__init__(follow)
        self.attribution.listener = self
        # The closed accounts of the pods in `follow`.
        self.accounts: dict[str, Account] = {}
        self.end = 0.0

    def read(self, records: Iterable[Record], end: float = 0.0) -> "SavedLogAnalyzer":
        """The run ended at `end`, or at its last record if that is later."""
        self.end = max(end, self.observers.feed(records))
        self.finish(self.end)
        return self

    def closed(self, account: Account) -> None:
        if account.behind is not None:
            self.accounts[account.pod] = account
