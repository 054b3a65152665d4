"""The proposed patches that need only a few lines each."""

from collections.abc import Sequence

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError, Forbidden
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Condition, Patch, Pod, PodStatus
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.status import CycleState, Status
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.candidate import CandidatePlugin
from towtank.clusters.systems.admiralty.chaperon import FailedCreate, MissingPod
from towtank.clusters.systems.admiralty.feedback import FeedbackController
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.proxy.handle import children_of
from towtank.clusters.systems.admiralty.webhook import Finalizers


class ReportFailedCreate(FailedCreate):
    """`chaperon-failure-status`: a chaperon whose pod cannot be created says so, and Filter rejects it at once."""

    def status(self, refusal: Forbidden) -> PodStatus | None:
        # The phase stays empty, so the controller still tries again to create the pod.
        return PodStatus(scheduled=Condition(False, keys.POD_FAILED_CREATE, str(refusal)))


class ReleasingCandidatePlugin(CandidatePlugin):
    """`release-deleted-candidate`: a candidate stops waiting, and so frees its room, once its chaperon is gone."""

    def ends_wait(self, chaperon: PodChaperon | None) -> bool:
        return chaperon is None or super().ends_wait(chaperon)


class ConfirmMissingPod(MissingPod):
    """`confirm-missing-chaperon`: nothing is destroyed because a cache lacks it, before the server has been asked."""

    async def is_gone(self, client: Client, chaperon: PodChaperon) -> bool:
        return await client.get(Pod, chaperon.namespace, chaperon.name) is None


class ConfirmingFeedbackController(FeedbackController):
    """The source's half of `confirm-missing-chaperon`."""

    async def _reconcile(self, key: str) -> None:
        """A chaperon is an orphan only if the source says so. That includes one of an earlier pod of the same name."""
        cached = self._pods.objects.get(key)
        if doubtful := [each for each in self._by_parent.get(key, ()) if not _belongs(each, cached)]:
            namespace, _, name = key.partition("/")
            parent = await self.source.get(Pod, namespace, name)
            for chaperon in doubtful:
                if not _belongs(chaperon, parent):
                    await self._delete(chaperon)
        # If the cache is only behind, the pod's own event will bring the key back.
        if key in self._pods.objects:
            await super()._reconcile(key)

    async def is_chaperon_gone(self, proxy: Pod) -> bool:
        return not await self.target.list(PodChaperon, proxy.namespace, children_of(proxy), subject=proxy.name)


def _belongs(chaperon: PodChaperon, pod: Pod | None) -> bool:
    return pod is not None and chaperon.labels.get(keys.PARENT_UID) == pod.uid


class _AddFinalizer(Plugin):
    name = "finalizer"

    def __init__(self, handle: Handle, links: Sequence[Link]) -> None:
        super().__init__(handle)
        self._finalizers = {keys.virtual_node_name(link): keys.finalizer(link) for link in links}

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        if node in self._finalizers:
            try:
                await self.handle.client.patch(
                    Pod, pod.namespace, pod.name, Patch(finalizers=(self._finalizers[node],))
                )
            except ApiError as error:
                return Status.error(str(error))
        return None


class FinalizeChosenTarget(Finalizers):
    """`finalize-chosen-target`: the webhook adds no finalizer, and Reserve adds the chosen target's.

    A losing chaperon needs none: its feedback controller deletes it whether or not the proxy pod is still there.
    """

    def at_creation(self, pod: Pod, links: Sequence[Link]) -> tuple[str, ...]:
        return ()

    def plugins(self, handle: Handle, links: Sequence[Link]) -> list[Plugin]:
        return [_AddFinalizer(handle, links)]
