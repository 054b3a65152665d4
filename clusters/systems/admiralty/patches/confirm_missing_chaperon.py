"""`confirm-missing-chaperon`: nothing is destroyed because a cache lacks it, before the server has been asked."""

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.objects import Pod
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.chaperon import MissingPod
from towtank.clusters.systems.admiralty.feedback import FeedbackController
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.proxy.target import children_of


class ConfirmMissingPod(MissingPod):
    async def is_gone(self, client: Client, chaperon: PodChaperon) -> bool:
        return await client.get(Pod, chaperon.namespace, chaperon.name) is None


class ConfirmingFeedbackController(FeedbackController):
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
