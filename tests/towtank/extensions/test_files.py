"""Users' code that a scenario names: how it is found, and how it travels."""

import shutil
import sys
import textwrap

import pytest

import towtank
from towtank import InputError, RunError
from towtank.scenario.load import load_scenario

SCENARIO = """
apiVersion: towtank/v1
until: 30s
targets: [{name: eu, count: 2, nodes: [{name: node, allocatable: {cpu: 4, memory: 8Gi}}]}]
workload: [{name: web, count: 2}]
plugins:
  - {use: "USE", scheduler: candidate}
"""
PLUGIN = """
import towtank
IMPORT

class Closed(towtank.Plugin):
    def filter(self, state, pod, node):
        if self.handle.process.cluster == CLOSED:
            return towtank.Status.unresolvable("closed")
"""


def write(folder, use="mine.py:Closed", **files):
    """File names have "__" for "/", and lack ".py"."""
    files = files or {"mine": PLUGIN.replace("IMPORT", "from limits import CLOSED"), "limits": "CLOSED = 'eu-0'"}
    for name, text in files.items():
        path = folder / f"{name.replace('__', '/').replace('INIT', '__init__')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
    (folder / "s.yaml").write_text(SCENARIO.replace("USE", use))
    return folder / "s.yaml"


def clusters_of(run):
    return {row.cluster for row in run.pods.values()}


PACKAGE = {
    "acme__INIT": "",
    "acme__limits": "from .deep import values\nCLOSED = values.CLOSED",
    "acme__deep__values": "CLOSED = 'eu-0'",
    "acme__plugins": PLUGIN.replace("IMPORT", "import acme.limits\nfrom . import limits\nCLOSED = limits.CLOSED"),
}


@pytest.mark.parametrize(
    ("use", "files"),
    [
        ("mine.py:Closed", {}),
        ("mine:Closed", {}),
        ("acme/plugins.py:Closed", PACKAGE),
        ("acme.plugins:Closed", PACKAGE),
    ],
)
def test_a_result_folder_replays_once_the_files_are_gone(tmp_path, use, files):
    first = towtank.run(write(tmp_path / "project", use, **files), out=tmp_path / "out")
    assert clusters_of(first) == {"eu-1"}
    shutil.rmtree(tmp_path / "project")
    with pytest.warns(UserWarning, match="is not here, so the copy under `code` is used"):
        assert towtank.run(tmp_path / "out", trust_code=True).pods == first.pods


def test_a_package_on_the_path_is_copied_for_machines_that_lack_it(tmp_path, monkeypatch):
    path = shutil.move(write(tmp_path / "src", "acme.plugins:Closed", **PACKAGE), tmp_path)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path / "src")
        first = towtank.run(path, out=tmp_path / "out")
        for name in [name for name in sys.modules if name.partition(".")[0] == "acme"]:
            del sys.modules[name]
    assert clusters_of(first) == {"eu-1"}
    with pytest.raises(InputError, match=r"carries Python .*acme/plugins\.py"):
        towtank.run(tmp_path / "out")
    assert towtank.run(tmp_path / "out", trust_code=True).pods == first.pods


def test_a_replay_tries_the_file_as_it_is_now_and_says_so(tmp_path):
    towtank.run(write(tmp_path), out=tmp_path / "out")
    (tmp_path / "limits.py").write_text("CLOSED = 'eu-1'")
    with pytest.warns(UserWarning, match=r"limits\.py has changed"):
        assert clusters_of(towtank.run(tmp_path / "out")) == {"eu-0"}


def test_a_file_may_have_a_taken_name_a_byte_order_mark_and_globals_that_no_other_run_sees(tmp_path):
    text = PLUGIN.replace("IMPORT", "import queue\nRUNS = queue.Queue()\nCLOSED = 'eu-0'") + "        RUNS.put(1)\n"
    text += "        assert RUNS.qsize() <= 2\n"
    path = write(tmp_path, "queue.py:Closed", queue="")
    (tmp_path / "queue.py").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert clusters_of(towtank.run(path)) == clusters_of(towtank.run(path)) == {"eu-1"}


def test_reading_a_scenario_runs_none_of_its_code(tmp_path):
    assert list(load_scenario(write(tmp_path, mine="raise SystemExit")).code.values()) == ["raise SystemExit"]


@pytest.mark.parametrize(
    ("use", "files", "problem"),
    [
        ("mine", {}, "write it like plugins.py:MyPlugin"),
        ("yours.py:Closed", {}, "there is no file yours.py"),
        ("no_such.module:Closed", {}, "there is no module no_such.module"),
        ("mine.py:Closd", {}, 'has no Closd; did you mean "Closed"'),
        ("mine.py:Closed", {"mine": "\nclass Closed(:"}, r"mine\.py:2: not valid Python"),
        ("mine.py:Closed", {"mine": "\nimport no_such"}, r"raised ModuleNotFoundError in its import at .*mine\.py:2"),
        ("mine.py:Closed", {"mine": "import towtank\ntowtank.run('healthy')"}, "put that under `if __name__"),
    ],
)
def test_a_bad_reference_is_given_with_its_file_and_line(tmp_path, use, files, problem):
    with pytest.raises(InputError, match=rf"s\.yaml:7: plugins\[0\]\.use: .*{problem}"):
        towtank.run(write(tmp_path, use, **files))


async def counts(process):
    process.count("started")


@pytest.mark.ray
def test_code_reaches_rays_actors_without_a_disk(tmp_path, local_ray):
    scenario = towtank.build(write(tmp_path / "project", "acme/plugins.py:Closed", **PACKAGE))
    shutil.rmtree(tmp_path / "project")
    run = towtank.run(scenario, towtank.controller(counts), engine="ray", speed="max")
    assert clusters_of(run) == {"eu-1"}
    assert run.summary["counters"] == {"started": 3}


@pytest.mark.ray
def test_a_plugin_that_raises_in_an_actor_is_named(tmp_path, local_ray):
    with pytest.raises(RunError, match=r"Closed, in eu-.*raised NameError in filter .* at .*mine\.py:7"):
        towtank.run(write(tmp_path, mine=PLUGIN.replace("IMPORT", "")), engine="ray")


@pytest.mark.ray
def test_code_reaches_searchs_tasks_without_a_disk(tmp_path, local_ray):
    scenario = towtank.build(write(tmp_path / "project"))
    shutil.rmtree(tmp_path / "project")
    result = towtank.search(scenario, seeds=2, checks=["overbooked"], workers=2)
    assert (result.done, result.cases) == (2, {})
