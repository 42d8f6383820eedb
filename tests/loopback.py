"""Keeping the tests' own process from reaching any host but this one.

An audit hook would do that too, but it would be called for every `id` and `open` as well.
"""

import functools
import ipaddress
import socket

import pytest

_LOCAL_NAMES = (None, "", "localhost")


def _address(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def guard(patch, attempts):
    """Make each look-up or connection that would leave the machine fail, and note it."""
    resolve = socket.getaddrinfo

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        name = host.decode() if isinstance(host, bytes) else host
        if name not in _LOCAL_NAMES and not flags & socket.AI_NUMERICHOST:
            try:  # An address in any spelling needs no look-up.
                return resolve(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)
            except socket.gaierror:
                attempts.append(f"A test tried to look up {name}")
                raise
        return resolve(host, port, family, type, proto, flags)

    def connect(self, real, to):
        if self.family in (socket.AF_INET, socket.AF_INET6) and to[0] not in _LOCAL_NAMES:
            address = _address(to[0])
            if not (address and address.is_loopback):
                attempts.append(f"A test tried to connect to {to[0]}")
                raise ConnectionRefusedError(attempts[-1])
        return real(self, to)

    patch.setattr(socket, "getaddrinfo", getaddrinfo)
    for name in ("connect", "connect_ex"):
        real = getattr(socket.socket, name)
        patch.setattr(socket.socket, name, functools.partialmethod(connect, real))


@pytest.fixture(autouse=True)
def only_loopback():
    attempts = []
    with pytest.MonkeyPatch.context() as patch:
        guard(patch, attempts)
        yield
    assert not attempts
