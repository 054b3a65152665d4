"""Installs a real Kueue on a real control plane, as its manifests would, but with no pod, Service or RBAC.

The user supplies the program and the `config` folder of its source, so a patch may change the kinds, the webhooks and
the shipped Configuration too.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any

import yaml

from towtank.actors.real.control_plane import (
    UNREACHABLE,
    ApiClient,
    ControlPlane,
    Manifest,
    StatusError,
    api_path,
    encoded,
)
from towtank.actors.real.sandbox import LOOPBACK
from towtank.clusters.sim.errors import EngineError
from towtank.errors import InputError

PROGRAM, CONFIG_FOLDER = "kueue", "kueue-config"
API_VERSION, NAMESPACE = "kueue.x-k8s.io/v1beta2", "kueue-system"
# Kueue waits for the kinds of every other framework, which no cluster here has.
FRAMEWORKS = ("batch/job", "pod")
# The webhooks are not asked about a Job or a pod that has this label.
NOT_HOOKED = "towtank/outside-kueue"

_HOOKED_RESOURCES = ("jobs", "pods")
_WEBHOOK_PORT, _METRICS_PORT, _HEALTH_PORT = 9444, 8443, 8081
# Kueue reads a certificate from this fixed path under /etc, unless it manages certificates through a Secret.
_CERTIFICATES = "kueue/metrics/certs"
# Seconds.
_PATIENCE, _POLL = 180.0, 0.2


@dataclass(frozen=True)
class Release:
    """What is read from the `config` folder."""

    definitions: list[Manifest]
    webhooks: list[Manifest]
    configuration: Manifest


@cache
def read_release(folder: Path) -> Release:
    """Raises InputError if this is not the `config` folder of Kueue's source."""
    components = folder / "components"
    configuration = _documents(components / "manager/controller_manager_config.yaml")[0]
    webhooks = _documents(components / "webhook/manifests.yaml")
    definitions = [_documents(path)[0] for path in sorted(components.glob("crd/bases/*.yaml"))]
    stored = set()
    try:
        for definition in definitions:
            spec = definition["spec"]
            # Any other version would need the conversion webhook.
            spec["versions"] = [version for version in spec["versions"] if version["storage"]]
            stored.add((f"{spec['group']}/{spec['versions'][0]['name']}", spec["names"]["kind"]))
    except (LookupError, TypeError):
        raise InputError(f"{components / 'crd/bases'} has a file that is no CustomResourceDefinition") from None
    if (API_VERSION, "Workload") not in stored:
        raise InputError(f"{folder} does not store Workloads as {API_VERSION}; use a Kueue that does, such as 0.19")
    return Release(definitions, webhooks, configuration)


