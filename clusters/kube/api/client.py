"""A rate-limited API client. Each call takes model time, and returns something to await."""

import asyncio
import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeVar

from towtank.clusters.kube.api.errors import Throttled
from towtank.clusters.kube.api.messages import READS, Reply, Request, Selector, Verb, WatchEvent
from towtank.clusters.kube.api.network import Mailbox, Receiver, Send
from towtank.clusters.kube.objects import Object, Patch, Pod
from towtank.clusters.kube.settings import KubeSettings
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.sim.loop import ModelLoop

T = TypeVar("T", bound=Object)
Future = asyncio.Future

# Gives each verb draws of its own.
_VERB_OFFSET = {
    verb: index << 24
    for index, verb in enumerate(
        (*READS, "create", "update", "update_status", "patch", "bind", "delete", "delete_collection")
    )
}


@lru_cache
def _half_times(read_time: float, write_time: float) -> dict[str, float]:
    return {verb: (read_time if verb in READS else write_time) / 2 for verb in _VERB_OFFSET}


class TokenBucket:
    """Callers queue for tokens in the order in which they ask."""

    __slots__ = ("_burst_time", "_empty_at", "_interval")

    def __init__(self, qps: float, burst: int) -> None:
        self._interval = 1 / qps
        self._burst_time = burst / qps
        self._empty_at = -math.inf

    def take(self, now: float, deadline: float | None = None) -> float:
        """Returns how long the caller must wait."""
        empty_at = now - self._burst_time
        if self._empty_at > empty_at:
            empty_at = self._empty_at
        granted = empty_at + self._interval
        if deadline is not None and granted > deadline:
            raise Throttled("client rate limiter Wait returned an error: would exceed context deadline")
        self._empty_at = granted
        return granted - now if granted > now else 0.0

    def take_each(self, times: Iterable[float]) -> None:
        """`take` at each of these times, for callers that are known not to wait."""
        empty_at, burst_time, interval = self._empty_at, self._burst_time, self._interval
        for time in times:
            empty_at = (empty_at if empty_at > time - burst_time else time - burst_time) + interval
        self._empty_at = empty_at

    def holds(self, tokens: int, now: float) -> bool:
        needed = tokens * self._interval
        return needed <= self._burst_time and self._empty_at + needed <= now

    def refill(self, seconds: float) -> float:
        """How many tokens it gains in that time."""
        return seconds / self._interval if self._interval else math.inf


