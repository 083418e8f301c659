"""Identification of the user who owns a loopback client socket. Only Linux exposes this without privileges."""

import functools
import ipaddress
import os
import platform
import struct
import sys
from pathlib import Path

type Address = tuple[str, int]

_SOCKET_TABLE_DIRECTORY = Path("/proc/self/net")
_IPV4_MAPPED_PREFIX = "::ffff:"
_ROOT_UID = 0


@functools.cache
def can_identify_users() -> bool:
    """Return whether the socket tables list each client's uid. Under WSL they may omit a Windows browser's sockets."""
    is_wsl = "microsoft" in platform.release().lower()
    return sys.platform == "linux" and not is_wsl and os.access(_SOCKET_TABLE_DIRECTORY / "tcp", os.R_OK)


def is_another_user(client: Address, server: Address) -> bool:
    """Return whether the socket at `client` belongs to a user other than the server's.

    Root is exempt, as it can read the data directory anyway. A closed client socket counts as another user's.
    """
    if sys.platform == "linux" and can_identify_users():
        return _find_client_uid(client, server) not in (os.geteuid(), _ROOT_UID)
    return False


def _find_client_uid(client: Address, server: Address) -> int | None:
    """Return the uid that owns the client socket, or None if it is closed or not listed.

    An IPv6 socket connected to an IPv4 address is listed in `tcp6`.
    """
    for table, prefix in (
        (_SOCKET_TABLE_DIRECTORY / "tcp", ""),
        (_SOCKET_TABLE_DIRECTORY / "tcp6", _IPV4_MAPPED_PREFIX),
    ):
        address_pair = f" {_format_socket_address(client, prefix)} {_format_socket_address(server, prefix)} "
        for line in table.read_text().splitlines() if table.exists() else []:
            if address_pair in line:
                uid, _, inode = map(int, line.split()[7:10])
                # A closed socket has inode 0, and may be listed with uid 0.
                return uid if inode else None
    return None


def _format_socket_address(address: Address, ipv4_prefix: str) -> str:
    """Format `address` in the hexadecimal notation of `/proc/net/tcp`, prefixing an IPv4 host with `ipv4_prefix`."""
    host, port = address[0].removeprefix(_IPV4_MAPPED_PREFIX), address[1]
    packed = ipaddress.ip_address(host if ":" in host else ipv4_prefix + host).packed
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed)) + f":{port:04X}"
