"""Command-line entry point for a benchmark whose parts are functions of a run count."""

import argparse


def run_benchmarks(description, functions, default_run_count):
    """Call the `functions` named on the command line, or all.

    A function's name is its part's name, and its docstring is printed as the heading.
    """
    parts = {part.__name__.replace("_", "-"): part for part in functions}
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument("--runs", type=int, default=default_run_count)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown)}")
    for name in arguments.parts or parts:
        print(f"\n{parts[name].__doc__}")
        parts[name](arguments.runs)
