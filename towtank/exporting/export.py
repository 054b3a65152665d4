"""Runs a small scenario, and turns it into the files of a case."""

from towtank.analysis.registry import CHECKS
from towtank.clusters.kube.objects import Node
from towtank.errors import InputError
from towtank.exporting.manifests import as_text, first_objects, manifest_of, target_manifest
from towtank.exporting.page import page, script
from towtank.exporting.steps import Step, Steps, described
from towtank.files.output import FolderKind
from towtank.running.run import Run
from towtank.running.session import Session, complete
from towtank.scenario.fleet import Plan, plan
from towtank.scenario.model import Scenario

INDEX, PAGE = "export.json", "README.md"
EXPORT = FolderKind(
    "an exported case",
    index=INDEX,
    files=(PAGE, "steps.sh", "scenario.yaml", "clusters/*.yaml", "steps/*.yaml"),
    index_keys=("format", "exported"),
)
_MOST_CLUSTERS, _MOST_PODS, _MOST_NODES = 21, 200, 1000


def export(scenario: Scenario) -> tuple[Run, dict[str, str]]:
    """The run, and the text of each file by its path. Raises InputError and RunError."""
    planned = plan(scenario)
    _check_small(planned)
    if scenario.system != "admiralty" or any(pods.has_job_keys for pods in scenario.workload):
        raise InputError(
            "export writes Admiralty's objects and plain pods, and cannot show another system, `gang` or `queue`; "
            "attach the scenario file itself"
        )
    run = complete(Session(planned, keep_records=True))
    steps, files, set_up = Steps(run), {"scenario.yaml": scenario.to_yaml()}, []
    templates = [arrival.template for group in planned.fleet.workload for arrival in group.arrivals]
    for cluster in planned.fleet.clusters:
        path, manifests = f"clusters/{cluster.name}.yaml", []
        for thing in first_objects(cluster, templates):
            if (manifest := manifest_of(thing)) is None:
                set_up.append(Step(0.0, cluster.name, f"There is {described(thing)}", by_hand=True))
            else:
                manifests.append(manifest)
        files[path] = as_text(
            [*manifests, *(target_manifest(each) for each in planned.fleet.links if each.source == cluster.name)]
        )
        set_up.append(Step(0.0, cluster.name, f"kubectl --context {cluster.name} apply -f {path}"))
    texts = {PAGE: page(planned, run, _cured(run), set_up, steps.all), "steps.sh": script(steps.all)}
    return run, files | steps.files | texts


def _check_small(planned: Plan) -> None:
    clusters = planned.fleet.clusters
    nodes = sum(isinstance(thing, Node) for cluster in clusters for thing in cluster.objects)
    sizes = {
        "clusters": (len(clusters), _MOST_CLUSTERS),
        "pods": (len(planned.layout.pods), _MOST_PODS),
        "nodes": (nodes, _MOST_NODES),
    }
    for noun, (count, most) in sizes.items():
        if count > most:
            raise InputError(
                f"a case to play by hand may have {most:,} {noun}, and this has {count:,}; "
                "`towtank search` shrinks a failure to a small scenario, which you can then export"
            )


def _cured(run: Run) -> Run | None:
    """A run with the scenario's remedy or the findings' cures, provided that it ends one of those findings."""
    scenario, checks = run.scenario, {finding.check for finding in run.findings}
    cures = [cure for name, check in CHECKS.items() if name in checks for cure in check.cures]
    if not checks or not (scenario.remedy or cures):
        return None
    try:
        changed = scenario.changed(fixed=True) if scenario.remedy else scenario.changed(with_=cures)
    except InputError:
        # A cure is the rival of a switch that is on.
        return None
    cured = complete(Session(plan(changed)))
    return None if checks <= {finding.check for finding in cured.findings} else cured
