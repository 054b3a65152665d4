"""Whoever sits at kubectl: carries out a scenario's writes, and keeps at it while the server is in trouble."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from towtank.clusters.kube import log
from towtank.clusters.kube.api.errors import FINAL, AlreadyExists, ApiError, Forbidden, NotFound
from towtank.clusters.kube.controllers.gangs import Gang, announce
from towtank.clusters.kube.objects import STANDS_FOR, Object, Patch, PodTemplate, plural
from towtank.clusters.kube.process import Process

_RETRY = 1.0


class Operator:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._client = process.client(ordered=True)
        self._applying: defaultdict[tuple[type, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    def submit(self, name: str, template: PodTemplate, group: str, gang: Gang | None = None, queue: str = "") -> None:
        process = self._process
        if gang is not None:
            for thing in announce(process, name, template, gang, group, queue):
                process.spawn(self.create(thing))
            return
        process.log(log.Submitted(process.clock.now, process.cluster, name, template, group, queue=queue))
        process.spawn(self.create(template.named(name)))

    async def create(self, thing: Object) -> bool:
        """Returns whether the object was accepted."""
        return await self._retry("create", type(thing).__name__, thing.name, lambda: self._client.create(thing))

    async def apply(self, thing: Object) -> bool:
        async def write() -> None:
            if (old := await self._client.get(type(thing), thing.namespace, thing.name)) is None:
                await self._client.create(thing)
            else:
                await self._client.update(replace(thing, uid=old.uid, finalizers=old.finalizers))

        # Of two versions that both wait out an outage, the later one must be what remains.
        async with self._applying[type(thing), thing.key]:
            return await self._retry("update", type(thing).__name__, thing.name, write)

    async def delete(self, thing: Object) -> bool:
        return await self._retry("delete", type(thing).__name__, thing.name, lambda: self._client.delete(thing))

    async def change(
        self, kind: type[Object], namespace: str, name: str, patch: Patch | None, *, by_parent: bool
    ) -> None:
        """Patch an object, or delete it if there is no patch. `by_parent` means all that stand for the pod `name`."""

        async def write() -> None:
            names = [name]
            if by_parent:
                everything = await self._client.list(kind, namespace)
                names = [thing.name for thing in everything if thing.annotations.get(STANDS_FOR) == name]
                if not names:
                    raise NotFound(f'no {plural(kind.__name__)} here stand for the pod "{name}"')
            for each in names:
                if patch is None:
                    await self._client.delete(kind(name=each, namespace=namespace))
                else:
                    await self._client.patch(kind, namespace, each, patch)

        await self._retry("patch" if patch else "delete", kind.__name__, name, write)

    async def _retry(self, verb: str, kind: str, name: str, call: Callable[[], Awaitable[object]]) -> bool:
        process, retried = self._process, False
        while True:
            try:
                await call()
                return True
            except FINAL as refusal:
                # An earlier try may have gone through though its reply was lost.
                if retried and isinstance(refusal, AlreadyExists if verb == "create" else NotFound):
                    return True
                # The server logs what admission refuses.
                if not isinstance(refusal, Forbidden):
                    pod = name if kind == "Pod" else ""
                    process.log(
                        log.Refused(
                            process.clock.now, process.cluster, process.component, verb, kind, name, pod, str(refusal)
                        )
                    )
                return False
            except ApiError:
                retried = True
                await process.clock.sleep(_RETRY)
