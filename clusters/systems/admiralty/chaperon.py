"""The chaperon controller, in each target: it makes a chaperon's pod, and copies the pod's status back."""

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError, Conflict, Forbidden
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.kube.objects import Patch, Pod, PodStatus
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.agent import Agent
from towtank.clusters.systems.admiralty.objects import PodChaperon

_RECREATE_AFTER = 60.0
_AFTER_CONFLICT = 1.0


class FailedCreate:
    """What a chaperon shows when its pod cannot be created."""

    def status(self, refusal: Forbidden) -> PodStatus | None:
        """As released it shows nothing, and the source's Filter waits in vain. This is the missing status."""
        return None


class MissingPod:
    """Decides whether a pod that the cache lacks is really gone. If so, the source will delete its chaperon."""

    async def is_gone(self, client: Client, chaperon: PodChaperon) -> bool:
        """As released, the cache is believed."""
        return True


class ChaperonController:
    def __init__(self, agent: Agent) -> None:
        self._process = process = agent.process
        self.core, self.custom, self._settings = agent.core, agent.custom, agent.settings
        self._failed_create, self._missing_pod = process.picks.build(FailedCreate), process.picks.build(MissingPod)
        self._chaperons, self._pods = process.informer(PodChaperon), process.informer(Pod)
        self._queue = Controller(process, self._reconcile, [self._chaperons, self._pods, agent.first_list(Pod)])
        settings = agent.settings
        self._queue.resync_every(
            settings.resync, "chaperon", self._chaperons.objects.keys, skip_idle=settings.skip_idle
        )
        # What a subclass makes of a chaperon is not known beforehand.
        self._skip_idle = settings.skip_idle and type(self) is ChaperonController
        self._chaperons.on_change(self._on_chaperon)
        self._pods.on_change(self._on_pod)

    def _on_chaperon(self, old: PodChaperon | None, new: PodChaperon | None) -> None:
        if new is not None:
            key = new.key
            self._add(key, new, self._pods.objects.get(key))

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod is not None and pod.owner and (chaperon := self._chaperons.objects.get(key := pod.key)) is not None:
            self._add(key, chaperon, new)

    def _add(self, key: str, chaperon: PodChaperon, pod: Pod | None) -> None:
        is_in_line = (
            pod is not None
            and chaperon.status == pod.status
            and pod.owner == chaperon.uid
            and keys.POD_MISSING_SINCE not in chaperon.annotations
        )
        if not (is_in_line and self._skip_idle and self._queue.can_skip(key)):
            self._queue.add(key)

    async def _reconcile(self, key: str) -> float | None:
        if (chaperon := self._chaperons.objects.get(key)) is None:
            return None
        return await self.sync(chaperon, self._pods.objects.get(key))

    async def sync(self, chaperon: PodChaperon, pod: Pod | None) -> float | None:
        """Bring a chaperon and its pod into line. Returns how soon to look again, if that is needed."""
        missing_since = chaperon.annotations.get(keys.POD_MISSING_SINCE)
        clock = self._process.clock
        if pod is None:
            if chaperon.status.phase and missing_since is None:
                if await self._missing_pod.is_gone(self.core, chaperon):
                    await self._patch(chaperon, Patch(annotations={keys.POD_MISSING_SINCE: f"{clock.now:.3f}"}))
                return None
            if chaperon.status.phase and missing_since is not None:
                # The source normally deletes such a chaperon. If it does not, a pod that restarts comes back.
                if not chaperon.spec.restart_always:
                    return None
                if (left := float(missing_since) + _RECREATE_AFTER - clock.now) > 0:
                    return left + self._settings.resync / 2
            pod = await self._create_pod(chaperon)
        if pod.owner != chaperon.uid:
            raise ApiError(f'pod "{pod.name}" already exists and belongs to another')
        if missing_since is not None:
            await self._patch(chaperon, Patch(drop_annotations=(keys.POD_MISSING_SINCE,)))
        return await self.set_status(chaperon, pod.status)

    async def _create_pod(self, chaperon: PodChaperon) -> Pod:
        pod = Pod(
            name=chaperon.name,
            namespace=chaperon.namespace,
            labels=chaperon.labels,
            annotations=chaperon.annotations,
            owner=chaperon.uid,
            spec=chaperon.spec,
        )
        try:
            return await self.core.create(pod)
        except Forbidden as refusal:
            if (status := self._failed_create.status(refusal)) is not None:
                await self.set_status(chaperon, status)
            raise

    async def set_status(self, chaperon: PodChaperon, status: PodStatus) -> float | None:
        if chaperon.status != status:
            try:
                await self.custom.update_status(replace(chaperon, status=status))
            except Conflict:
                return _AFTER_CONFLICT
        return None

    async def _patch(self, chaperon: PodChaperon, patch: Patch) -> None:
        await self.custom.patch(PodChaperon, chaperon.namespace, chaperon.name, patch)
