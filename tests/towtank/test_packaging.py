"""An installed towtank is whole, and takes no import name but its own."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
USERS_FILES = {
    "clusters.py": "FORBIDDEN = 'pool-0'\n",
    "actors/__init__.py": "",
    "actors/engine.py": "REASON = 'my own actors'\n",
    "mine.py": """
import clusters, towtank
from actors.engine import REASON

class Picky(towtank.Plugin):
    def filter(self, state, pod, node):
        return towtank.Status.unschedulable(f"{REASON} avoid {clusters.FORBIDDEN}")
""",
    "mine.yaml": """
apiVersion: towtank/v1
until: 5s
targets: [{name: a, nodes: [{name: n, allocatable: {cpu: 4}}]}]
workload: [{name: web}]
plugins: [{use: "mine.py:Picky", scheduler: proxy}]
""",
    "test_mine.py": """
import os, actors.engine, clusters, towtank
from mine import Picky

def test_it(tank):
    assert towtank.__file__.startswith(os.environ["PYTHONPATH"])
    run = tank.run("idle", towtank.pod("web"), towtank.plugin(Picky, "proxy"), until="5s")
    assert f"{actors.engine.REASON} avoid {clusters.FORBIDDEN}" in run.pod("web").message
""",
}


def build(kind, source, into):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", into], cwd=source, check=True)
    [built] = into.iterdir()
    return built


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {entry.filename: entry.CRC for entry in archive.infolist()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build("wheel", CHECKOUT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def without_links(tmp_path_factory):
    """The source as a fresh clone or a zip of the repository has it."""
    copy = tmp_path_factory.mktemp("source")
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, copy)
    for name in ("towtank", "actors", "clusters"):
        shutil.copytree(CHECKOUT / name, copy / name, symlinks=True)
    for name in ("actors", "clusters"):
        (copy / "towtank" / name).unlink(missing_ok=True)
    return copy


@pytest.fixture
def python(wheel, tmp_path):
    """Runs `python -m` with the wheel installed, in a folder of the user's files."""
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    for name, text in USERS_FILES.items():
        (path := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    # Without bytecode, each of Ray's actors would compile the wheel again.
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PYTHONDONTWRITEBYTECODE": ""}
    return lambda *words: subprocess.run(
        [sys.executable, "-m", *words], cwd=tmp_path / "project", env=environment, check=True, timeout=180
    )


def test_the_wheel_has_one_top_level_name_and_all_of_its_files(wheel):
    names = contents(wheel)
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"towtank"}
    for folder, prefix in (("towtank", ""), ("clusters", "towtank/"), ("actors", "towtank/")):
        for path in (CHECKOUT / folder).rglob("*.*"):
            assert "__pycache__" in path.parts or f"{prefix}{path.relative_to(CHECKOUT)}" in names


@pytest.mark.filterwarnings("ignore:Python 3.14 will:DeprecationWarning")  # The archive is our own.
def test_a_wheel_built_from_the_sdist_is_the_same(wheel, tmp_path):
    with tarfile.open(build("sdist", CHECKOUT, tmp_path / "sdist")) as archive:
        archive.extractall(tmp_path / "source")
    [source] = (tmp_path / "source").iterdir()
    assert contents(build("wheel", source, tmp_path / "wheel")) == contents(wheel)


def test_a_wheel_built_without_links_is_the_same(wheel, without_links, tmp_path):
    assert contents(build("wheel", without_links, tmp_path)) == contents(wheel)


def test_a_checkout_without_links_runs_and_tells_its_own_code_from_the_users(without_links):
    (without_links / "mine.py").write_text("async def crash(process):\n    process.client(5, 10).get(None, 'a', 'b')\n")
    scenario = USERS_FILES["mine.yaml"].partition("plugins:")[0] + 'controllers: [{use: "mine.py:crash"}]'
    (without_links / "mine.yaml").write_text(scenario)
    words = [sys.executable, "-m", "towtank", "run", "mine.yaml"]
    assert "mine.py:2" in subprocess.run(words, cwd=without_links, capture_output=True, text=True).stderr


def test_the_fixture_works_beside_the_users_own_clusters_and_actors(python):
    python("pytest", "-q", "test_mine.py")


@pytest.mark.ray
def test_a_plugin_on_ray_imports_the_users_own_clusters_and_actors(python, tmp_path):
    # It starts its own Ray, whose workers then run the wheel's code in the user's folder.
    python("towtank", "run", "mine.yaml", "--engine=ray", "--speed=max", "--out=out")
    assert "my own actors avoid pool-0" in (tmp_path / "project" / "out" / "pods.csv").read_text()
