import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
HOWSAID = str(Path(sys.executable).with_name("howsaid"))


def pytest_collection_modifyitems(items):
    """Schedule the end-to-end tests first, which balances the workers."""
    items.sort(key=lambda item: item.path.parent != ROOT / "tests" / "workflow")


@pytest.fixture(scope="session")
def real_data():
    directory = os.environ.get("HOWSAID_REAL_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("HOWSAID_REAL_DATA does not name a directory of real corpora")
    return Path(directory).resolve()


@pytest.fixture
def open_page():
    """Open pages in Chromium, and fail if one logs an error or makes a network request."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    errors = []

    def load_page(path):
        page = browser.new_page(viewport={"width": 1100, "height": 900}, offline=True)
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        local_schemes = ("file:", "data:", "blob:")
        page.on(
            "request",
            lambda request: request.url.startswith(local_schemes) or errors.append(request.url),
        )
        page.goto(Path(path).absolute().as_uri())
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield load_page
        browser.close()
    assert not errors


class Project:
    """A project directory, driven through the `howsaid` command."""

    def __init__(self, directory):
        self.directory = directory
        self.config = directory / "config.yaml"
        self.results = directory / "results"
        self.command = [HOWSAID]
        self.environment = dict(os.environ)
        directory.mkdir(parents=True, exist_ok=True)

    def write_config(self, config):
        self.config.write_text(yaml.safe_dump(config, allow_unicode=True, sort_keys=False), "utf-8")

    def run_command(self, *arguments, check=True):
        """Run a subcommand. The result's `stdout` and `stderr` are joined in `output`."""
        process = subprocess.run(
            [*self.command, *map(str, arguments)],
            cwd=self.directory,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        process.output = process.stdout + process.stderr
        assert not check or process.returncode == 0, process.output
        return process

    def run_workflow(self, *options, check=True):
        return self.run_command("run", self.config, "--cores", "1", *options, check=check)

    def count_jobs(self, *options):
        """Count, by rule, the jobs that a run would start."""
        table = self.run_workflow("-n", *options).output.split("Job stats:")[-1]
        counts = dict(re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE))
        return Counter(
            {
                rule: int(n)
                for rule, n in counts.items()
                if rule not in ("all", "mark_stale", "total")
            }
        )


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
