"""Where the gRPC service listens, and the token that guards it.

The token comes from the environment, since any user of a machine can read a process's arguments.
"""

import ipaddress
import os
import re
from typing import NamedTuple

from towtank.errors import InputError

LOOPBACK = "127.0.0.1"
SERVICE_PORT, METRICS_PORT = 50051, 9464
VARIABLE = "TOWTANK_TOKEN"
HEADER = "authorization"
_MAKE_ONE = f"export {VARIABLE}=$(openssl rand -hex 24)"


class Address(NamedTuple):
    host: str
    # Zero for any free port.
    port: int

    @classmethod
    def parse(cls, flag: str, text: str) -> "Address":
        """`HOST:PORT`, `[::1]:PORT`, or a port alone for loopback."""
        form = re.fullmatch(r"(?:(?:\[([0-9A-Fa-f:.]+)]|([\w.-]*)):)?(\d{1,5})", text.strip(), re.A)
        if form is None or int(form[3]) > 65535:
            raise InputError(f"{flag} {text}: write it as HOST:PORT, like {LOOPBACK}:{SERVICE_PORT}")
        return cls(form[1] or form[2] or LOOPBACK, int(form[3]))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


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
