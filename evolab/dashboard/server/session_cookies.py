"""The signed session cookie issued for a token. It identifies the visitor and does not contain the token."""

import hashlib
import hmac
import secrets

import itsdangerous
from starlette.requests import HTTPConnection

from evolab.jobs.tokens import Tokens

OWNER = "owner"
"""The owner's visitor id. Every other visitor is a guest with a random id."""
MAX_AGE_SECONDS = 90 * 24 * 3600


def get_cookie_name(tokens: Tokens) -> str:
    """Return a name unique to the data directory, since all ports of a host share the browser's cookies."""
    return "evolab-" + hashlib.sha256(tokens.signing.encode()).hexdigest()[:8]


def issue_cookie(tokens: Tokens, token: str, current_visitor: str | None) -> str | None:
    """Return a signed cookie value, or None if `token` is invalid.

    A guest who logs in again retains the id `current_visitor`.
    """
    if hmac.compare_digest(token.encode(), tokens.owner.encode()):
        visitor = OWNER
    elif hmac.compare_digest(token.encode(), tokens.guest.encode()):
        visitor = current_visitor if current_visitor and current_visitor != OWNER else secrets.token_hex(8)
    else:
        return None
    return _create_signer(tokens, visitor).sign(visitor).decode()


def authenticate_cookie(tokens: Tokens, request: HTTPConnection) -> str | None:
    """Return the visitor id in the cookie of `request`, or None if it is missing, forged or expired."""
    value = request.cookies.get(get_cookie_name(tokens), "")
    visitor = get_visitor(value)
    return visitor if _create_signer(tokens, visitor).validate(value, MAX_AGE_SECONDS) else None


def get_visitor(cookie_value: str) -> str:
    """Return the visitor id in `cookie_value` without validating its signature."""
    return cookie_value.partition(".")[0]


def _create_signer(tokens: Tokens, visitor: str) -> itsdangerous.TimestampSigner:
    """Create a signer salted with the token of `visitor`, so that renewing the token invalidates its cookies."""
    token = tokens.owner if visitor == OWNER else tokens.guest
    return itsdangerous.TimestampSigner(tokens.signing, token, digest_method=hashlib.sha256)