def _documents(path: Path) -> list[Manifest]:
    try:
        documents = list(yaml.load_all(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except OSError as error:
        advice = f"make {CONFIG_FOLDER} a link to the folder `config` of Kueue's source"
        raise InputError(f"{path}: {error.strerror}; {advice}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML: {error}") from None
    if not documents or not all(isinstance(each, dict) for each in documents):
        raise InputError(f"{path} should hold manifests, as it does in Kueue's source")
    return documents


class Installation:
    """Kueue in one cluster. Call `define_kinds` once, and then `start` and `wait_until_ready` as often as needed."""

    def __init__(self, plane: ControlPlane, client: ApiClient, programs: Path | None = None) -> None:
        """`programs` has Kueue's program and its config folder. By default they are beside Kubernetes' programs."""
        self._plane, self._client = plane, client
        self._programs = (programs or plane.programs).absolute()
        self._release = read_release(self._programs / CONFIG_FOLDER)

    async def define_kinds(self) -> None:
        sandbox, credentials = self._plane.sandbox, self._plane.credentials
        for name, text in (("tls.crt", credentials.certificate), ("tls.key", credentials.key)):
            sandbox.write(f"etc/{_CERTIFICATES}/{name}", text)
        sandbox.cover("/etc", "etc")
        await self._create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        for definition in self._release.definitions:
            await self._create(definition)

        async def are_served() -> bool:
            served = {each["name"] for each in (await self._client.call("GET", f"/apis/{API_VERSION}"))["resources"]}
            specs = (each["spec"] for each in self._release.definitions)
            ours = (spec for spec in specs if f"{spec['group']}/{spec['versions'][0]['name']}" == API_VERSION)
            return all(spec["names"]["plural"] in served for spec in ours)

        await self._until("Kueue's kinds were not served", are_served)

    def start(self, kubeconfig: str, configuration: Mapping[str, Any] = {}, *, verbosity: int = 2) -> None:
        """It takes the place of any earlier Kueue. `configuration` is laid over the shipped one, key by key."""
        self.stop()
        whole = merged(self._release.configuration, {"integrations": {"frameworks": list(FRAMEWORKS)}})
        whole = merged(whole, configuration)
        # By default it would listen on every interface, and the visibility server would need an APIService.
        private = {
            "health": {"healthProbeBindAddress": f"{LOOPBACK}:{_HEALTH_PORT}"},
            "metrics": {"bindAddress": f"{LOOPBACK}:{_METRICS_PORT}"},
            "webhook": {"host": LOOPBACK, "port": _WEBHOOK_PORT, "certDir": f"/etc/{_CERTIFICATES}"},
            "pprofBindAddress": "",
            "namespace": NAMESPACE,
            "internalCertManagement": {"enable": False},
            "leaderElection": {"leaderElect": False},
            "featureGates": {"VisibilityOnDemand": False},
        }
        sandbox = self._plane.sandbox
        path = sandbox.write("kueue.json", json.dumps(merged(whole, private)))
        earlier = sandbox.logs[PROGRAM].follow(from_now=True) if PROGRAM in sandbox.logs else None
        arguments = [f"--config={path}", f"--zap-log-level={verbosity}"]
        sandbox.spawn(PROGRAM, self._programs / PROGRAM, arguments, {"KUBECONFIG": kubeconfig})
        self._log = earlier or sandbox.logs[PROGRAM].follow()

    def stop(self) -> None:
        """Its webhooks stay, and refuse every write that they are asked about."""
        self._plane.sandbox.kill(PROGRAM)

    async def wait_until_ready(self) -> None:
        """Returns when all its controllers work, and the API server asks its webhooks."""
        is_working: dict[str, bool] = {}

        async def all_work() -> bool:
            for line in self._log.new_lines():
                if '"Starting EventSource"' in line or '"Starting workers"' in line:
                    entry = json.loads(line)
                    is_working[entry.get("controller") or entry.get("logger", "")] = entry["msg"] == "Starting workers"
            return bool(is_working) and all(is_working.values())

        await self._until("Kueue's controllers had not started", all_work)
        for manifest in self._release.webhooks:
            await self._create(manifest | {"webhooks": self._reachable(manifest["webhooks"])})
        await self._until("Kueue's webhooks did not answer", self._webhooks_answer)

    async def remove_webhooks(self) -> None:
        """Objects can then be written while Kueue is stopped. `wait_until_ready` brings the webhooks back."""
        for manifest in self._release.webhooks:
            await self._client.call("DELETE", api_path(manifest["apiVersion"], manifest["kind"]))

        async def are_gone() -> bool:
            return not (await self._dry_run("ResourceFlavor", {}))["metadata"].get("finalizers")

        await self._until("Kueue's webhooks were still asked", are_gone)

    def _reachable(self, hooks: list[Manifest]) -> list[Manifest]:
        """The hooks for the kinds that the cluster has, with a URL in place of their Service."""
        own_group, authority = API_VERSION.partition("/")[0], encoded(self._plane.credentials.certificate)
        exempt = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", NAMESPACE]}
        selectors = {
            "namespaceSelector": {"matchExpressions": [exempt]},
            "objectSelector": {"matchExpressions": [{"key": NOT_HOOKED, "operator": "DoesNotExist"}]},
        }
        kept = []
        for hook in hooks:
            rule, url = hook["rules"][0], f"https://{LOOPBACK}:{_WEBHOOK_PORT}{hook['clientConfig']['service']['path']}"
            reachable = hook | {"clientConfig": {"url": url, "caBundle": authority}}
            if own_group in rule["apiGroups"]:
                kept.append(reachable)
            elif rule["resources"][0] in _HOOKED_RESOURCES:
                kept.append(reachable | selectors)
        return kept

    async def _webhooks_answer(self) -> bool:
        """The mutating webhook gives a ResourceFlavor a finalizer, and the validating one refuses a bad label."""
        if not (await self._dry_run("ResourceFlavor", {}))["metadata"].get("finalizers"):
            return False
        try:
            await self._dry_run("ResourceFlavor", {"nodeLabels": {"not a key": ""}})
        except StatusError as error:
            return "denied the request" in error.message
        return False

    async def _dry_run(self, kind: str, spec: Manifest) -> Manifest:
        probe = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"generateName": "probe-"}, "spec": spec}
        return await self._client.call("POST", f"{api_path(API_VERSION, kind)}?dryRun=All", probe)

    async def _create(self, manifest: Manifest) -> None:
        try:
            await self._client.create(manifest)
        except StatusError as error:
            if error.code != HTTPStatus.CONFLICT:
                raise

    async def _until(self, problem: str, is_done: Callable[[], Awaitable[bool]]) -> None:
        try:
            async with asyncio.timeout(_PATIENCE):
                while True:
                    self._plane.check_alive()
                    with suppress(StatusError, *UNREACHABLE):
                        if await is_done():
                            return
                    await asyncio.sleep(_POLL)
        except TimeoutError:
            raise EngineError(f"{problem} after {_PATIENCE:.0f} s") from None


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> Manifest:
    whole = dict(under)
    for key, value in over.items():
        both_maps = isinstance(value, Mapping) and isinstance(whole.get(key), Mapping)
        whole[key] = merged(whole[key], value) if both_maps else value
    return whole
