"""Dashboard access tokens. They are stored in the data directory, so links survive a restart."""

import dataclasses
import html
import json
import os
import secrets
import tempfile
from collections.abc import Collection
from pathlib import Path

import filelock

from evolab.errors import EvolabError

_TOKENS_FILENAME = "tokens.json"
_REDIRECT_FILE = "tokens.html"


def _generate_token() -> str:
    return secrets.token_hex(24)


@dataclasses.dataclass(frozen=True, repr=False)
class Tokens:
    url: str | None
    """The URL of the last shared server, or None if only unshared servers have used the tokens."""
    owner: str
    guest: str
    signing: str
    """The cookie signing key. It is never sent to a browser, so one guest cannot impersonate another."""

    def format_owner_link(self, url: str) -> str:
        return f"{url}?token={self.owner}"

    def format_links(self, url: str) -> str:
        """Return the owner and guest links to the shared server at `url`."""
        return f"Yours:      {self.format_owner_link(url)}\nFor guests: {url}?token={self.guest}"


def read_tokens(data_directory: Path) -> Tokens | None:
    """Return the stored tokens, or None if no server on `data_directory` has required one."""
    path = data_directory / _TOKENS_FILENAME
    try:
        tokens = Tokens(**json.loads(path.read_bytes()))
        values = [tokens.owner, tokens.guest, tokens.signing]
        if tokens.url is not None:
            values.append(tokens.url)
        if not all(isinstance(value, str) and value for value in values):
            raise ValueError("a token is empty")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise EvolabError(f"Cannot read {path}: {error.strerror}.") from None
    except TypeError, ValueError:
        raise EvolabError(
            f"{path} is damaged. Delete it, and a server that starts makes new links."
        ) from None
    return tokens


def ensure_tokens(data_directory: Path, url: str | None, rotated_roles: Collection[str] = ()) -> Tokens:
    """Return the tokens, creating them if necessary and regenerating those of `rotated_roles`.

    `url` is the URL of a shared server. None leaves the stored URL unchanged.
    """
    try:
        with filelock.FileLock(data_directory / "locks" / _TOKENS_FILENAME):
            stored_tokens = read_tokens(data_directory)
            tokens = stored_tokens or Tokens(url, _generate_token(), _generate_token(), _generate_token())
            tokens = dataclasses.replace(
                tokens, url=url or tokens.url, **{role: _generate_token() for role in rotated_roles}
            )
            if tokens != stored_tokens:
                _write_private_file(data_directory / _TOKENS_FILENAME, json.dumps(vars(tokens), indent=2))
    except OSError as error:
        raise EvolabError(f"Cannot write {data_directory / _TOKENS_FILENAME}: {error.strerror}.") from None
    return tokens


def write_redirect_page(data_directory: Path, link: str) -> Path:
    """Write a private HTML file that redirects to `link`, and return its absolute path.

    A browser is launched with this file, because other users can read a link in its command line.
    """
    escaped_link = html.escape(link)
    path = data_directory.absolute() / _REDIRECT_FILE
    _write_private_file(
        path,
        f'<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="1;url={escaped_link}">'
        f'<title>evolab</title><a href="{escaped_link}">Open the dashboard</a>',
    )
    return path


def _write_private_file(path: Path, text: str) -> None:
    """Replace `path` atomically. The temporary file is created with mode 0600."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=path.name)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
