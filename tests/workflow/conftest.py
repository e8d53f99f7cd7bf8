import pytest
from filelock import FileLock

from tests.conftest import Project
from tests.workflow.reference_run import write_studies


@pytest.fixture(scope="session")
def reference_project(tmp_path_factory, worker_id):
    """Run both tiny studies on one core, once for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent
    with FileLock(shared / "reference_project.lock"):
        project = Project(shared / "reference_project")
        if not project.config.exists():
            write_studies(project)
        if not (project.results / "index.html").exists():
            project.run_workflow()
    return project
