"""An address to listen on."""

import ipaddress
import re
from typing import NamedTuple

from towtank.errors import InputError

LOOPBACK = "127.0.0.1"
SERVICE_PORT, METRICS_PORT = 50051, 9464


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
