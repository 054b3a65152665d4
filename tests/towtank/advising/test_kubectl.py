"""Each kind of edit is made by its printed command, with real kubectl, on a real API server.

A fleet is installed, dumped and imported, and advice is drawn up from that import. A second dump must differ only where
the edit says, and its import must wait as long as advice measured.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from bench.controlplane import ControlPlane
from tests.support import run, scenario
from tests.towtank.advising.installed import Server, definitions, objects_of
from tests.towtank.kubeapi.clients import program
from towtank.advising.advice import draw_up
from towtank.advising.change import Change, Evidence, applied
from towtank.advising.edits import Configure, Step
from towtank.advising.instructions import instructions_for, write_files
from towtank.advising.patches import differences
from towtank.importing.assembly import Import
from towtank.importing.system import Request
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario

CASES = Path(__file__).parents[2] / "cases"
CHANGES = [
    ("causes/missing-namespace", "create-namespace-shop"),
    ("causes/no-target", "add-targets-foo"),
    ("edits/missing", "create-serviceaccount-default/reporter"),
    ("edits/missing", "create-priorityclass-high"),
    ("edits/missing", "fewer-targets-default"),
    ("edits/silent", "remove-unresponsive"),
    ("edits/silent", "parallelism"),
    ("edits/missing", "proxy-filter-last"),
    ("edits/starving", "max-backoff"),
    ("edits/starving", "proxy-unschedulable-timeout"),
    ("edits/scattered", "pack"),
    ("edits/limits", "quota-small/team"),
    ("edits/limits", "max-eu-general-1"),
    ("edits/limits", "keep-general"),
    ("edits/static", "more-eu-fixed-1"),
    ("edits/closed", "open-a"),
    ("edits/manager", "dispatcher"),
    ("edits/manager", "workload-workers"),
    ("edits/manager", "more-w-n-1"),
    # The one change that is left out is to users' own jobs, and has no command.
    *((f"remedies/{path.stem}", path.stem) for path in sorted(CASES.glob("remedies/*")) if "topology" not in path.stem),
]


@pytest.fixture(scope="module")
def server():
    with ControlPlane(Path(program("kube-apiserver")).parent) as plane:
        yield Server(plane, list(definitions()))


@pytest.fixture(scope="module")
def shell(server, tmp_path_factory):
    home = tmp_path_factory.mktemp("kubectl")
    path = os.pathsep.join([str(Path(program("kubectl")).parent), os.environ["PATH"]])

    def call(command, contexts):
        (home / "config").write_text(server.kubeconfig(contexts))
        environment = {"PATH": path, "HOME": str(home), "KUBECONFIG": str(home / "config")}
        return subprocess.run(["sh", "-c", command], env=environment, capture_output=True, text=True, timeout=60)

    return call


def imported(case, dumps, folder):
    """The clusters are the dumps', and the work is the case's."""
    files, schedulers = {}, []
    for cluster, dump in dumps.items():
        (folder / f"{cluster}.json").write_text(json.dumps({"kind": "List", "items": list(dump.values())}))
        files[cluster] = [str(folder / f"{cluster}.json")]
        if config := dump.get(("ConfigMap", "ops", "fleet")):
            (folder / f"{cluster}-scheduler.json").write_text(json.dumps(config))
            schedulers.append(str(folder / f"{cluster}-scheduler.json"))
    source = next(iter(files))
    own, work = files.pop(source), case.to_data()
    # An import gives a Target to each cluster that it is told of, so one whose Targets are gone is left out.
    specs = [each["spec"] for key, each in dumps[source].items() if key[0].endswith("Target")]
    if specs:
        files = {name: each for name, each in files.items() if {"kubeconfigSecret": {"name": name}} in specs}
    work["events"] = [each for each in work.get("events", ()) if each["cluster"] in files]
    request = Request("case", files, source, own, scheduler=schedulers)
    kept = {key: work[key] for key in ("system", "until", "workload", "events") if key in work}
    data = Import(request).data
    # No dump shows the groups of Cluster Autoscaler.
    autoscaled = {
        each["name"]: [group for group in each.get("nodes", ()) if "autoscale" in group] for each in work["targets"]
    }
    for entry in data["targets"]:
        entry.setdefault("nodes", []).extend(autoscaled[entry["name"]])
    return Scenario.parse(data | kept)


def changed_places(before, after):
    """As `Edit.places` gives them. A file in a ConfigMap counts as an object, and a restart as a place of its own."""
    for key in {**before, **after}:
        kind, namespace, name = key
        place = (name if kind == "Namespace" else namespace, kind, name)
        for path, old, new in differences(before.get(key), after.get(key)):
            if kind == "ConfigMap" and path[0] == "data":
                inside = differences(yaml.safe_load(old), yaml.safe_load(new))
                yield from (("", "file", path[1], *map(str, each.path)) for each in inside)
            elif path == ("spec", "template", "metadata", "annotations"):
                yield "restart", *new
            elif path[:2] not in [("metadata", each) for each in ("resourceVersion", "generation", "managedFields")]:
                is_appended = path and isinstance(path[-1], int) and old is None
                yield *place, *map(str, (*path[:-1], "-") if is_appended else path)


def mean_wait(source):
    return run(source).summary["wait"]["mean"]


@pytest.mark.parametrize(("case", "name"), CHANGES, ids=[f"{case}:{name}" for case, name in CHANGES])
def test_the_printed_commands_change_only_what_they_say_and_give_the_promised_gain(server, shell, tmp_path, case, name):
    written = plan(scenario(CASES / f"{case}.yaml"))
    dumps = {}
    for cluster in written.layout.clusters:
        server.hold(objects_of(written, cluster))
        dumps[cluster] = server.dump()
    today = plan(imported(written.scenario, dumps, tmp_path))
    first = run(today.scenario)
    change = {each.name.replace("/", "-"): each for each in draw_up(Evidence(today, [first]))}[name.replace("/", "-")]
    instructions = instructions_for(change, tmp_path / "the, advice", 1)
    write_files(instructions)

    held = cluster
    for cluster in reversed(dumps):
        if not (edits := [each for each in change.edits if cluster in each.clusters and not isinstance(each, Step)]):
            continue
        if cluster != held:
            server.hold(objects_of(written, held := cluster))
            dumps[cluster] = server.dump()
        for instruction in (each for each in instructions if cluster in each.clusters and each.command):
            done = shell(instruction.command, dumps)
            assert (done.returncode, done.stderr) == (0, "")
        before, dumps[cluster] = dumps[cluster], server.dump()
        stated = {place for edit in edits for place in edit.places()}
        if any(isinstance(edit, Configure) for edit in edits):
            stated.add(("restart", "kubectl.kubernetes.io/restartedAt"))
        # A patch may give a field a mapping that was not there, or whose other fields have defaults.
        found = {
            next((each for each in stated if each[: len(place)] == place[: len(each)]), place)
            for place in changed_places(before, dumps[cluster])
        }
        assert found <= stated and found

    steps = Change("", "", [each for each in change.edits if isinstance(each, Step)])
    now, promised = first.summary["wait"]["mean"], mean_wait(applied(today.scenario, [change]))
    real = mean_wait(applied(imported(written.scenario, dumps, tmp_path), [steps]))
    assert abs(real - promised) < abs(now - promised) / 10


def test_kubectl_refuses_a_patch_whose_list_has_changed_since_the_dump(server, shell, tmp_path):
    written = plan(scenario(CASES / "edits" / "manager.yaml"))
    change = next(each for each in draw_up(Evidence(written, [run(written.scenario)])) if each.name == "more-w-n-1")
    instruction = next(each for each in instructions_for(change, tmp_path, 1) if each.command)
    write_files([instruction])
    server.hold(json.loads(json.dumps(objects_of(written, "w")).replace('"cpu"', '"memory"')))
    before = server.dump()
    assert shell(instruction.command, ["hub", "w"]).returncode == 1
    assert server.dump() == before
