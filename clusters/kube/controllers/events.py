"""A controller's Events. The model keeps none, but each is a call that takes its share of the client's rate limit."""

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.process import Process


class EventRecorder:
    """It sends them in the background, one at a time."""

    def __init__(self, process: Process, client: Client) -> None:
        self._process, self._client, self._unsent = process, client, 0

    def record(self) -> None:
        self._unsent += 1
        if self._unsent == 1:
            self._process.spawn(self._send())

    async def _send(self) -> None:
        while self._unsent:
            await self._process.clock.sleep_until(self._client.spend_token() + self._process.settings.write_time)
            self._unsent -= 1
