import gc
import os
from collections import defaultdict

import pytest
from hypothesis import settings

# Tests use gRPC and start programs from one process. They only fork to exec, so gRPC's fork handlers are pure risk.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

_CONDA = "micromamba create --channel conda-forge --prefix"
# By the word that a test gives in its reason for skipping: what is missing, and how to get it.
_PROGRAMS = {
    "ADMIRALTY_BIN": (
        "Admiralty's agent and scheduler",
        "build them as docs/real.md says, put them in one folder with those of Kubernetes, and set ADMIRALTY_BIN to it",
    ),
    "KUEUE_BIN": (
        "Kueue's program",
        "put it and its config beside those of Kubernetes, as docs/real.md says, and name that folder in KUEUE_BIN",
    ),
    "NEWER_KUBECTL": (
        "a newer kubectl",
        f"{_CONDA} ~/kubectl kubernetes-client=1.34 && export NEWER_KUBECTL=~/kubectl/bin/kubectl",
    ),
    "K8S_BIN": (
        "the real Kubernetes programs",
        f"{_CONDA} ~/k8s etcd kubernetes-server=1.30 kubernetes-client=1.30 && export K8S_BIN=~/k8s/bin",
    ),
    "chromium": ("a browser", "put chromium on PATH, for example with apt-get install chromium"),
}


@pytest.fixture(scope="session")
def local_ray():
    """One local Ray for all tests. Runs in this process use it; gives its address, for `--ray-address`."""
    from towtank.actors.connect import ray_connection

    with ray_connection(None) as address:
        yield address


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For `make test`: one worker takes all the tests that use Ray, and the rest are shared out file by file."""
    items.sort(key=_uses_ray, reverse=True)
    for item in items:
        item.add_marker(pytest.mark.xdist_group("ray" if _uses_ray(item) else item.nodeid.partition("::")[0]))


def pytest_collection_finish():
    """The modules and the tests stay to the end, so the garbage collector need not search them."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _rare_collections():
    """Most of a test's objects are gone before a collection this rare. A command that a test runs may lower it."""
    gc.set_threshold(200_000, 5, 5)


def pytest_runtest_setup(item):
    """Tests on Ray follow the wall clock, so the other worker gives way to them. Theirs is the first group to run."""
    if "PYTEST_XDIST_WORKER" in os.environ and not _uses_ray(item):
        os.setpriority(os.PRIO_PROCESS, 0, 19)


def pytest_terminal_summary(terminalreporter):
    """A run without the real programs passes too, so it must say what it has not shown."""
    skipped = defaultdict(list)
    for report in terminalreporter.stats.get("skipped", ()):
        _, _, reason = report.longrepr
        if word := next((word for word in _PROGRAMS if word in reason), None):
            # xdist adds the name of the group after an @.
            skipped[_PROGRAMS[word]].append(report.nodeid.rsplit("@", 1)[0])
    if skipped:
        terminalreporter.section("skipped for want of real programs", yellow=True)
    for (missing, remedy), tests in sorted(skipped.items()):
        terminalreporter.line(f"These tests did not run, because they need {missing}:", bold=True)
        for test in sorted(tests):
            terminalreporter.line(f"  {test}")
        terminalreporter.line(f"To run them: {remedy}\n")


def _uses_ray(item):
    return item.get_closest_marker("ray") is not None or "local_ray" in item.fixturenames
