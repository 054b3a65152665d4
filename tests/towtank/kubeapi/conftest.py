from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from bench.served import served
from tests.towtank.kubeapi.clients import Api


@pytest.fixture(scope="package")
def serve(local_ray):
    @contextmanager
    def start(folder, *more, queues=True):
        kubeconfig, out = folder / "kubeconfig", folder / "out"
        flags = ["--speed=4", f"--ray-address={local_ray}", f"--kubeconfig={kubeconfig}", f"--out={out}"]
        path = Path(__file__).with_name("fleet.yaml")
        if not queues:
            lines = [line for line in path.read_text().splitlines() if "queues:" not in line]
            (path := folder / "fleet.yaml").write_text("\n".join(lines))
        with served(str(path), *flags, *more) as service:
            config = yaml.safe_load(kubeconfig.read_text())
            yield SimpleNamespace(
                service=service, kubeconfig=kubeconfig, out=out, api=lambda name: Api.of(config, name)
            )

    return start


@pytest.fixture(scope="package")
def fleet(serve, tmp_path_factory):
    """It must still be well when all the tests have had their way with it."""
    with serve(tmp_path_factory.mktemp("fleet")) as running:
        yield running
        running.service.stop()
