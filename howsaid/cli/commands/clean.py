"""`howsaid clean`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

DESCRIPTION = "Show the space that superseded work takes."


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on `parser`."""
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="the configs to clean")
    parser.add_argument("--delete", action="store_true", help="free the space")


def run_command(arguments: Namespace) -> None:
    """Run the command with the parsed `arguments`."""
    from howsaid.cli.clean import clean_cache

    clean_cache(arguments.files, arguments.delete)
