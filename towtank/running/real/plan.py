"""Divides a fleet into its real and its emulated clusters, and starts both."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from towtank.actors.real.client import Manifest
from towtank.actors.real.control_plane import Credentials
from towtank.actors.real.engine import Emulated, RealEngine
from towtank.actors.real.fleet import RealFleet
from towtank.actors.real.needs import Needs
from towtank.actors.real.sandbox import LOOPBACK
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.objects import Object, Pod
from towtank.errors import InputError
from towtank.kubeapi.credentials import Credentials as GeneratedCredentials
from towtank.kubeapi.kinds import RESOURCES
from towtank.kubeapi.pods import RUN_FOR
from towtank.running.real.refusals import check_honoured, check_programs
from towtank.scenario.fleet import Plan
from towtank.scenario.values import FieldError

ALL = "all"


class _Codec:
    def manifest(self, thing: Object) -> Manifest:
        manifest = RESOURCES[type(thing).__name__].manifest(thing)
        if isinstance(thing, Pod) and thing.spec.run_for is not None:
            manifest["metadata"].setdefault("annotations", {})[RUN_FOR] = f"{thing.spec.run_for:f}s"
        return manifest

    def read(self, kind: str, manifest: Manifest) -> Object:
        return RESOURCES[kind].read(manifest)


def new_credentials() -> Credentials:
    made = GeneratedCredentials.generate(LOOPBACK)
    return Credentials(made.certificate, made.key)


@dataclass(frozen=True)
class RealPlan:
    needs: Needs
    real: list[str]
    emulated: list[str]
    programs: Path
    shards: int | None

    def start(self, folder: Path | None) -> RealEngine:
        emulate = self._emulate if self.emulated else None
        fleet = RealFleet(self.needs, self.real, self.programs, new_credentials(), _Codec())
        return RealEngine(fleet, emulate, folder)

    def _emulate(self) -> Emulated:
        # Ray takes a second to import, and a run with only real clusters does not need it.
        from towtank.running.real.emulated import EmulatedClusters

        fleet, classes = self.needs.fleet, self.needs.priority_classes
        clusters = tuple(replace(cluster, objects=(*cluster.objects, *classes)) for cluster in fleet.clusters)
        links = tuple(link for link in fleet.links if self.needs.admiralty or link.target in self.emulated)
        others = tuple(name for name in fleet.by_name if name not in self.emulated)
        return EmulatedClusters(replace(fleet, clusters=clusters, links=links), others, self.shards)


def plan_real(plan: Plan, names: str, programs: Path, shards: int | None = None) -> RealPlan:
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
    check_honoured(needs, chosen)
    programs = programs.expanduser().absolute()
    check_programs(needs, programs)
    return RealPlan(needs, chosen, [name for name in used if name not in real], programs, shards)


def _is_idle(needs: Needs, cluster: ClusterSpec) -> bool:
    """As the source is when every pod goes straight to a target."""
    has_work = any(group.cluster == cluster.name for group in needs.fleet.workload) or any(needs.actions(cluster.name))
    return not (needs.admiralty or cluster.is_target or has_work)
