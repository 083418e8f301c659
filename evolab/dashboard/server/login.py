"""The exchange of a token, from a link or the login form, for a session cookie."""

import html
import string
from pathlib import Path
from urllib.parse import parse_qs, quote, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from evolab.dashboard.server import session_cookies
from evolab.dashboard.server.config import ServerConfig
from evolab.jobs.tokens import Tokens

_PAGE_TEMPLATE = string.Template(Path(__file__).with_name("login.html").read_text(encoding="utf-8"))
_MAX_FORM_BYTES = 4096
_INVALID_TOKEN_MESSAGE = "That token is wrong, or has been renewed."
_NOT_SHARED_MESSAGE = "That is the guests' token, and this dashboard is not shared."


def has_token(request: Request) -> bool:
    """Return whether `request` is a login attempt. Streamlit posts no URL-encoded forms itself."""
    is_form_encoded = request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
    return "token" in request.query_params or (request.method == "POST" and is_form_encoded)


async def handle_login(request: Request, config: ServerConfig, tokens: Tokens | None) -> Response:
    """Set the session cookie and redirect, or return the login page if the token is rejected.

    The redirect target is the same URL without the token, so that shared links do not contain it.
    """
    response = RedirectResponse(_build_url_without_token(request), 303, {"Cache-Control": "no-store"})
    if tokens is None:
        return response
    current_visitor = session_cookies.authenticate_cookie(tokens, request)
    cookie_value = session_cookies.issue_cookie(tokens, await _read_token(request), current_visitor)
    if (
        not config.is_shared
        and cookie_value is not None
        and session_cookies.get_visitor(cookie_value) != session_cookies.OWNER
    ):
        return render_login_page(request, _NOT_SHARED_MESSAGE)
    if cookie_value is None:
        return response if current_visitor else render_login_page(request, _INVALID_TOKEN_MESSAGE)
    secure = config.url.startswith("https:") or request.url.scheme == "https"
    name, path = session_cookies.get_cookie_name(tokens), f"/{config.path}"
    # With `samesite="strict"`, a link opened from an email would be sent without the cookie.
    response.set_cookie(
        name,
        cookie_value,
        session_cookies.MAX_AGE_SECONDS,
        path=path,
        secure=secure,
        httponly=True,
        samesite="lax",
    )
    return response


def render_login_page(request: Request, error_message: str = "") -> Response:
    page = _PAGE_TEMPLATE.substitute(
        action=html.escape(_build_url_without_token(request)), fault=error_message
    )
    return HTMLResponse(page, 401, {"Cache-Control": "no-store"})


async def _read_token(request: Request) -> str:
    """Return the token from the query or the posted form, whose field also accepts a full link."""
    if request.method != "POST":
        return request.query_params["token"]
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            return ""
    return parse_qs(body.decode("latin-1")).get("token", [""])[0].rpartition("token=")[2].strip()


def _build_url_without_token(request: Request) -> str:
    """Return the path and query of `request` without the `token` parameter.

    It has exactly one leading slash, since a browser parses `//name` as another host.
    """
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
    return "/" + quote(request.scope["path"].lstrip("/")) + (f"?{query}" if query else "")
