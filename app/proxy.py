"""Whose X-Forwarded-For is believed."""

import os
import socket
import struct
from pathlib import Path

ROUTES = Path("/proc/net/route")
# Docker hands on what reaches a published port from the gateway of the container's network, whose
# address it picks only when it makes that network.
GATEWAY = "gateway"


def trusted_addresses() -> list[str] | None:
    """Return FORWARDED_ALLOW_IPS, with the default route's address in place of the word `gateway`."""
    if not (listed := os.environ.get("FORWARDED_ALLOW_IPS")):
        return None
    entries = [entry.strip() for entry in listed.split(",")]
    return [address for entry in entries for address in (_gateways() if entry == GATEWAY else [entry])]


def _gateways() -> list[str]:
    routes = (line.split() for line in ROUTES.read_text().splitlines()[1:])
    return [
        socket.inet_ntoa(struct.pack("=I", int(gateway, 16)))
        for _, destination, gateway, *_ in routes
        if int(destination, 16) == 0 and int(gateway, 16)
    ]
