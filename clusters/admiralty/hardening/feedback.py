"""Feedback controllers that act on what a cache lacks only after asking, and that notice a pod's deletion."""

from clusters.admiralty.feedback import FeedbackController
from clusters.objects import Pod, marks


class CarefulFeedback(FeedbackController):
    """`confirm-missing-chaperon`, the other way round: a chaperon is an orphan only if the source says so too."""

    async def _reconcile(self, key: str) -> None:
        if key not in self._pods.objects and (chaperons := self._by_parent.get(key)):
            namespace, _, name = key.partition("/")
            parent = await self._source.get(Pod, namespace, name)
            if parent is not None and any(each.labels[marks.PARENT_UID] == parent.uid for each in chaperons):
                # The pod's own event will bring the key back.
                return
        await super()._reconcile(key)


class PromptFeedback(FeedbackController):
    """`finalize-chosen-target`: a pod that waits has no finalizer, so it goes without first being marked."""

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and new is None and old.key in self._by_parent:
            self._queue.add(old.key)
        else:
            super()._on_pod(old, new)
