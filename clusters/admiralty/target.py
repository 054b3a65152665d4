"""The proxy plugin's access to one target: a client of its own, and the calls that it makes on chaperons."""

import math
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from clusters.admiralty.wait import Pace, Point, Wait
from clusters.api.errors import ApiError
from clusters.api.messages import Selector
from clusters.objects import Patch, Pod, PodChaperon, marks
from clusters.scheduler.handle import Handle
from clusters.topology import Link


def children_of(pod: Pod) -> Selector:
    return Selector(marks.PARENT_UID, pod.uid)


class Target:
    def __init__(self, handle: Handle, link: Link, pace: Callable[[Pod], Pace]) -> None:
        self.link = link
        settings = handle.settings
        if link.is_self:
            self.client = handle.process.client(settings.self_target_qps, settings.self_target_burst, link=link)
        else:
            self.client = handle.process.client(settings.proxy_qps, settings.proxy_burst, link=link)
        self._handle, self._pace = handle, pace
        self._names = handle.process.chance.about("names", link.target)

    def wait(self, point: Point, pod: Pod, timeout: float = math.inf) -> Wait:
        return Wait(self._handle, pod, point, self.client, self._find, self._pace(pod), timeout)

    def create(self, wait: Wait, chaperon: PodChaperon, ordinal: int) -> Awaitable[PodChaperon]:
        pod = wait.pod
        # The creation time tells apart two pods that had the same name.
        name = f"{pod.name}-{self._names.suffix(f'{pod.key} {pod.created}', ordinal)}"
        return wait.call(lambda _: self.client.create(replace(chaperon, name=name), deadline=wait.deadline))

    def mark(self, wait: Wait, chaperon: PodChaperon, patch: Patch) -> Awaitable[PodChaperon]:
        return wait.call(
            lambda _: self.client.patch(PodChaperon, chaperon.namespace, chaperon.name, patch, deadline=wait.deadline)
        )

    def delete_all(self, pod: Pod) -> Awaitable[None]:
        return self.client.delete_collection(PodChaperon, pod.namespace, children_of(pod), subject=pod.name)

    def _find(self, wait: Wait) -> Awaitable[PodChaperon | None]:
        pod = wait.pod
        return _only(
            self.client.list(
                PodChaperon,
                pod.namespace,
                children_of(pod),
                deadline=wait.deadline,
                subject=pod.name,
                ordinal=wait.calls,
            )
        )


async def _only(listing: Awaitable[tuple[PodChaperon, ...]]) -> PodChaperon | None:
    chaperons = await listing
    if len(chaperons) > 1:
        raise ApiError("more than one candidate in target cluster")
    return chaperons[0] if chaperons else None
