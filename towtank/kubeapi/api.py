"""Serves the Kubernetes API of a fleet on the ray engine, and gives access to it.

api = KubeApi()
engine = RayEngine(fleet, speed, guest=api.guest)
api.access(engine, "pool-0").kubeconfig()
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field

from towtank.actors.engine import RayEngine
from towtank.kubeapi.credentials import Credentials
from towtank.kubeapi.guest import ApiGuest
from towtank.kubeapi.transcript import Transcript
from towtank.manifests.fields import Json


@dataclass(frozen=True)
class Access:
    cluster: str
    server: str
    # The certificate to trust, in PEM.
    ca: str
    token: str = field(repr=False)

    def kubeconfig(self) -> Json:
        return kubeconfig([self])


def kubeconfig(accesses: Sequence[Access]) -> Json:
    """With a context for each cluster, named after it. The first is the current one."""
    config: Json = {"apiVersion": "v1", "kind": "Config", "current-context": accesses[0].cluster}
    for each in accesses:
        authority = base64.b64encode(each.ca.encode()).decode()
        for key, entry in (
            ("cluster", {"server": each.server, "certificate-authority-data": authority}),
            ("user", {"token": each.token}),
            ("context", {"cluster": each.cluster, "user": each.cluster}),
        ):
            config.setdefault(f"{key}s", []).append({"name": each.cluster, key: entry})
    return config


class KubeApi:
    def __init__(self, host: str = "127.0.0.1", *, keeps_writes: bool = False) -> None:
        """`host` is the IP address to listen on. Each cluster takes a free port."""
        self._host, self._credentials = f"[{host}]" if ":" in host else host, Credentials.generate(host)
        self.guest = ApiGuest(host, self._credentials, Transcript(keeps=keeps_writes))
        self._ports: dict[str, int] = {}

    def access(self, engine: RayEngine, cluster: str, source: str = "") -> Access:
        """With `source`, calls come from Admiralty in that cluster: over its link, and not through a partition."""
        if not self._ports:
            self._ports = {name: port for ports in engine.ask_guests("ports") for name, port in ports.items()}
        server = f"https://{self._host}:{self._ports[cluster]}"
        return Access(cluster, server, self._credentials.certificate, self._credentials.token(source))
