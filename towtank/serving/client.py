"""Presents the service's token on each call of a Python client."""

from collections.abc import Callable
from typing import Any

import grpc

from towtank.serving.access import call_metadata


def with_token(channel: grpc.Channel) -> grpc.Channel:
    """Without a token, it is the channel itself. Raises InputError."""
    metadata = call_metadata()
    return grpc.intercept_channel(channel, _AddMetadata(metadata)) if metadata else channel


class _AddMetadata(grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor):
    def __init__(self, metadata: tuple[tuple[str, str], ...]) -> None:
        self._metadata = metadata

    def intercept_unary_unary(self, continuation: Callable[..., Any], client_call_details: Any, request: Any) -> Any:
        metadata = (*(client_call_details.metadata or ()), *self._metadata)
        return continuation(client_call_details._replace(metadata=metadata), request)

    intercept_unary_stream = intercept_unary_unary
