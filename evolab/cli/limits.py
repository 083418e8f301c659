"""The `limits` command."""

import dataclasses
import json

import click

from evolab.cli import options
from evolab.formatting import format_option_name
lazy from evolab.jobs.limits import QueueLimits, update_limits
lazy from evolab.jobs.store import Store

_LIMIT_DESCRIPTIONS = {
    "cores": "Cores that all background workers share.",
    "queue": "Unfinished background jobs.",
    "job_days": "The expected length of a background job.",
    "disk_gigabytes": "The data directory's size, past which no job is queued.",
    "guest_seconds": "The expected length of a guest's job.",
    "guest_jobs": "Unfinished jobs of one guest.",
    "guest_queue": "Unfinished jobs of all guests.",
}


@click.command()
@options.combine_options(
    *(
        click.option(format_option_name(name), type=int, metavar="N", help=description)
        for name, description in _LIMIT_DESCRIPTIONS.items()
    ),
    options.json_option,
)
def limits(as_json: bool, **arguments: int | None) -> None:
    """Show or change the cores and limits of the data directory's queue. A change lasts, and needs no restart."""
    store = Store()
    if changes := {name: value for name, value in arguments.items() if value is not None}:
        update_limits(store, **changes)
    current_limits = QueueLimits.from_store(store)
    values = dataclasses.asdict(current_limits) | {"cores": current_limits.usable_core_count}
    lines = (
        f"{name.replace('_', '-'):15}{value:>7,}  {_LIMIT_DESCRIPTIONS[name]}"
        for name, value in values.items()
    )
    click.echo(json.dumps(values) if as_json else "\n".join(lines))
