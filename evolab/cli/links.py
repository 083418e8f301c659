"""The `links` command."""

import click

from evolab.errors import InputError
lazy from evolab.jobs.server_registry import find_dashboard_url
lazy from evolab.jobs.tokens import ensure_tokens, read_tokens
lazy from evolab.paths import get_data_directory


@click.command()
@click.option(
    "--renew",
    multiple=True,
    type=click.Choice(["owner", "guest"]),
    help="Replace this token first. Its old link, and the browsers that used it, stop working at once.",
)
def links(renew: tuple[str, ...]) -> None:
    """Print the links that open a dashboard: yours, and if it is shared your guests'."""
    data_directory = get_data_directory()
    tokens, running_url = read_tokens(data_directory), find_dashboard_url(data_directory)
    if tokens is None or not (tokens.url or running_url or renew):
        raise InputError(
            f"No dashboard has shared the data directory {data_directory}. Start one with "
            "`evolab serve --address 0.0.0.0`, or set EVOLAB_HOME to the server's data directory."
        )
    if renew:
        tokens = ensure_tokens(data_directory, None, renew)
    if tokens.url:
        click.echo(tokens.format_links(tokens.url))
    if running_url and running_url != tokens.url:
        click.echo(f"Yours, to the running server: {tokens.format_owner_link(running_url)}")
