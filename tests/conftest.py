import os

import pytest
from hypothesis import settings

# Tests use gRPC and start programs from one process. They only fork to exec, so gRPC's fork handlers are pure risk.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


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


def pytest_runtest_setup(item):
    """Tests on Ray follow the wall clock, so the other worker gives way to them. Theirs is the first group to run."""
    if "PYTEST_XDIST_WORKER" in os.environ and not _uses_ray(item):
        os.setpriority(os.PRIO_PROCESS, 0, 19)


def _uses_ray(item):
    return item.get_closest_marker("ray") is not None or "local_ray" in item.fixturenames
