"""ASGI middleware that authenticates every page, asset, download, upload and websocket before Streamlit."""

import contextlib

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from evolab.dashboard.server import login, session_cookies
from evolab.dashboard.server.config import ServerConfig
from evolab.dashboard.server.guests import filter_guest_messages, limit_guest_upload
from evolab.errors import EvolabError
from evolab.jobs.tokens import Tokens, read_tokens
from evolab.paths import get_data_directory

_VISITOR_HEADER = "x-evolab-visitor"
"""`config.toml` makes Streamlit expose this header in `st.user` and bind a session to the visitor who opened it."""
_POLICY_VIOLATION = 1008
_RESPONSE_HEADERS = {
    # Makes the browser block requests to other origins, and framing by other sites.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "form-action 'self'; frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AuthMiddleware:
    """Middleware that rejects foreign requests, handles login and restricts guests."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._config, self._data_directory = (
            app,
            ServerConfig.from_streamlit_options(),
            get_data_directory(),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await self._handle_websocket(scope, receive, send)
        else:
            handler = await self._select_handler(Request(scope, receive))
            await handler(scope, receive, _add_security_headers(send))

    async def _select_handler(self, request: Request) -> ASGIApp:
        """Return the ASGI app that handles `request`: a rejection, a login response or the wrapped app."""
        if rejection_reason := self._config.get_rejection_reason(request):
            return PlainTextResponse(rejection_reason, 403)
        if login.has_token(request):
            return await login.handle_login(request, self._config, self._load_tokens())
        if (visitor := self._authenticate_request(request)) is None:
            return login.render_login_page(request)
        return self._app if visitor == session_cookies.OWNER else limit_guest_upload(request, self._app)

    async def _handle_websocket(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        if (
            self._config.get_rejection_reason(request)
            or (visitor := self._authenticate_request(request)) is None
        ):
            await WebSocketClose(_POLICY_VIOLATION)(scope, receive, send)
            return

        async def receive_while_authenticated() -> Message:
            """Receive a message, or close the websocket if the visitor's token has been renewed."""
            message = await receive()
            if message["type"] != "websocket.receive" or self._authenticate_request(request) == visitor:
                return message
            await WebSocketClose(_POLICY_VIOLATION)(scope, receive, send)
            return {"type": "websocket.disconnect", "code": _POLICY_VIOLATION}

        # Streamlit would validate Origin and Host again, and query the internet for this machine's address to do so.
        headers = request.headers.mutablecopy()
        del headers["origin"]
        headers.update({"host": "localhost", _VISITOR_HEADER: visitor})
        filtered_receive = (
            receive_while_authenticated
            if visitor == session_cookies.OWNER
            else filter_guest_messages(receive_while_authenticated)
        )
        await self._app({**scope, "headers": headers.raw}, filtered_receive, _suppress_send_errors(send))

    def _authenticate_request(self, request: HTTPConnection) -> str | None:
        """Return `OWNER` or a guest id, or None if `request` is not authenticated."""
        if not self._config.requires_token:
            return session_cookies.OWNER
        visitor = (
            session_cookies.authenticate_cookie(tokens, request) if (tokens := self._load_tokens()) else None
        )
        return visitor if self._config.is_shared or visitor == session_cookies.OWNER else None

    def _load_tokens(self) -> Tokens | None:
        """Return the tokens, or None if they are not required or are unreadable.

        They are read on every call, since another process may renew them. Unreadable tokens authenticate nobody.
        """
        try:
            return read_tokens(self._data_directory) if self._config.requires_token else None
        except EvolabError:
            return None


def _suppress_send_errors(send: Send) -> Send:
    """Wrap `send` to ignore `OSError`.

    After a failed send, Streamlit treats a client disconnect as an error. Its next receive reports the disconnect
    anyway.
    """

    async def send_ignoring_errors(message: Message) -> None:
        with contextlib.suppress(OSError):
            await send(message)

    return send_ignoring_errors


def _add_security_headers(send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
        await send(message)

    return send_with_headers
