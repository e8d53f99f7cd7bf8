"""Running the packaged workflow on a user's config."""

import os
from pathlib import Path

from howsaid.config.yaml_file import read_yaml
from howsaid.cores import count_usable_cores
from howsaid.runtime.wrappers import provide_which
from howsaid.startup import suspend_gc

PACKAGE = Path(__file__).parents[1]
# A clone has the workflow beside the package, and a wheel has it inside.
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
PROFILE_DIRECTORY = ROOT / "workflow" / "profiles"


def run_workflow(config_path: Path, options: list[str]) -> None:
    """Run Snakemake in this process, so that it receives the signals and sets the exit status.

    Args:
        config_path: The config, whose directory becomes the working directory.
        options: Further command-line arguments for Snakemake.
    """
    read_yaml(config_path)
    argv = ["--snakefile", str(ROOT / "Snakefile"), "--configfile", config_path.name]
    argv += ["--workflow-profile", str(PROFILE_DIRECTORY / "default")]
    options = _resolve_profiles(options)
    if not any(
        option.startswith(("--profile", "--executor", "--jobs", "-j")) for option in options
    ):
        # A later --cores overrides this one.
        argv += ["--cores", str(count_usable_cores())]
    os.chdir(config_path.absolute().parent)
    provide_which()
    with suspend_gc():
        from snakemake.cli import main as run_snakemake

    run_snakemake([*argv, *options])


def _resolve_profiles(options: list[str]) -> list[str]:
    """Replace `slurm` with the packaged profile's path, and make other profiles' paths absolute."""
    arguments = [
        argument
        for option in options
        for argument in (option.split("=", 1) if option.startswith("--profile=") else [option])
    ]
    for index, argument in enumerate(arguments[1:], start=1):
        if arguments[index - 1] == "--profile" and argument == "slurm":
            arguments[index] = str(PROFILE_DIRECTORY / argument)
        elif arguments[index - 1] == "--profile" and Path(argument).exists():
            arguments[index] = str(Path(argument).absolute())
    return arguments
