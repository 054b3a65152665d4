"""The actors of `--speed max` in this process. Only Ray and the sockets are missing: batches are still serialised."""

from types import SimpleNamespace

from towtank.actors.generated.fabric_pb2 import Batch
from towtank.actors.lockstep.rounds import Hub, Spoke


class InProcessGroup:
    """Stands in for `ActorGroup`. A call is carried out when it is made, so the hub runs as far ahead as it may."""

    hosts = ("here",)

    def __init__(self, actor_class, fleet, address, split):
        shards = split(1)
        self._members = hub, *spokes = Hub(fleet, shards), *(Spoke(fleet, shards, i) for i in range(1, len(shards)))
        hub.streams = {index: Stream(spoke) for index, spoke in enumerate(spokes, 1)}
        self.actors = [Handle(actor_class(), member) for member in self._members]

    def call_all(self, ask):
        return [ask(index, actor).answer for index, actor in enumerate(self.actors)]

    def poll(self, asked, seconds):
        call, index = asked.popitem()
        return index, call.answer

    def answers(self, asked, timeout):
        return [(index, call.answer) for call, index in asked.items()]

    def finish(self, now):
        last = dict(enumerate(self.call_all(lambda _, actor: actor.finish.remote(now))))
        for member in self._members:
            member.stop()
        return last


class Handle:
    def __init__(self, actor, member):
        self._actor, actor._member = actor, member

    def __getattr__(self, method):
        return SimpleNamespace(remote=lambda *arguments: Call(getattr(self._actor, method)(*arguments)))


class Call:
    def __init__(self, coroutine):
        try:
            coroutine.send(None)
        except StopIteration as done:
            self.answer = done.value


class Stream:
    def __init__(self, spoke):
        self._spoke = spoke

    async def write(self, batch):
        self._answer = self._spoke.answer(Batch.FromString(batch.SerializeToString())).SerializeToString()

    async def read(self):
        return Batch.FromString(self._answer)
