"""The `howsaid` command."""

import argparse
import importlib.metadata
import sys

from howsaid.cli.commands import check, clean, demo, init, predict, run
from howsaid.errors import UserError

COMMANDS = {
    "init": init,
    "check": check,
    "run": run,
    "demo": demo,
    "predict": predict,
    "clean": clean,
}


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="howsaid", description="From recordings to results on speech emotion and prosody."
    )
    version = importlib.metadata.version("howsaid")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.add_arguments(
            subparsers.add_parser(
                name, help=module.DESCRIPTION, description=module.DESCRIPTION, allow_abbrev=False
            )
        )

    name, *remainder = argv or [""]
    if name == "demo":
        return parser.parse_args([name, *demo.insert_default_directory(remainder)])
    if name in COMMANDS and name != "run":
        # Unlike `parse_args`, this accepts further files after an option.
        namespace = argparse.Namespace(command=name)
        return subparsers.choices[name].parse_intermixed_args(remainder, namespace)
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> None:
    """Run the command in `argv`, by default the process's arguments."""
    try:
        arguments = _parse_arguments(sys.argv[1:] if argv is None else argv)
        COMMANDS[vars(arguments).pop("command")].run_command(arguments)
    except UserError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
