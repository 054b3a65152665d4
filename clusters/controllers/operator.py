"""Whoever sits at kubectl: carries out a scenario's writes, and keeps at it while the server is in trouble."""

from collections.abc import Awaitable, Callable
from functools import partial

from clusters import actions, log
from clusters.api.errors import FINAL, AlreadyExists, ApiError, Forbidden, NotFound
from clusters.api.server import plural
from clusters.objects import KINDS, Object, marks
from clusters.process import Process

_RETRY = 1.0


class Operator:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._client = process.client(ordered=True)

    def apply(self, action: actions.Action) -> None:
        """Make the writes that `action` calls for. Other actions are not the operator's business."""
        match action:
            case actions.Submit(name=name, template=template, group=group):
                process = self._process
                process.log(log.Submitted(process.clock.now, process.cluster, name, template, group))
                process.spawn(self.create(template.named(name)))
            case actions.Create(objects=objects):
                for thing in objects:
                    self._process.spawn(self.create(thing))
            case actions.Change():
                verb = "patch" if action.patch else "delete"
                self._process.spawn(self._insist(verb, action.kind, action.name, partial(self._change, action)))

    async def create(self, thing: Object) -> bool:
        """Returns whether the object was accepted."""
        return await self._insist("create", type(thing).__name__, thing.name, lambda: self._client.create(thing))

    async def delete(self, thing: Object) -> bool:
        return await self._insist("delete", type(thing).__name__, thing.name, lambda: self._client.delete(thing))

    async def _change(self, change: actions.Change) -> None:
        kind, names = KINDS[change.kind], [change.name]
        if change.by_parent:
            everything = await self._client.list(kind, change.namespace)
            names = [thing.name for thing in everything if thing.annotations.get(marks.PARENT_NAME) == change.name]
            if not names:
                raise NotFound(f'no {plural(change.kind)} here stand for the pod "{change.name}"')
        for name in names:
            if change.patch is None:
                await self._client.delete(kind(name=name, namespace=change.namespace))
            else:
                await self._client.patch(kind, change.namespace, name, change.patch)

    async def _insist(self, verb: str, kind: str, name: str, call: Callable[[], Awaitable[object]]) -> bool:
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
