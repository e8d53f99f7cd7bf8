"""Interpreter discovery, with mock interpreters."""

import shutil
import subprocess

import pytest

from tests.conftest import ROOT

VERSION = (ROOT / ".python-version").read_text().strip()


def write_interpreter(path, version):
    """Write a mock that prints `version`, or fails like a pyenv shim if that is None."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"""#!/bin/sh
        if [ "$1" = -I ]; then echo {version}; exit; fi
        mkdir -p "$4/bin"; cp "$0" "$4/bin/python"; cp "$0" "$4/bin/pip"
        echo "$0" >"$4/pyvenv.cfg"
        """
        if version
        else "#!/bin/sh\nexit 127\n"
    )
    path.chmod(0o755)
    return path


@pytest.fixture
def create_venv(tmp_path):
    tools = tmp_path / "tools"
    write_interpreter(tools / f"python{VERSION}", None)
    write_interpreter(tools / "python3", "3.99")
    for name in ("cat", "cp", "ls", "mkdir", "sed", "sh", "tr"):
        (tools / name).symlink_to(shutil.which(name))
    environment = {"PATH": f"{tools}:{tmp_path / 'my bin'}", "HOME": str(tmp_path)}
    command = [shutil.which("make"), f"VENV={tmp_path}/venv", f"{tmp_path}/venv/pyvenv.cfg"]
    return lambda: subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "location", [f"my bin/python{VERSION}", f".pyenv/versions/{VERSION}.1/bin/python"]
)
def test_make_skips_a_failing_shim_and_rebuilds_another_version(tmp_path, create_venv, location):
    interpreter = write_interpreter(tmp_path / location, VERSION)
    for name in ("python", "pip"):
        write_interpreter(tmp_path / "venv/bin" / name, "3.11")
    (tmp_path / "venv/pyvenv.cfg").touch()
    assert create_venv().returncode == 0
    assert (tmp_path / "venv/pyvenv.cfg").read_text() == f"{interpreter}\n"
    assert "Creating" not in create_venv().stdout


def test_make_says_how_to_install_a_missing_interpreter(tmp_path, create_venv):
    process = create_venv()
    assert process.returncode != 0
    assert f"pyenv install {VERSION}" in process.stderr
    assert not (tmp_path / "venv").exists()