class Client:
    """One token bucket's worth of access to one cluster: client-go has one for each API group.

    `ordinal` tells apart repeats of a call, such as polls, so that each has its own jitter.
    """

    def __init__(
        self,
        cluster: str,
        mailbox: Mailbox,
        send: Send,
        clock: ModelLoop,
        chance: KeyedRandom,
        settings: KubeSettings,
        *,
        latency: float,
        bucket: TokenBucket,
        ordered: bool = False,
    ) -> None:
        """With `ordered`, requests reach the server in the order in which they were made."""
        self.cluster, self.address, self.bucket = cluster, mailbox.address, bucket
        # Set if polls may be skipped, which must first take their tokens.
        self.before_call: Callable[[], None] | None = None
        self.calls = 0
        self.throttled = 0.0
        self._mailbox, self._send, self._clock, self._draw = mailbox, send, clock, chance.draw
        self._latency = latency
        self._last_arrival = -math.inf if ordered else None
        self._half_time = _half_times(settings.read_time, settings.write_time)
        self._least, self._spread = 1 - settings.jitter, 2 * settings.jitter
        self.longest_read = 2 * latency + settings.read_time * (1 + settings.jitter)

    def get(
        self, kind: type[T], namespace: str, name: str, *, deadline: float | None = None, ordinal: int = 0
    ) -> Future[T | None]:
        """The object as it is now, or None if there is none."""
        return self._call("get", kind.__name__, namespace, name, ordinal, deadline)

    def get_into(
        self, receiver: Receiver, kind: str, namespace: str, name: str, deadline: float | None, ordinal: int
    ) -> None:
        """`get` without a future, for a caller that makes very many."""
        self._call("get", kind, namespace, name, ordinal, deadline, receiver=receiver)

    def list(
        self,
        kind: type[T],
        namespace: str = "",
        selector: Selector | None = None,
        *,
        deadline: float | None = None,
        subject: str = "",
        ordinal: int = 0,
    ) -> Future[tuple[T, ...]]:
        """`subject` says what the list is for, which keys its jitter."""
        return self._call("list", kind.__name__, namespace, subject, ordinal, deadline, selector=selector)

    def create(self, thing: T, *, deadline: float | None = None) -> Future[T]:
        return self._call("create", type(thing).__name__, thing.namespace, thing.name, 0, deadline, thing)

    def update(self, thing: T) -> Future[T]:
        """Fails with Conflict unless `thing` was made from the latest version. Leaves status alone."""
        return self._change("update", thing, version=thing.version, object=thing)

    def update_changed(self, thing: T, change: Patch) -> Future[T]:
        """`update(change.apply(thing))`, but the copy is made only if the server finds no conflict.

        In a wide fleet nearly all of these fail, and each is for a pod with thousands of finalizers.
        """
        return self._change("update", thing, version=thing.version, patch=change)

    def update_status(self, thing: T) -> Future[T]:
        return self._change("update_status", thing, version=thing.version, object=thing)

    def patch(
        self, kind: type[T], namespace: str, name: str, patch: Patch, *, deadline: float | None = None, ordinal: int = 0
    ) -> Future[T]:
        return self._call("patch", kind.__name__, namespace, name, ordinal, deadline, patch=patch)

    def bind(self, pod: Pod, node: str) -> Future[Pod]:
        return self._change("bind", pod, node=node)

    def delete(self, thing: T, *, if_unchanged: bool = False) -> Future[T]:
        """An object with finalizers is only marked."""
        return self._change("delete", thing, version=thing.version if if_unchanged else 0)

    def delete_collection(
        self, kind: type[Object], namespace: str, selector: Selector, *, subject: str = ""
    ) -> Future[None]:
        return self._call("delete_collection", kind.__name__, namespace, subject, 0, None, selector=selector)

    def watch(
        self, kind: type[T], namespace: str, selector: Selector | None, handle: Callable[[WatchEvent], None]
    ) -> tuple[Future[tuple[T, ...]], Callable[[], object]]:
        """List, and follow on from that list. Returns the list, and a function that stops following."""
        mailbox = self._mailbox
        mailbox.last_id = watch_id = mailbox.last_id + 1
        future: Future[tuple[T, ...]] = Future(loop=self._clock)
        mailbox.calls[watch_id] = (future, True)
        mailbox.watches[watch_id] = handle
        self._send(
            self._clock.now + self._latency + 2 * self._half_time["watch"],
            Request(watch_id, mailbox.address, "watch", kind.__name__, namespace, "", self._latency, selector=selector),
        )
        return future, lambda: mailbox.watches.pop(watch_id, None)

    def spend_token(self) -> float:
        """Count a call about something that the model does not hold. Returns when the rate limit lets it go."""
        if self.before_call is not None:
            self.before_call()
        wait = self.bucket.take(self._clock.now)
        self.calls += 1
        self.throttled += wait
        return self._clock.now + wait

    def hang_up(self) -> None:
        """Tell the server, as the kernel would, that this process is gone."""
        self._send(self._clock.now + self._latency, Request(0, self._mailbox.address, "close", "", "", "", 0.0))

    def travel_time(self, verb: Verb, name: str, ordinal: int) -> float:
        """The time from sending a call until the server acts on it, halfway through its service time."""
        return self._latency + self._half_time[verb] * (
            self._least + self._spread * self._draw(name, _VERB_OFFSET[verb] + ordinal)
        )

    def send_get(
        self,
        receiver: Receiver,
        kind: str,
        namespace: str,
        name: str,
        deadline: float | None,
        travel: float,
        sent: float,
    ) -> None:
        """Put a skipped poll on its way after all. It has been counted, and its token lets it go at `sent`."""
        request = Request(self._mailbox.expect(receiver), self.address, "get", kind, namespace, name, travel, deadline)
        if sent > self._clock.now:
            self._clock.post(sent, self._send_if_wanted, (receiver, request))
        else:
            self._send(sent + travel, request)

    def send_reply(self, receiver: Receiver, answer: Object | None, due: float) -> None:
        """Put the reply to a skipped poll on its way after all."""
        reply = Reply(self._mailbox.expect(receiver), () if answer is None else (answer,))
        self._clock.post(due, self._mailbox.receive, reply)

    def _change(
        self,
        verb: Verb,
        thing: Object,
        *,
        version: int = 0,
        object: Object | None = None,
        patch: Patch | None = None,
        node: str = "",
    ) -> Future[Any]:
        kind, namespace, name = type(thing).__name__, thing.namespace, thing.name
        return self._call(
            verb,
            kind,
            namespace,
            name,
            thing.version,
            deadline=None,
            object=object,
            patch=patch,
            node=node,
            uid=thing.uid,
            version=version,
        )

    def _call(
        self,
        verb: Verb,
        kind: str,
        namespace: str,
        name: str,
        ordinal: int,
        deadline: float | None,
        object: Object | None = None,
        patch: Patch | None = None,
        selector: Selector | None = None,
        node: str = "",
        uid: str = "",
        version: int = 0,
        receiver: Receiver | None = None,
    ) -> Future[Any]:
        clock, mailbox = self._clock, self._mailbox
        now = clock.now
        if self.before_call is not None:
            self.before_call()
        wait = self.bucket.take(now, deadline)
        self.calls += 1
        travel = self.travel_time(verb, name, ordinal)
        mailbox.last_id = call_id = mailbox.last_id + 1
        request = Request(
            call_id,
            mailbox.address,
            verb,
            kind,
            namespace,
            name,
            travel,
            deadline,
            object,
            patch,
            selector,
            node,
            uid,
            version,
        )
        future: Future[Any] = receiver or Future(loop=clock)  # type: ignore[assignment]
        mailbox.calls[call_id] = (future, verb == "list")
        if wait:
            self.throttled += wait
            clock.post(now + wait, self._send_if_wanted, (future, request))
            return future
        if self._last_arrival is None:
            self._send(now + travel, request)
        else:
            self._last_arrival = max(self._last_arrival, now + travel)
            self._send(self._last_arrival, request)
        return future

    def _send_if_wanted(self, call: tuple[Receiver, Request]) -> None:
        future, request = call
        if future.done():
            self._mailbox.calls.pop(request.id, None)
        else:
            self._send(self._clock.now + request.way_back, request)
