"""Finds what a scenario asks of a real cluster that its programs cannot be made to do."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from towtank.clusters.fleet import actions
from towtank.clusters.fleet.assembly import component_names
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.fleet.switches import SWITCHES
from towtank.errors import InputError
from towtank.running.real.jobs import unplayable
from towtank.running.real.system import KUBERNETES_PROGRAMS, ControllerManager, Needs, Scheduler
from towtank.scenario.tuning import SETTINGS

# These concern the stand-ins or the run. All the operator's settings are passed on as well.
_HONOURED = ("pod-start-time", "settle", "logged-scores", "skip-idle")
_POSSIBLE = (
    actions.Create,
    actions.Change,
    actions.SetServer,
    actions.SetPartition,
    actions.StartFault,
    actions.EndFault,
    actions.BreakWatches,
    actions.Restart,
)
_IMPOSSIBLE = {actions.SetExtender: "extenderRejects", actions.SetTarget: "addTarget or removeTarget"}


def check_programs(needs: Needs, real: list[str], folder: Path) -> None:
    if sys.platform != "linux":
        raise InputError("--real: real programs run in private namespaces, which only Linux has")
    if not folder.is_dir():
        raise InputError(f"--programs: {folder} is not a folder")
    sources: list[tuple[tuple[str, ...], str]] = [(KUBERNETES_PROGRAMS, "docs/real.md says where to get them")]
    systems = dict.fromkeys(system for name in real for system in needs.systems_of(needs.fleet.by_name[name]))
    for system in systems:
        sources.append((tuple(dict.fromkeys(each.program for each in system.components)), system.how_to_get))
    for programs, how_to_get in sources:
        if missing := [name for name in programs if not shutil.which(folder / name)]:
            raise InputError(f"--programs: {folder} has no executable {', '.join(missing)}; {how_to_get}")
    for system in systems:
        system.check_files(folder)
    try:
        answer = subprocess.run([folder / "kube-scheduler", "--version"], capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"--programs: {folder / 'kube-scheduler'} cannot be run: {error}") from None
    # A build of one's own calls itself v0.0.0.
    if (version := re.search(r"v1\.(\d+)\S*", answer.stdout)) and version[1] != "30":
        raise InputError(f"--programs: kube-scheduler is {version[0]}, and towtank can read the log of 1.30 only")


def check_honoured(needs: Needs, real: list[str], system: str) -> None:
    """`system` is the one that places the scenario's work."""
    for name in real:
        cluster = needs.fleet.by_name[name]
        for check in (_systems, _work, _switches, _settings, _events):
            for problem in check(needs, cluster):
                raise InputError(f"--real: {name} cannot be real, because {problem}")
    with_work = {group.cluster for group in needs.fleet.workload}
    for link in needs.fleet.links if system not in needs.known else ():
        if link.target in real and link.source in with_work:
            raise InputError(f"--real: {link.target} cannot be real, because {system} cannot reach a real cluster")
    for link in needs.links:
        if link.target in real and link.source not in real:
            raise InputError(f"--real: only a real source can reach the real {link.target}; add {link.source}")
        if link.source in real and link.target not in real:
            for why in (each.needs_real_targets for each in needs.systems_of(needs.fleet.by_name[link.source])):
                if why:
                    problem = f"the real {link.source} cannot use the emulated {link.target}, because {why}"
                    raise InputError(f"--real: {problem}; use --real all")


def _systems(needs: Needs, cluster: ClusterSpec) -> Iterator[str]:
    fleet = needs.fleet
    for name in cluster.systems:
        if name not in needs.known:
            yield f"it has {name}, and towtank starts the programs of {', '.join(needs.known)} only"
    if len(used := [name for name in needs.systems if cluster.has(name)]) > 1:
        yield f"it has {' and '.join(used)}, and towtank starts only one system's programs in a cluster"
    for system in needs.systems_of(cluster):
        yield from system.refusals(cluster, needs.objects(cluster))
    if cluster.ledger:
        yield "it has the ledger plugin, which exists only in the model"
    for extension in fleet.extensions:
        if extension.component in component_names(fleet, cluster) and cluster.name in (
            extension.clusters or (cluster.name,)
        ):
            yield f"{extension.reference} is Python, and would have to run in its {extension.component}"
    kinds = {*needs.kinds(cluster), *(kind for system in needs.systems_of(cluster) for kind in system.file_kinds)}
    for thing in needs.objects(cluster):
        if (kind := type(thing).__name__) not in kinds:
            yield f"it has the {kind} {thing.name}, which only the model can play"


def _work(needs: Needs, cluster: ClusterSpec) -> Iterator[str]:
    for group in needs.fleet.workload:
        for arrival in group.arrivals if group.cluster == cluster.name else ():
            yield from (f"{arrival.name} {problem}" for problem in unplayable(arrival))


def _switches(needs: Needs, cluster: ClusterSpec) -> Iterator[str]:
    systems = needs.known.values()
    honoured = {name for system in systems for name in system.honoured}
    in_targets = {each for system in systems for each in system.target_classes}
    for name in sorted(needs.fleet.switches - honoured):
        if cluster.is_target or not SWITCHES[name].picks.keys() <= in_targets:
            yield f"the switch {name} changes only the model; turn it off, and give --programs a build with that change"


def _settings(needs: Needs, cluster: ClusterSpec) -> Iterator[str]:
    settings, systems = cluster.settings or needs.fleet.settings, needs.known.values()
    honoured = {*_HONOURED, *(key for system in systems for key in system.honoured)}
    for key, field in SETTINGS.items():
        reach = field.metadata["reach"]
        if reach == "operator" or key in honoured or getattr(settings, field.name) == field.default:
            continue
        if reach == "model":
            yield f"the setting {key} describes an emulated cluster; remove it, or give it to those clusters alone"
        elif cluster.is_target or not any(key in system.target_settings for system in systems):
            yield f"{key} is fixed in the programs' code; remove it, and give --programs a build with that value"
    if settings.initial_backoff % 1 or settings.max_backoff % 1:
        yield "a real scheduler takes initial-backoff and max-backoff in whole seconds only"
    if settings.max_backoff < settings.initial_backoff:
        yield "a real scheduler takes no max-backoff that is below initial-backoff"


def _events(needs: Needs, cluster: ClusterSpec) -> Iterator[str]:
    restartable = {Scheduler.name, ControllerManager.name}
    restartable.update(each.name for system in needs.known.values() for each in system.components)
    for due, action in needs.actions(cluster.name):
        event = f"the event at {due:g} s"
        if not isinstance(action, _POSSIBLE):
            yield f"{event} is {_IMPOSSIBLE.get(type(action), type(action).__name__)}, which only the model can play"
        elif isinstance(action, actions.Restart) and action.component not in restartable:
            yield f"{event} restarts its {action.component}, for which no real program runs"
        elif isinstance(action, actions.Change) and action.kind not in needs.kinds(cluster):
            yield f"{event} changes a {action.kind}, which exists only in the model"
