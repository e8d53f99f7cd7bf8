import importlib.metadata
import itertools
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import venv
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import ROOT, Project
from tests.workflow.reference_run import PREDICTIONS, copy_features, read_predictions, write_studies

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def run_command(*command, cwd=ROOT):
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A new repository with the working tree, including its uncommitted changes."""
    directory = tmp_path_factory.mktemp("repository")
    for name in run_command("git", "ls-files", "-z", "-co", "--exclude-standard").split("\0")[:-1]:
        if (ROOT / name).exists():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name, follow_symlinks=False)
    run_command("git", "init", cwd=directory)
    run_command("git", "add", ".", cwd=directory)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    run_command("git", *author, "commit", "--no-gpg-sign", "--message", "Test", cwd=directory)
    return directory


@pytest.fixture(scope="module")
def dist(repository, tmp_path_factory):
    """Build the sdist, and the wheel from it."""
    directory = tmp_path_factory.mktemp("dist")
    run_command(sys.executable, "-m", "build", "--no-isolation", "--outdir", directory, repository)
    return directory


class Environment:
    """A virtual environment without howsaid, which imports libraries from the current one."""

    def __init__(self, directory):
        venv.create(directory, symlinks=True)
        self.python, self.howsaid = directory / "bin" / "python", directory / "bin" / "howsaid"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": directory}))
        (self.packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))

    def install_package(self, source):
        options = ("--no-deps", "--no-index", "--no-build-isolation", "--force-reinstall")
        run_command(self.python, "-I", "-m", "pip", "install", *options, source)


def read_installed_files(environment):
    paths = environment.packages.glob("*howsaid/**/*")
    return {p: p.read_bytes() for p in paths if p.is_file() and p.parent.name != "__pycache__"}


def test_an_installed_package_runs_outside_the_checkout(
    repository, dist, reference_project, tmp_path
):
    environment = Environment(tmp_path / "Dana's (new) environment")
    environment.install_package(next(dist.glob("*.whl")))
    wheel_files = read_installed_files(environment)
    assert os.access(environment.packages / "howsaid/runtime/wrapper.sh", os.X_OK)
    project = Project(tmp_path / "project")
    project.command = [environment.howsaid]
    project.environment.pop("PYTHONPATH", None)

    assert project.run_command("--version").output == f"howsaid {PYPROJECT['version']}\n"
    demo = project.run_command("demo", "-n").output
    assert str(environment.packages / "howsaid" / "bundled") in demo
    assert re.search("Writing the report o[nf] valence", demo)
    assert re.search("Writing the report o[nf] questions", demo)

    copy_features(reference_project, project)
    project.run_workflow(PREDICTIONS)
    assert read_predictions(project) == read_predictions(reference_project)
    environment.install_package(f"git+{repository.as_uri()}")
    assert read_installed_files(environment) == wheel_files
    assert not project.count_jobs("--", PREDICTIONS)


def test_the_sdist_has_the_profiles_at_both_paths(dist):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"profiles/default/profile.yaml", "workflow/profiles/default/profile.yaml"} <= names


def test_help_loads_no_library():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "import howsaid.cli.main as c; c.main(['-h'])",
    ]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in process.stdout
    assert "howsaid.cli.main" in process.stderr
    assert not re.search("numpy|pandas|pydantic|snakemake|torch", process.stderr)


def test_constraints_satisfy_the_dependencies_and_equal_the_conda_pins():
    lines = (ROOT / "envs/constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    extras = itertools.chain(*PYPROJECT["optional-dependencies"].values())
    for requirement in map(Requirement, [*PYPROJECT["dependencies"], *extras]):
        assert pins[requirement.name] in requirement.specifier

    *conda, pip = yaml.safe_load((ROOT / "envs/howsaid.yaml").read_text())["dependencies"]
    python_version = (ROOT / ".python-version").read_text().strip()
    assert conda == [f"python={python_version}", f"gensim={pins['gensim']}", "pip"]
    names = (Requirement(line).name for line in PYPROJECT["dependencies"])
    assert pip["pip"] == [f"{n}=={pins[n]}" for n in names if not n.startswith("snakemake")]


def test_every_imported_library_is_a_dependency():
    source = "\n".join(path.read_text() for path in (ROOT / "howsaid").rglob("*.py"))
    modules = set(
        re.findall(r"^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?$)", source, re.M)
    )
    # The last three are pinned by numba, pydantic and torch.
    exempt = {
        *sys.stdlib_module_names,
        "",
        "howsaid",
        "gensim",
        "llvmlite",
        "pydantic_core",
        "triton",
    }
    distributions = importlib.metadata.packages_distributions()
    imported = {
        canonicalize_name(distributions[name][0]) for name in {*itertools.chain(*modules)} - exempt
    }
    assert imported <= {Requirement(line).name for line in PYPROJECT["dependencies"]}


def run_snakemake(project, *options):
    """Run Snakemake as in a clone, on the project's config and in its directory."""
    arguments = ("--configfile", project.config, "--directory", project.directory)
    return run_command(sys.executable, "-m", "snakemake", *arguments, *options)


def test_a_clone_plans_the_users_studies_and_none_of_the_demos(project):
    write_studies(project)
    graph = run_snakemake(project, "--dag", "--config", "cache=elsewhere")
    assert "corpus: tiny" in graph
    assert not re.search("synthetic|valence|questions", graph)
    assert (project.directory / "elsewhere" / "survey").is_dir()


def test_snakemake_refuses_alias_expansion_before_it_loads_the_config(project):
    lines = (f"a{n + 1}: &a{n + 1} {{x: *a{n}, y: *a{n}, z: *a{n}}}" for n in range(25))
    project.config.write_text("\n".join(["a0: &a0 {}", *lines]))
    with pytest.raises(AssertionError, match=r"Error: .* limit of 100,000 values"):
        run_snakemake(project, "-n")


def test_snakemake_report_contains_both_studies(reference_project, tmp_path):
    run_snakemake(reference_project, "--report", tmp_path / "report.zip")
    shutil.unpack_archive(tmp_path / "report.zip", tmp_path)
    contents = {path.read_bytes() for path in tmp_path.rglob("report.html")}
    assert {
        path.read_bytes() for path in reference_project.results.glob("*/*/report.html")
    } < contents
