"""The feedback controllers, one in the source for each target.

The chosen target's copies status to the proxy pod. Every other one deletes its chaperon and then takes its
finalizer off the pod. All share one client to the source, so in a wide fleet their calls queue for minutes.
"""

from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from towtank.clusters.kube.api.errors import ApiError, NotFound
from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Patch, Pod
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.agent import Agent, Listener
from towtank.clusters.systems.admiralty.objects import PodChaperon


def _parent_key(chaperon: PodChaperon) -> str:
    return f"{chaperon.namespace}/{chaperon.annotations[keys.PARENT_NAME]}"


class FeedbackController:
    def __init__(self, agent: Agent, link: Link) -> None:
        process, settings = agent.process, agent.settings
        self._link, self.source = link, agent.core
        self._node, self._finalizer = keys.virtual_node_name(link), keys.finalizer(link)
        self._drop_finalizer = Patch(drop_finalizers=(self._finalizer,))
        self.target = agent.client_to(link)
        self._pods = process.informer(Pod)
        chaperons = process.informer(PodChaperon, Selector(keys.PARENT_CLUSTER, process.cluster), link=link)
        self._by_parent: dict[str, tuple[PodChaperon, ...]] = {}
        self._queue = Controller(process, self._reconcile, [self._pods, chaperons, agent.first_list(Pod, link)])
        self._queue.resync_every(settings.resync, self._node, self._all_keys, skip_idle=settings.skip_idle)
        # What a user's `sync` makes of a pod is not known beforehand.
        self._skip_idle = settings.skip_idle and type(self).sync is FeedbackController.sync
        self._feed = agent.proxy_pod_feed
        self._feed.add(Listener(link, self._queue, self._by_parent.__contains__, self._might_act))
        chaperons.on_change(self._on_chaperon)

    def _all_keys(self) -> Iterable[str]:
        return [*self._feed.keys_in(self._link.namespace), *self._by_parent]

    def _might_act(self, key: str) -> bool:
        """Whether `sync` may have something to do."""
        if not self._skip_idle:
            return True
        proxy, chaperons = self._pods.objects.get(key), self._by_parent.get(key)
        if proxy is None:
            return chaperons is not None
        if chaperons is None:
            is_leaving = proxy.deleting or proxy.node != ""
            return proxy.node == self._node or (is_leaving and self._finalizer in proxy.finalizers)
        chaperon = chaperons[0]
        return (
            proxy.deleting
            or (proxy.node != "" and (proxy.node != self._node or proxy.status != chaperon.status))
            or len(chaperons) > 1
            or chaperon.labels.get(keys.PARENT_UID) != proxy.uid
            or keys.POD_MISSING_SINCE in chaperon.annotations
        )

    def _on_chaperon(self, old: PodChaperon | None, new: PodChaperon | None) -> None:
        chaperon = new or old
        assert chaperon is not None
        key = _parent_key(chaperon)
        siblings: tuple[PodChaperon, ...] = ()
        for other in self._by_parent.pop(key, ()):
            if other.name != chaperon.name:
                siblings += (other,)
        if new is not None:
            siblings += (new,)
        if siblings:
            self._by_parent[key] = siblings
        if self._might_act(key) or not self._queue.can_skip(key):
            self._queue.add(key)

    def _reconcile(self, key: str) -> Awaitable[None]:
        return self.sync(self._pods.objects.get(key), self._by_parent.get(key, ()))

    async def sync(self, proxy: Pod | None, chaperons: Sequence[PodChaperon]) -> None:
        """Bring a proxy pod, which may be gone, and its chaperons in this target into line."""
        if proxy is None:
            for orphan in chaperons:
                await self._delete(orphan)
            return
        chaperon = None
        for each in chaperons:
            if each.labels.get(keys.PARENT_UID) == proxy.uid:
                if chaperon is not None:
                    raise ApiError("more than one candidate in target cluster")
                chaperon = each

        if proxy.deleting or (proxy.node and proxy.node != self._node):
            if chaperon is not None:
                await self._delete(chaperon)
            elif self._finalizer in proxy.finalizers:
                proxy = await self.source.update_changed(proxy, self._drop_finalizer)
        if chaperon is not None and keys.POD_MISSING_SINCE in chaperon.annotations:
            await self._delete(chaperon)
        if proxy.node == self._node:
            await self._follow(proxy, chaperon)

    async def _follow(self, proxy: Pod, chaperon: PodChaperon | None) -> None:
        if chaperon is not None:
            if proxy.status != chaperon.status:
                await self.source.update_status(replace(proxy, status=chaperon.status))
        elif await self.is_chaperon_gone(proxy):
            await self.source.delete(proxy)

    async def is_chaperon_gone(self, proxy: Pod) -> bool:
        """The cache has no chaperon for a bound pod. As released it is believed, so a slow watch kills the pod."""
        return True

    async def _delete(self, chaperon: PodChaperon) -> None:
        with suppress(NotFound):
            await self.target.delete(chaperon)


class CleanupController:
    """Takes the finalizers of removed targets off proxy pods, since no feedback controller will."""

    def __init__(self, agent: Agent) -> None:
        self._known, self._source = {keys.finalizer(link) for link in agent.links}, agent.core
        self._pods = agent.process.informer(Pod)
        self._queue = Controller(agent.process, self._reconcile, [self._pods, agent.first_list(Pod)])
        self._pods.on_change(self._on_pod)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is None and new is not None and self._unknown(new):
            self._queue.add(new.key)

    def _unknown(self, pod: Pod) -> tuple[str, ...]:
        return tuple(name for name in pod.finalizers if name.startswith(keys.PREFIX) and name not in self._known)

    async def _reconcile(self, key: str) -> None:
        if (pod := self._pods.objects.get(key)) is not None and (unknown := self._unknown(pod)):
            await self._source.patch(Pod, pod.namespace, pod.name, Patch(drop_finalizers=unknown))
