"""A run with real clusters: divides the fleet into its real and its emulated ones, and starts both."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.errors import InputError, WriteError
from towtank.manifests.fields import FieldError
from towtank.running.real.engine import RealEngine
from towtank.running.real.fleet import RealFleet
from towtank.running.real.refusals import check_honoured, check_programs
from towtank.running.real.system import Needs
from towtank.running.run import Run
from towtank.running.session import Session
from towtank.scenario.fleet import Plan

ALL = "all"


class RealPlan(NamedTuple):
    needs: Needs
    real: list[str]
    emulated: list[str]
    programs: Path


class RealSession(Session):
    def __init__(
        self,
        plan: Plan,
        real: str,
        programs: Path,
        *,
        out: Path,
        shards: int | None = None,
        compress: bool | None = None,
    ) -> None:
        """Raises InputError for what the real clusters cannot honour, and leaves `out` alone then."""
        self._real, self._shards = plan_real(plan, real, programs), shards
        super().__init__(plan, "real", out=out, compress=compress)

    def start(self) -> None:
        needs, real, emulated, programs = self._real
        self.engine = RealEngine(RealFleet(needs, real, programs), emulated, self._shards, self._out)

    def close(self, problem: str | None = None) -> Run:
        if problem is not None and isinstance(self.engine, RealEngine):
            # The folder has noted a failure to write, and the results are partial already.
            with suppress(WriteError):
                self._take(self.engine.catch_up(self.recorder.end))
        return super().close(problem)


def plan_real(plan: Plan, names: str, programs: Path) -> RealPlan:
    """`names` is "all", or clusters and groups with commas between. Raises InputError, and starts nothing."""
    needs, asked = Needs(plan.fleet), [name.strip() for name in names.split(",")]
    try:
        real = {
            cluster
            for name in asked
            for cluster in (plan.fleet.by_name if name == ALL else plan.layout.clusters_of(name, []))
        }
    except FieldError as problem:
        raise InputError(f"--real: {problem}") from None
    used = [cluster.name for cluster in plan.fleet.clusters if cluster.name in asked or not _is_idle(needs, cluster)]
    chosen = [name for name in used if name in real]
    check_honoured(needs, chosen, plan.scenario.system)
    programs = programs.expanduser().absolute()
    check_programs(needs, chosen, programs)
    return RealPlan(needs, chosen, [name for name in used if name not in real], programs)


def _is_idle(needs: Needs, cluster: ClusterSpec) -> bool:
    """A source is idle when every pod goes straight to a target."""
    has_work = any(group.cluster == cluster.name for group in needs.fleet.workload) or any(needs.actions(cluster.name))
    return not (needs.links or cluster.is_target or has_work)
