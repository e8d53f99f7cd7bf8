"""`howsaid demo`."""

from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

DEFAULT_DIRECTORY = "howsaid-demo"
DESCRIPTION = "Write the synthetic demo into DIR and run it."


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on `parser`."""
    parser.add_argument("directory", metavar="DIR", type=Path, nargs="?", default=DEFAULT_DIRECTORY)
    parser.add_argument("options", nargs=REMAINDER, help="options for Snakemake")


def insert_default_directory(argv: list[str]) -> list[str]:
    """Prepend DIR to `argv` if it starts with an option: argparse forwards only those after DIR."""
    has_option_first = argv and argv[0].startswith("-") and argv[0] not in ("-h", "--help")
    return [DEFAULT_DIRECTORY, *argv] if has_option_first else argv


def run_command(arguments: Namespace) -> None:
    """Run the command with the parsed `arguments`."""
    from howsaid.cli.demo import write_demo
    from howsaid.cli.run import run_workflow

    run_workflow(write_demo(arguments.directory), arguments.options)
