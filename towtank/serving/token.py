"""The token of the gRPC service. It comes from the environment, since any user of a machine can read its argv."""

import os
import re

from towtank.errors import InputError
from towtank.serving.address import Address

VARIABLE = "TOWTANK_TOKEN"
HEADER = "authorization"
_MAKE_ONE = f"export {VARIABLE}=$(openssl rand -hex 24)"


def own_token() -> str | None:
    """This process's token, if it was given one. Raises InputError, which never quotes it."""
    token = os.environ.get(VARIABLE, "").strip()
    if token and not re.fullmatch(r"[!-~]{16,1000}", token):
        raise InputError(f"{VARIABLE} should be 16 to 1,000 ASCII characters with no space; try `{_MAKE_ONE}`")
    return token or None


def check_protected(address: Address, token: str | None) -> None:
    """Raises InputError if other machines could call a service at this address without a token."""
    if token is None and not address.is_loopback:
        raise InputError(
            f"--listen: {address} is not loopback, so the service needs a token; "
            f"run `{_MAKE_ONE}`, and give its clients the same variable"
        )


def call_metadata() -> tuple[tuple[str, str], ...]:
    """What a client sends with each call. Raises InputError."""
    return ((HEADER, f"Bearer {token}"),) if (token := own_token()) else ()
