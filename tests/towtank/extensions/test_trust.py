"""Python that a scenario carries runs only when its reader says so."""

import importlib
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

import towtank
from towtank import InputError
from towtank.advising.change import applied
from towtank.cli import towtank as cli
from towtank.scenario.changes import with_changes
from towtank.scenario.model import Scenario

MARK = "open('ran', 'w').close()\n"
PLUGIN = "import towtank\nclass Mine(towtank.Plugin):\n    def filter(self, state, pod, node):\n        pass\n"
CHECK = "import towtank\nclass Mine(towtank.Check):\n    name = 'mine'\n"
FLEET = {
    "apiVersion": "towtank/v1",
    "targets": [{"name": "eu", "nodes": [{"name": "n", "allocatable": {"cpu": 4}}]}],
    "workload": [{"name": "web"}],
}
REFUSAL = r"carries Python .*mine\.py.*--trust-code"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def carrying(code, *uses, **more):
    plugins = [{"use": use, "scheduler": "candidate"} for use in uses]
    data = FLEET | {"plugins": plugins, "code": code} | more
    Path("case.yaml").write_text(yaml.safe_dump(data))
    return data


def ran():
    return Path("ran").exists()


def command(line):
    return CliRunner().invoke(cli, line.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    "line",
    [
        "run case.yaml",
        "export case.yaml",
        "search case.yaml --seeds 1 --workers 1 --no-shrink",
        "advise case.yaml --seeds 2 --workers 1",
        "systems case.yaml --seeds 2 --workers 1",
        "sweep case.yaml --vary jitter=0 --seeds 1 --workers 1",
        "compare healthy case.yaml --seeds 2 --workers 1",
        "serve case.yaml --listen 0 --metrics 0",
    ],
)
def test_each_command_refuses_carried_code_until_it_is_trusted(line):
    carrying({"mine.py": MARK + PLUGIN}, "mine.py:Mine")
    with pytest.raises(InputError, match=REFUSAL):
        command(line)
    assert not ran()
    assert not Path("runs").exists()
    # These two would start Ray.
    if not line.startswith(("serve", "search")):
        assert command(f"{line} --trust-code").exit_code == 0
        assert ran()


def test_every_form_of_part_is_refused_in_python(tank):
    data = carrying({"mine.py": MARK + PLUGIN}, "mine.py:Mine")
    text = Path("case.yaml").read_text()
    own = towtank.build(FLEET)
    for parts in (
        ["case.yaml"],
        [text],
        [data],
        [text, {"seed": 2}],
        [own, {key: data[key] for key in ("code", "plugins")}],
    ):
        for call in (towtank.build, towtank.run, towtank.search, tank.run, tank.search):
            with pytest.raises(InputError, match=REFUSAL):
                call(*parts)
    with pytest.raises(InputError, match=REFUSAL):
        towtank.run(Scenario.model_validate(data))
    with pytest.raises(InputError, match="should be True or False"):
        towtank.run(data, trust_code="no")
    assert not ran()


@pytest.mark.filterwarnings("ignore:.*is not here")
def test_trust_lasts_through_changes_but_is_not_written_down(tank):
    data = carrying({"mine.py": MARK + CHECK}, checks=[{"use": "mine.py:Mine"}])
    trusted = towtank.build(data, trust_code=True)
    for each in (applied(trusted, []), with_changes(trusted, {"workload.web.count": "2"}, "--set")):
        assert towtank.run(each, {"seed": 3}, out="out").found("mine") == []
    assert tank.search(data, seeds=1, trust_code=True).done == 1
    tank.run(data, trust_code=True)
    assert "scenario.yaml --trust-code" in tank.account()
    Path("ran").unlink()
    with pytest.raises(InputError, match=REFUSAL):
        towtank.run("out")
    with pytest.raises(InputError, match=REFUSAL):
        towtank.run(trusted, {"code": {"mine.py": MARK}})
    for line in ("explain out", "compare out out", "explain out --trust-code", "compare out out --trust-code"):
        assert command(line).exit_code == 0
    assert not ran()


@pytest.mark.filterwarnings("ignore:.*has changed")
@pytest.mark.parametrize("shadow", ["mine.py", "mine/__init__.py", "__init__.py", "yaml.py", "<sys.path>/yaml.py"])
def test_a_present_file_runs_and_no_copy_takes_its_place_or_that_of_an_import(shadow, monkeypatch, tmp_path):
    Path("mine.py").write_text("import yaml\n" + PLUGIN)
    (installed := tmp_path / "site-packages").mkdir()
    (installed / "installed_plugin.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(installed)
    importlib.invalidate_caches()
    data = carrying({shadow: MARK + PLUGIN}, "mine.py:Mine", "installed_plugin:Mine")
    for part in ("case.yaml", data):
        assert towtank.run(part).scenario.code == {"mine.py": Path("mine.py").read_text()}
    assert not ran()


@pytest.mark.parametrize("key", ["helper.py", "helper/__init__.py", "<sys.path>/helper.py"])
def test_a_copy_that_a_present_file_would_import_needs_trust(key):
    Path("mine.py").write_text("import helper\n" + PLUGIN)
    carrying({key: MARK}, "mine.py:Mine")
    with pytest.raises(InputError, match=f"carries Python .*{key}"):
        towtank.run("case.yaml")
    assert not ran()
    towtank.run("case.yaml", trust_code=True)
    assert ran()


def test_a_copy_that_nothing_names_cannot_be_named_later():
    carrying({"mine.py": MARK + PLUGIN})
    with pytest.raises(InputError, match=r"there is no file mine\.py"):
        towtank.run("case.yaml", towtank.plugin("mine.py:Mine", "candidate"))
    assert not ran()


@pytest.mark.parametrize("use", ["timeit:Timer", "towtank.api:Path"])
def test_pythons_own_classes_are_no_controllers(use):
    with pytest.raises(InputError, match="is a part of Python itself"):
        towtank.run(FLEET, {"controllers": [{"use": use}]})
