"""The server's startup and background tasks, which run whether or not a page is open."""

import contextlib
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from pathlib import Path

import click
import psutil

from evolab.dashboard import heap_trimming, warmup
from evolab.dashboard.server.config import ServerConfig, get_serve_option, is_loopback
from evolab.errors import EvolabError
from evolab.jobs.server_registry import register_server
from evolab.jobs.store import Store
from evolab.jobs.supervision import supervise_queue
from evolab.jobs.tokens import Tokens, ensure_tokens, write_redirect_page
from evolab.storage.suspend_guard import install_suspend_handler


@contextlib.asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """Print the dashboard's URL, then run heap trimming, queue supervision and warm-up until shutdown."""
    config = ServerConfig.from_streamlit_options()
    try:
        store = Store()
        tokens = (
            ensure_tokens(store.directory, config.url if config.is_shared else None)
            if config.requires_token
            else None
        )
    except EvolabError as error:
        click.echo(f"Error: {error}", err=True)
        os._exit(1)  # Uvicorn would print any exception, even `SystemExit`, as a traceback.
    click.echo(
        _format_startup_message(config, tokens)
        if tokens
        else f"The dashboard is at {config.url}, for you on this machine."
    )
    if get_serve_option("browser") and not config.is_shared:
        threading.Thread(target=_open_browser, args=[config, tokens, store.directory], daemon=True).start()
    with (
        heap_trimming.trim_heap_periodically(),
        install_suspend_handler(),
        supervise_queue(store),
        register_server(store.directory, config.url),
    ):
        warmup.start_warmup()
        yield


def _open_browser(config: ServerConfig, tokens: Tokens | None, data_directory: Path) -> None:
    """Open the dashboard in a browser.

    The token is passed through a redirect file, never on the browser's command line, which other users can list.
    """
    url = config.url
    if tokens is not None:
        # If the file cannot be written, the plain URL opens the login form.
        with contextlib.suppress(OSError):
            url = write_redirect_page(data_directory, tokens.format_owner_link(config.url)).as_uri()
    webbrowser.open(url)


def _format_startup_message(config: ServerConfig, tokens: Tokens) -> str:
    """Return the startup message of a server that requires a token.

    It omits the tokens unless stdout is a terminal, since other output goes to a log such as systemd's journal.
    """
    lines = [f"The dashboard is at {config.url}, and needs a token."]
    if not sys.stdout.isatty():
        lines.append("`evolab links` prints the links that open it.")
    elif config.is_shared:
        lines.append(tokens.format_links(config.url))
    else:
        lines.append(f"Open {tokens.format_owner_link(config.url)}")
    if config.has_wildcard_address and not config.public_url and (addresses := _list_network_addresses()):
        lines.append(f"Where that host name is unknown, use its address: {', '.join(addresses)}.")
    return "\n".join(lines)


def _list_network_addresses() -> list[str]:
    """Return this machine's non-loopback IPv4 addresses."""
    entries = (entry for interface in psutil.net_if_addrs().values() for entry in interface)
    return [
        entry.address
        for entry in entries
        if entry.family == socket.AF_INET and not is_loopback(entry.address)
    ]
