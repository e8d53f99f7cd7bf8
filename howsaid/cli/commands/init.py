"""`howsaid init`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

DESCRIPTION = "Print a config for the corpus at PATH."


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on `parser`."""
    parser.add_argument("path", metavar="PATH", type=Path)


def run_command(arguments: Namespace) -> None:
    """Run the command with the parsed `arguments`."""
    from howsaid.cli.init import propose_config

    print(propose_config(arguments.path), end="")
