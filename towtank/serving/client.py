"""Presents the service's token on each call of a Python client."""

from collections.abc import Callable
from typing import Any

import grpc

from towtank.serving.access import HEADER, own_token


def with_token(channel: grpc.Channel) -> grpc.Channel:
    """Without a token, it is the channel itself. Raises InputError."""
    token = own_token()
    return grpc.intercept_channel(channel, _AddToken(token)) if token else channel


class _AddToken(grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor):
    def __init__(self, token: str) -> None:
        self._header = (HEADER, f"Bearer {token}")

    def intercept_unary_unary(self, continuation: Callable[..., Any], client_call_details: Any, request: Any) -> Any:
        metadata = (*(client_call_details.metadata or ()), self._header)
        return continuation(client_call_details._replace(metadata=metadata), request)

    intercept_unary_stream = intercept_unary_unary
