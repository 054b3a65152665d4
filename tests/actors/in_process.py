"""The actors of the lockstep in this process. Only Ray and the sockets are missing.

The fleet and the turns are still serialised.
"""

from collections import deque
from types import SimpleNamespace

from ray import cloudpickle

from towtank.actors.generated.fabric_pb2 import Turn


class InProcessGroup:
    """Stands in for `ActorGroup`. A call is carried out when it is made, so the actors run as far ahead as they may."""

    hosts = ("here",)

    def __init__(self, actor_class, fleet, address, split):
        self.shards, self._in_transit = split(1), deque()
        self._actors = [actor_class() for _ in self.shards]
        stored = cloudpickle.dumps((fleet, self.shards))
        for index, actor in enumerate(self._actors):
            actor._set_up(*cloudpickle.loads(stored), index)
            actor._peers = {peer: Stream(other, self._in_transit) for peer, other in enumerate(self._actors)}
            actor._at_rest = Rest(self._in_transit)
        self.actors = [Handle(actor) for actor in self._actors]

    def call_all(self, ask):
        return [ask(index, actor).answer for index, actor in enumerate(self.actors)]

    def poll(self, asked, seconds):
        call, index = asked.popitem()
        return index, call.answer

    def answers(self, asked, timeout):
        return [(index, call.answer) for call, index in asked.items()]

    def finish(self, now):
        last = dict(enumerate(self.call_all(lambda _, actor: actor.finish.remote(now))))
        for actor in self._actors:
            member = actor._member
            with member._clock.running():
                member._host.stop()
            member._clock.close()
        return last


class Handle:
    def __init__(self, actor):
        self._actor = actor

    def __getattr__(self, method):
        return SimpleNamespace(remote=lambda *arguments: Call(getattr(self._actor, method)(*arguments)))


class Call:
    def __init__(self, coroutine):
        try:
            coroutine.send(None)
        except StopIteration as done:
            self.answer = done.value


class Stream:
    def __init__(self, receiver, in_transit):
        self._receiver, self._in_transit = receiver, in_transit

    async def write(self, turn):
        self._in_transit.append((self._receiver, turn.SerializeToString()))


class Rest:
    """Waiting for the turn to come to rest is what delivers it from actor to actor."""

    def __init__(self, in_transit):
        self._in_transit = in_transit

    def put_nowait(self, turn):
        self._turn = turn

    async def get(self):
        while self._in_transit:
            receiver, serialised = self._in_transit.popleft()
            await receiver._take(Turn.FromString(serialised))
        return self._turn
