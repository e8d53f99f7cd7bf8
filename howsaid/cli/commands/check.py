"""`howsaid check`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

DESCRIPTION = "Check a config and its corpora, and train nothing."


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on `parser`."""
    parser.add_argument("file", metavar="FILE", type=Path)


def run_command(arguments: Namespace) -> None:
    """Run the command with the parsed `arguments`."""
    from howsaid.cli.check import check_config

    check_config(arguments.file)
