"""`python -m evolab` is the `evolab` command."""

from evolab.cli import main

main(prog_name="evolab")
