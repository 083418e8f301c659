"""The server's listening address, which determines the accepted requests and whether they need a token."""

import dataclasses
import ipaddress
import os
import re
import socket
from typing import Literal, Self
from urllib.parse import urlsplit

import streamlit as st
from starlette.requests import HTTPConnection

from evolab.dashboard.server.peers import can_identify_users, is_another_user

_WILDCARD_ADDRESSES = ("", "0.0.0.0", "::")
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip")
_STATIC_ASSET_PATTERN = re.compile(r"/static/(js|css|media)/\w[\w.-]*")


def get_serve_option(name: Literal["url", "scheduler", "browser"]) -> str | None:
    """Return the value of the `evolab serve` option `name`, or None if it is unset."""
    return os.environ.get(f"EVOLAB_SERVE_{name.upper()}") or None


@dataclasses.dataclass(frozen=True)
class ServerConfig:
    """The server's address, port, public URL, base path and TLS state."""

    address: str
    port: int
    public_url: str | None = None
    path: str = ""
    tls: bool = False

    @classmethod
    def from_streamlit_options(cls) -> Self:
        """Build the config from Streamlit's effective options, whether set by flag, environment or file."""
        return cls(
            st.get_option("server.address") or "",
            st.get_option("server.port"),
            get_serve_option("url"),
            st.get_option("server.baseUrlPath").strip("/"),
            bool(st.get_option("server.sslCertFile")),
        )

    @property
    def is_shared(self) -> bool:
        """Whether the server has a public URL or a non-loopback address.

        If so, every request needs a token, including loopback requests, since a proxy's arrive that way.
        """
        return self.public_url is not None or not is_loopback(self.address)

    @property
    def requires_token(self) -> bool:
        """An unshared server also requires one if it cannot distinguish its owner from other local users."""
        return self.is_shared or not can_identify_users()

    @property
    def has_wildcard_address(self) -> bool:
        return self.address in _WILDCARD_ADDRESSES

    @property
    def url(self) -> str:
        name = socket.gethostname().lower() if self.has_wildcard_address else self.address
        host = f"[{name}]" if ":" in name else name
        direct_url = f"{'https' if self.tls else 'http'}://{host}:{self.port}/{self.path}"
        return (self.public_url or direct_url).rstrip("/") + "/"

    def get_rejection_reason(self, request: HTTPConnection) -> str | None:
        """Return why `request` is rejected regardless of its token, or None if it is not."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_allowed_host(host):
            return "This dashboard does not answer to that host name. Its owner can name it with --url."
        # Cookies are sent to every port of a host, so a different port also counts as a foreign origin.
        public_origin = "{0.scheme}://{0.netloc}".format(urlsplit(self.url))
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", public_origin):
            return "This dashboard does not answer to pages from another origin."
        if not self.is_shared and not _is_direct_request(request):
            return "This dashboard is for its own machine. To share it through a proxy, start it with --url."
        if not self.is_shared and self._is_from_another_user(request):
            return "This dashboard is for the user who started it. To share it, start it with --url."
        return None

    def _is_from_another_user(self, request: HTTPConnection) -> bool:
        """Return whether another local user sent `request`.

        Streamlit's public static assets are exempt: the lookup takes milliseconds, and a page load requests about a
        hundred of them.
        """
        path = request.scope["path"].removeprefix(f"/{self.path}" if self.path else "")
        return not _STATIC_ASSET_PATTERN.fullmatch(path) and is_another_user(
            request.scope["client"], request.scope["server"]
        )

    def _is_allowed_host(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        if is_loopback(name) or name == urlsplit(self.url).hostname:
            return True
        # The domain is not checked, as that would need a DNS query. The token provides the protection.
        is_local_hostname = name.partition(".")[0] == socket.gethostname().lower().partition(".")[0]
        return not is_loopback(self.address) and (is_local_hostname or _parse_ip_address(name) is not None)


def is_loopback(name: str) -> bool:
    address = _parse_ip_address(name)
    return name == "localhost" or (address is not None and address.is_loopback)


def _parse_ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_direct_request(request: HTTPConnection) -> bool:
    """Return whether `request` came from loopback without a proxy.

    An nginx with default settings adds no proxy header, but uses HTTP/1.0, which no browser does.
    """
    has_proxy_header = any(name.startswith(_PROXY_HEADERS) for name in request.headers)
    is_loopback_client = request.client is not None and is_loopback(request.client.host)
    return is_loopback_client and not has_proxy_header and request.scope.get("http_version") != "1.0"
