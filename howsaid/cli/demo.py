"""Copying the packaged demo into a user's directory."""

import filecmp
import shutil
from pathlib import Path

from howsaid.cli.run import ROOT
from howsaid.errors import UserError, format_list


def write_demo(directory: Path) -> Path:
    """Copy the demo's config and corpora into `directory`, and return the config's path.

    A copy that an earlier call completed is left as it is, with any edits.

    Raises:
        UserError: If a file of the user's has the name of one of the demo's.
    """
    config_path = directory / "config.yaml"
    if config_path.exists() and (directory / "demo" / "SYNTHETIC").exists():
        return config_path
    # The config is last, so that an interrupted copy is resumed.
    sources = [
        *(p for p in (ROOT / "demo").rglob("*") if p.is_file() and p.suffix not in (".py", ".pyc")),
        ROOT / "config.yaml",
    ]
    sources_by_target = {directory / source.relative_to(ROOT): source for source in sources}
    try:
        conflicts = [
            target
            for target, source in sources_by_target.items()
            if target.exists(follow_symlinks=False)
            and not filecmp.cmp(source, target, shallow=False)
        ]
        if conflicts:
            raise UserError(
                f"the demo would overwrite {format_list(conflicts, limit=3)}. "
                "Name another directory: `howsaid demo DIR`."
            )
        for target, source in sources_by_target.items():
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
    except OSError as error:
        raise UserError(f"Cannot write the demo into {directory}: {error}") from error
    return config_path
