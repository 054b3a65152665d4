"""The scheduler's steps that were different in some release, each followed by that older form."""

from collections.abc import Awaitable, Callable

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler import extender
from towtank.clusters.kube.scheduler.cache import Cache
from towtank.clusters.kube.scheduler.status import Rejections


class ForgetPod:
    """Frees the room of a pod whose binding cycle has failed."""

    def forget(self, cache: Cache, assumed: Pod, original: Pod) -> None:
        cache.forget(assumed)


class ForgetOriginalPod(ForgetPod):
    """The original names no node, so the cache refuses to forget it."""

    def forget(self, cache: Cache, assumed: Pod, original: Pod) -> None:
        cache.forget(original)


class HandleForgetError:
    """What becomes of a pod that the cache would not forget."""

    async def handle(self, requeue: Callable[[], Awaitable[None]]) -> None:
        await requeue()


class DropPodOnForgetError(HandleForgetError):
    async def handle(self, requeue: Callable[[], Awaitable[None]]) -> None:
        pass


class RecordRejecters:
    """Names those whose events are to wake a pod that fits nowhere."""

    def of(self, rejections: Rejections) -> list[str]:
        return list(dict.fromkeys(plugin for plugin, _ in rejections.values()))


class ExtenderNotRecorded(RecordRejecters):
    def of(self, rejections: Rejections) -> list[str]:
        return [name for name in super().of(rejections) if name != extender.NAME]
