"""A real etcd and kube-apiserver in a sandbox of their own, and how to start their clients there."""

import base64
import json
import secrets
import ssl
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from towtank.actors.real.sandbox import LOOPBACK, Output, Sandbox
from towtank.clusters.sim.errors import EngineError

API_PORT = 6443
# The user with which towtank sets a cluster up and watches it. Its calls are no part of a run.
OBSERVER = "towtank"

_WRITES = ["create", "update", "patch", "delete", "deletecollection"]
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "omitManagedFields": True,
    "rules": [
        {"level": "None", "users": [OBSERVER, "system:apiserver"]},
        {"level": "RequestResponse", "verbs": _WRITES},
        {"level": "Metadata"},
    ],
}


class Credentials:
    """One certificate for every server of a run, which signs itself, and the tokens of its two users."""

    def __init__(self, certificate: str, key: str) -> None:
        """Both are in PEM."""
        self.certificate, self.key = certificate, key
        self.token, self.observer_token = secrets.token_hex(16), secrets.token_hex(16)

    @cached_property
    def client_tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.certificate)
        return context

    @cached_property
    def server_tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # Python loads keys only by path, and this one leads to a file that cannot be left behind.
        with tempfile.TemporaryFile("w") as file:
            print(self.certificate, self.key, sep="", file=file, flush=True)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        return context


def kubeconfig(port: int, certificate: str, token: str) -> str:
    cluster = {"server": f"https://{LOOPBACK}:{port}", "certificate-authority-data": encoded(certificate)}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "only",
            "clusters": [{"name": "only", "cluster": cluster}],
            "users": [{"name": "only", "user": {"token": token}}],
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        }
    )


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class ControlPlane:
    def __init__(self, programs: Path, credentials: Credentials) -> None:
        self.programs, self.credentials = programs.absolute(), credentials
        self.sandbox = Sandbox()
        self.audit = Output()

    def start(self, *, audited: bool) -> None:
        """Returns at once. The server is ready when its /readyz says so."""
        write, credentials = self.sandbox.write, self.credentials
        # etcd's defaults are loopback ports, and a folder in the working directory, which here is in memory.
        etcd, peers = f"http://{LOOPBACK}:2379", f"http://{LOOPBACK}:2380"
        self.spawn(
            "etcd",
            "etcd",
            [
                f"--listen-client-urls={etcd}",
                f"--advertise-client-urls={etcd}",
                f"--listen-peer-urls={peers}",
                f"--initial-advertise-peer-urls={peers}",
                f"--initial-cluster=default={peers}",
            ],
        )
        key, certificate = write("tls.key", credentials.key), write("tls.crt", credentials.certificate)
        users = ((credentials.token, "admin"), (credentials.observer_token, OBSERVER))
        tokens = "".join(f"{token},{user},{user},system:masters\n" for token, user in users)
        audit = [f"--audit-policy-file={write('audit.json', json.dumps(_AUDIT_POLICY))}", "--audit-log-path=-"]
        arguments = [
            f"--etcd-servers={etcd}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={API_PORT}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={write('tokens', tokens)}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={certificate}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://localhost",
            "--service-cluster-ip-range=10.0.0.0/24",
            # No controller runs that would take off the taint of a new node, or the finalizer of a deleted claim.
            "--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection",
            *(audit if audited else []),
        ]
        self.sandbox.spawn("kube-apiserver", self.programs / "kube-apiserver", arguments, stdout=self.audit)

    def spawn(self, name: str, program: str, arguments: Sequence[str], variables: Mapping[str, str] = {}) -> None:
        self.sandbox.spawn(name, self.programs / program, arguments, variables)

    def write_kubeconfig(self, port: int = API_PORT) -> str:
        return self.sandbox.write("kubeconfig", kubeconfig(port, self.credentials.certificate, self.credentials.token))

    def write_scheduler_config(self, name: str, config: Mapping[str, Any]) -> list[str]:
        """Returns the flags with which a scheduler reads it, and serves nothing."""
        whole = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            **config,
        }
        return [f"--config={self.sandbox.write(f'{name}.json', json.dumps(whole))}", "--secure-port=0"]

    def check_alive(self) -> None:
        for name, status in self.sandbox.ended().items():
            raise ProgramEnded(name, status)

    def close(self) -> None:
        self.sandbox.close()
        self.audit.file.close()


class ProgramEnded(EngineError):
    def __init__(self, name: str, status: int) -> None:
        super().__init__(
            f"{name} " + (f"was killed by signal {-status}" if status < 0 else f"ended with status {status}")
        )
        self.name = name
