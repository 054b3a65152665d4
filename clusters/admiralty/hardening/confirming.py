"""`confirm-missing-chaperon`: nothing is destroyed because a cache lacks it, before the server has been asked.

Feedback itself asks the target before it deletes a proxy pod. These are the other two ways in which a watch that
trails can cost a healthy pod.
"""

from clusters.admiralty.chaperon import ChaperonController
from clusters.admiralty.feedback import FeedbackController
from clusters.objects import Pod, PodChaperon, marks


class CarefulFeedback(FeedbackController):
    """A chaperon is an orphan only if the source says so. One left by an earlier pod of the same name is one too."""

    async def _reconcile(self, key: str) -> None:
        cached = self._pods.objects.get(key)
        if doubtful := [each for each in self._by_parent.get(key, ()) if not _belongs(each, cached)]:
            namespace, _, name = key.partition("/")
            parent = await self._source.get(Pod, namespace, name)
            for chaperon in doubtful:
                if not _belongs(chaperon, parent):
                    await self._delete(chaperon)
        # If the cache only trails, the pod's own event will bring the key back.
        if key in self._pods.objects:
            await super()._reconcile(key)


def _belongs(chaperon: PodChaperon, pod: Pod | None) -> bool:
    return pod is not None and chaperon.labels[marks.PARENT_UID] == pod.uid


class CarefulChaperonController(ChaperonController):
    """It marks a pod as missing, which makes the source delete the chaperon, only if the target says so."""

    async def look_after(self, chaperon: PodChaperon, pod: Pod | None) -> float | None:
        vanished = pod is None and chaperon.status.phase and marks.POD_MISSING_SINCE not in chaperon.annotations
        if vanished and await self.core.get(Pod, chaperon.namespace, chaperon.name) is not None:
            # Its event is on the way.
            return None
        return await super().look_after(chaperon, pod)
