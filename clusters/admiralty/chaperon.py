"""The chaperon controller, in each target: it makes a chaperon's pod, and copies the pod's status back."""

from msgspec.structs import replace

from clusters.admiralty.agent import Agent
from clusters.api.errors import ApiError, Conflict, Forbidden
from clusters.api.workqueue import Controller
from clusters.objects import Condition, Patch, Pod, PodChaperon, PodStatus, marks

_RECREATE_AFTER = 60.0
_AFTER_CONFLICT = 1.0


class ChaperonController:
    def __init__(self, agent: Agent, *, reports_failure: bool) -> None:
        self._process = process = agent.process
        self.core, self.custom, self._reports_failure = agent.core, agent.custom, reports_failure
        self._chaperons, self._pods = process.informer(PodChaperon), process.informer(Pod)
        self._queue = Controller(process, self._reconcile, [self._chaperons, self._pods, agent.first_list(Pod)])
        settings = process.settings
        self._queue.resync_every(
            settings.resync, "chaperon", self._chaperons.objects.keys, skip_idle=settings.skip_idle
        )
        self._chaperons.on_change(self._on_chaperon)
        self._pods.on_change(self._on_pod)

    def _on_chaperon(self, old: PodChaperon | None, new: PodChaperon | None) -> None:
        if new is not None:
            self._queue.add(new.key)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod is not None and pod.owner and pod.key in self._chaperons.objects:
            self._queue.add(pod.key)

    async def _reconcile(self, key: str) -> float | None:
        if (chaperon := self._chaperons.objects.get(key)) is None:
            return None
        return await self.look_after(chaperon, self._pods.objects.get(key))

    async def look_after(self, chaperon: PodChaperon, pod: Pod | None) -> float | None:
        missing_since = chaperon.annotations.get(marks.POD_MISSING_SINCE)
        now = self._process.clock.now
        if pod is None:
            if chaperon.status.phase and missing_since is None:
                await self._patch(chaperon, Patch(annotations={marks.POD_MISSING_SINCE: f"{now:.3f}"}))
                return None
            if chaperon.status.phase and missing_since is not None:
                # The source normally deletes such a chaperon. If it does not, a pod that restarts comes back.
                if not chaperon.spec.restart_always:
                    return None
                if (left := float(missing_since) + _RECREATE_AFTER - now) > 0:
                    return left + self._process.settings.resync / 2
            pod = await self._create_pod(chaperon)
        if pod.owner != chaperon.uid:
            raise ApiError(f'pod "{pod.name}" already exists and belongs to another')
        if missing_since is not None:
            await self._patch(chaperon, Patch(drop_annotations=(marks.POD_MISSING_SINCE,)))
        return await self._set_status(chaperon, pod.status)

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
            # As released, nothing is written here, and the source's Filter waits in vain: the missing status.
            if self._reports_failure:
                # The phase stays empty, so creation is still retried.
                failed = Condition(False, marks.POD_FAILED_CREATE, str(refusal))
                await self._set_status(chaperon, PodStatus(scheduled=failed))
            raise

    async def _set_status(self, chaperon: PodChaperon, status: PodStatus) -> float | None:
        if chaperon.status != status:
            try:
                await self.custom.update_status(replace(chaperon, status=status))
            except Conflict:
                return _AFTER_CONFLICT
        return None

    async def _patch(self, chaperon: PodChaperon, patch: Patch) -> None:
        await self.custom.patch(PodChaperon, chaperon.namespace, chaperon.name, patch)
