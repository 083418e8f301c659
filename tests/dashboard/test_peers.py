"""Identification of a connection's user, on real sockets."""

import os
import socket
import sys

import pytest

from evolab.dashboard.server.peers import is_another_user

NOBODY_UID, SERVER_UID = 65534, 1234
REQUIRES_LINUX_ROOT = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root can give a socket to another user"
)
pytestmark = REQUIRES_LINUX_ROOT


def connect_as_user(address, uid):
    client_socket = socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
    os.fchown(client_socket.fileno(), uid, -1)
    client_socket.connect(address)
    return client_socket


@pytest.fixture(
    params=[("127.0.0.1",) * 2, ("127.0.0.5",) * 2, ("::1",) * 2, ("127.0.0.1", "::ffff:127.0.0.1")], ids=str
)
def open_connection(request, monkeypatch):
    """Yield a function that connects as `uid`.

    It returns the client socket, and the client and server addresses as the server sees them.
    """
    listen_host, connect_host = request.param
    monkeypatch.setattr(os, "geteuid", lambda: SERVER_UID)
    sockets = []

    def connect(uid):
        try:
            family = socket.AF_INET6 if ":" in listen_host else socket.AF_INET
            sockets.append(server := socket.create_server((listen_host, 0), family=family))
            sockets.append(client := connect_as_user((connect_host, server.getsockname()[1]), uid))
        except OSError:
            assert ":" in connect_host
            pytest.skip("there is no IPv6")
        sockets.append(accepted := server.accept()[0])
        return client, (accepted.getpeername()[:2], accepted.getsockname()[:2])

    yield connect
    for open_socket in sockets:
        open_socket.close()


@pytest.mark.parametrize(("uid", "expected"), [(SERVER_UID, False), (0, False), (NOBODY_UID, True)])
def test_is_another_user_is_false_only_for_server_user_and_root(open_connection, uid, expected):
    _, addresses = open_connection(uid)
    assert is_another_user(*addresses) == expected


def test_is_another_user_after_client_closes_is_true(open_connection):
    client, addresses = open_connection(NOBODY_UID)
    client.close()
    assert is_another_user(*addresses)
