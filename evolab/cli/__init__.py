"""The `evolab` command. Each subcommand imports what it needs lazily, so that `--help` is instant."""

from typing import Any

import click

from evolab.cli.compare import compare
from evolab.cli.evaluate import evaluate
from evolab.cli.jobs import jobs
from evolab.cli.limits import limits
from evolab.cli.links import links
from evolab.cli.payoff import payoff
from evolab.cli.reproduce import reproduce
from evolab.cli.run import run
from evolab.cli.serve import serve, server_options
from evolab.cli.solve import solve
from evolab.cli.space import space
from evolab.cli.tune import race, tune
from evolab.errors import EvolabError, InputError
from evolab.platform_support import configure_output_encoding
from evolab.storage.suspend_guard import install_suspend_handler


class _EvolabGroup(click.Group):
    """A group that maps errors to a message and exit code: 2 for invalid input, 1 for a failure, 130 for Ctrl-C."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        configure_output_encoding()
        return super().main(*args, **kwargs)

    def invoke(self, context: click.Context) -> Any:
        try:
            with install_suspend_handler():
                return super().invoke(context)
        except EvolabError as error:
            click.echo(f"Error: {error}", err=True)
            context.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            click.echo("Stopped. Finished runs are kept: the same command goes on from them.", err=True)
            context.exit(130)


@click.group(
    cls=_EvolabGroup,
    commands=[
        serve,
        links,
        evaluate,
        run,
        tune,
        space,
        race,
        solve,
        payoff,
        compare,
        reproduce,
        jobs,
        limits,
    ],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@server_options
@click.version_option(package_name="evolab")
@click.pass_context
def main(context: click.Context, /, **server_arguments: Any) -> None:
    """Tune an evolutionary algorithm's parameters, or do without them.

    With no command, it opens the dashboard. EVOLAB_HOME names the data directory.
    """
    if context.invoked_subcommand is None:
        context.invoke(serve, **server_arguments)
    context.default_map = {"serve": server_arguments}
