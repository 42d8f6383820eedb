import socket

import pytest

from tests import loopback


def test_what_would_leave_the_machine_is_stopped_and_noted():
    """Mocks stand below the guard, so nothing is sent even if it lets something through."""
    passed, attempts = [], []

    def resolve(host, port, family, kind, proto, flags):
        if flags & socket.AI_NUMERICHOST:
            raise socket.gaierror
        passed.append(host)

    with pytest.MonkeyPatch.context() as patch, socket.socket() as connection:
        patch.setattr(socket, "getaddrinfo", resolve)
        patch.setattr(socket.socket, "connect", lambda self, to: passed.append(to[0]))
        loopback.guard(patch, attempts)
        socket.getaddrinfo("localhost", 1)
        connection.connect(("127.0.0.1", 1))
        with pytest.raises(socket.gaierror):
            socket.getaddrinfo("a.invalid", 1)
        with pytest.raises(ConnectionRefusedError):
            connection.connect(("192.0.2.1", 1))
    assert passed == ["localhost", "127.0.0.1"] and len(attempts) == 2
