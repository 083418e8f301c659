"""The `serve` command."""

import errno
import os
import re
import socket
import sys
from pathlib import Path

import click
lazy from streamlit.web import cli

from evolab.cli.options import combine_options
from evolab.errors import InputError
lazy from evolab.cluster.dask import check_address
lazy from evolab.manifest import register_manifest_directories
lazy from evolab.paths import PACKAGE_DIRECTORY

_URL_PATTERN = re.compile(
    r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?((?:/[\w.~@-]+)*)/?", re.I | re.A
)
_DEFAULT_PORTS = {"http": "80", "https": "443"}

server_options = combine_options(
    click.option("--port", type=click.IntRange(1, 65535), help="[default: the first free one from 8501]"),
    click.option(
        "--address",
        default="127.0.0.1",
        show_default=True,
        help="The address to listen on; 0.0.0.0 is all. On any but a loopback one, visitors need a token.",
    ),
    click.option(
        "--url", help="Where visitors find it, such as a proxy's https://lab.example/. They need a token."
    ),
    click.option(
        "--browser/--no-browser",
        default=True,
        help="Open the dashboard in a browser, if there is a screen and it is not shared.",
    ),
    click.option(
        "--offer",
        multiple=True,
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        metavar="FOLDER",
        help="Offer in the forms the targets and problems that FOLDER/evolab.toml lists.",
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Make the runs of the owner's jobs on this Dask cluster."
    ),
)


@click.command()
@server_options
def serve(
    port: int | None,
    address: str,
    url: str | None,
    browser: bool,
    offer: tuple[Path, ...],
    scheduler: str | None,
) -> None:
    """Open the dashboard. By default it is for you on this machine."""
    origin, path = ("", "") if url is None else _split_url(url)
    _check_can_listen(address, port)
    if scheduler is not None:
        check_address(scheduler)  # Only the syntax: after a reboot the scheduler may start later.
    register_manifest_directories(offer)
    has_display = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    os.environ.update(
        EVOLAB_SERVE_URL=origin + path,
        EVOLAB_SERVE_SCHEDULER=scheduler or "",
        EVOLAB_SERVE_BROWSER="yes" if browser and has_display else "",
    )
    flags = [f"--server.address={address}", f"--server.baseUrlPath={path}"]
    flags += [] if port is None else [f"--server.port={port}"]
    root = PACKAGE_DIRECTORY / "site" if (PACKAGE_DIRECTORY / "site").is_dir() else PACKAGE_DIRECTORY.parent

    # The rest of the configuration is in `.streamlit/`, which Streamlit reads from beside the script.
    cli.main(["run", str(root / "app.py"), *flags], prog_name="streamlit")


def _split_url(url: str) -> tuple[str, str]:
    """Return the origin of `url`, normalized as a browser sends it, and its path."""
    if (match := _URL_PATTERN.fullmatch(url)) is None:
        raise InputError(f"--url looks like https://lab.example/ or http://lab:8501/evolab/, not {url!r}.")
    scheme, host, port = match[1].lower(), match[2].lower(), match[3]
    return f"{scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[scheme]) else f":{port}"), match[4]


def _check_can_listen(address: str, port: int | None) -> None:
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        socket.create_server((address, port or 0), family=family).close()
    except (OSError, TypeError) as error:
        if isinstance(error, OSError) and error.errno in (errno.EADDRINUSE, errno.EACCES):
            raise InputError(
                f"Cannot listen on port {port}: {os.strerror(error.errno)}. Choose another --port."
            ) from None
        raise InputError(
            f"{address!r} is not an address of this machine. --address 0.0.0.0 listens on all that are."
        ) from None
