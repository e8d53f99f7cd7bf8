"""`howsaid run`."""

from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

DESCRIPTION = "Run a config's studies in its directory. Other options go to Snakemake."


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on `parser`."""
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("options", nargs=REMAINDER, help="such as -n or --profile slurm")


def run_command(arguments: Namespace) -> None:
    """Run the command with the parsed `arguments`."""
    from howsaid.cli.run import run_workflow

    run_workflow(arguments.file, arguments.options)
