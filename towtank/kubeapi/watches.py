"""One client's watch.

Its events come from the history, but each leaves only when the model's own watch on that kind has delivered the same
write. So it lags, stalls and breaks as the model's watches do.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import msgspec
from aiohttp import web

from towtank.clusters.kube.api.messages import WatchEvent
from towtank.kubeapi.answers import OBJECTS_A_TURN, Form
from towtank.kubeapi.callers import Caller
from towtank.kubeapi.history import History, Revision
from towtank.kubeapi.requests import JSON, flag, number
from towtank.kubeapi.resource import Resource
from towtank.kubeapi.selectors import Selection
from towtank.kubeapi.status import StatusError, invalid

# Wall seconds: between two bookmarks, and until a client that does not read is dropped.
_BOOKMARK_INTERVAL, _STALLED_AFTER = 60.0, 30.0


class Watch:
    def __init__(
        self, request: web.BaseRequest, caller: Caller, history: History, resource: Resource, selection: Selection
    ) -> None:
        if "sendInitialEvents" in request.query:
            # A newer client takes this answer as the sign to list first.
            raise invalid("ListOptions", "", "sendInitialEvents", "Forbidden: the WatchList feature gate is off")
        self._request, self._caller, self._history, self._selection = request, caller, history, selection
        self._collection, self._form = history.collections[resource.kind], Form(request, resource)
        self._after = number(request, "resourceVersion")
        self._timeout = number(request, "timeoutSeconds") or math.inf
        self._bookmarks = flag(request, "allowWatchBookmarks")
        # Writes that are on their way in the model, and events that are ready to leave.
        self._travelling: deque[Revision] = deque()
        self._ready: deque[tuple[bytes, Revision]] = deque()
        self._expired: StatusError | None = None
        self._broken = False
        self._news = asyncio.Event()

    async def serve(self, list_now: Callable[[], list[Revision]]) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": JSON})
        try:
            resource = self._collection.resource
            await self._caller.call("watch", resource, "", lambda: self._open(list_now), on_event=self._on_event)
            await response.prepare(self._request)
            if self._expired is not None:
                await self._send(response, _event(b"ERROR", msgspec.json.encode(self._expired.manifest())))
            else:
                await self._stream(response)
        except (TimeoutError, ConnectionError):
            if (transport := self._request.transport) is not None:
                transport.abort()
        finally:
            self._caller.stop_watch(self._on_event)
            self._collection.feeds.pop(self, None)
        return response

    def _open(self, list_now: Callable[[], list[Revision]]) -> None:
        self._collection.feeds[self] = self._travelling
        if not self._after:
            self._ready.extend((b"ADDED", revision) for revision in list_now())
            return
        try:
            for revision in self._collection.since(self._after):
                self._consider(revision)
        except StatusError as error:
            self._expired = error

    def _on_event(self, event: WatchEvent) -> None:
        if event.change == "broken":
            self._broken = True
        elif (revision := self._travelling.popleft()).number > self._after:
            self._consider(revision)
        if self._ready or self._broken:
            self._news.set()

    def _consider(self, revision: Revision) -> None:
        matches = self._selection.matches
        matched = revision.before is not None and matches(revision.before, revision.name)
        if not revision.gone and matches(revision.thing, revision.name):
            self._ready.append((b"MODIFIED" if matched else b"ADDED", revision))
        elif matched:
            self._ready.append((b"DELETED", revision))

    async def _stream(self, response: web.StreamResponse) -> None:
        loop, ready = asyncio.get_running_loop(), self._ready
        end, bookmark_at = loop.time() + self._timeout, loop.time() + _BOOKMARK_INTERVAL
        while True:
            while ready:
                batch = [ready.popleft() for _ in range(min(len(ready), OBJECTS_A_TURN))]
                await self._send(response, b"".join(_event(change, self._form.one(each)) for change, each in batch))
                if ready:
                    await asyncio.sleep(0)
            if self._broken:
                return
            if (now := loop.time()) >= min(end, bookmark_at):
                if self._bookmarks and not self._caller.silent:
                    heard = self._travelling[0].number - 1 if self._travelling else self._history.revision
                    await self._send(response, _event(b"BOOKMARK", self._form.bookmark(max(heard, self._after))))
                if now >= end:
                    return
                bookmark_at = now + _BOOKMARK_INTERVAL
                continue
            self._news.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(end, bookmark_at)):
                    await self._news.wait()

    async def _send(self, response: web.StreamResponse, events: bytes) -> None:
        async with asyncio.timeout(_STALLED_AFTER):
            await response.write(events)


def _event(change: bytes, encoded: bytes) -> bytes:
    return b'{"type":"%b","object":%b}\n' % (change, encoded)
