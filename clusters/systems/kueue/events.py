"""Kueue's Events. The model keeps none, but each is a call that takes a token from Kueue's one bucket."""

from towtank.clusters.kube.api.client import Client


def record_events(client: Client, *reasons: str) -> None:
    """Each is sent by a goroutine of its own, so nobody waits for it."""
    for _ in reasons:
        client.spend_token()
