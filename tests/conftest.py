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
