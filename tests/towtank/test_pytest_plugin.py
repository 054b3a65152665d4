"""The plugin as users meet it: in a pytest of its own, in a folder of their own."""

import os
import re
import shlex
import subprocess
import sys

import pytest

import towtank

TESTS = """
import sys
import pytest

def test_one_that_does_not_use_it():
    assert [name for name in sys.modules if name.startswith(("towtank.", "clusters"))] == ["towtank.pytest_plugin"]

@pytest.mark.towtank(seeds=3)
def test_seeds(tank):
    run = tank.run("healthy")
    assert run.pod("job-1").attempts == (1 if run.scenario.seed != 2 else 9)

def test_search(tank):
    assert not tank.search("healthy", seeds=20, checks=["unresponsive-target"]).cases

@pytest.mark.towtank(engines=["virtual", "ray"])
def test_engines(tank):
    assert tank.run("healthy").summary["engine"] == tank.engine
"""


@pytest.fixture(scope="module")
def in_pytest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "test_theirs.py").write_text(TESTS)

    def run(*arguments):
        command = [sys.executable, "-m", "pytest", "-p", "towtank.pytest_plugin", "--strict-markers", "-v"]
        # Other plugins would only take time.
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command += [f"--basetemp={tmp_path_factory.mktemp('base')}", *arguments]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300).stdout

    return run


@pytest.fixture(scope="module")
def output(in_pytest):
    return in_pytest("-k", "not ray")


def replays(output):
    return [shlex.split(command)[2] for command in re.findall("^Replay: (.*)", output, re.MULTILINE)]


def test_it_imports_nothing_for_tests_that_do_not_use_it(output):
    assert "test_one_that_does_not_use_it PASSED" in output


def test_each_seed_and_each_engine_is_a_test_of_its_own(output):
    assert re.findall(r"test_seeds\[seed(\d)\] ([A-Z]+)", output) == [("1", "PASSED"), ("2", "FAILED"), ("3", "PASSED")]
    assert "test_engines[virtual] PASSED" in output
    assert "1 deselected" in output


def test_a_failure_gives_the_seed_the_pods_story_and_a_replay(output):
    replayed = towtank.run(replays(output)[0])
    assert "healthy, seed 2, on virtual" in output
    assert replayed.scenario.seed == 2
    assert replayed.story("job-1").strip() in output


def test_a_failed_search_gives_the_shrunk_case(output):
    replayed = towtank.run(replays(output)[1])
    assert replayed.story(replayed.found("unresponsive-target")[0].pod).strip() in output


def test_flags_override_the_marks(in_pytest):
    output = in_pytest("--collect-only", "-qq", "--towtank-seeds", "5", "--towtank-engine", "virtual")
    assert "test_seeds[seed5]" in output
    assert "test_engines\n" in output


@pytest.mark.ray
@pytest.mark.towtank(engines=["ray"], speed=2)
def test_the_fixture_runs_on_ray(local_ray, tank):
    run = tank.run(towtank.target("eu"), towtank.pod("web"), settings={"settle": "1s"})
    assert run.summary["live"]["actors"] >= 4
    assert run.pod("web").cluster == "eu"
    assert "--engine ray --speed 2" in tank.account()
