import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def local_ray():
    """One local Ray for all tests. Runs in this process use it; gives its address, for `--ray-address`."""
    from actors.connect import ray_connection

    with ray_connection(None) as address:
        yield address
