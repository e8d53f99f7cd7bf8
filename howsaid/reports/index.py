"""The page that links every study."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from howsaid.reports.pages import render_page
from howsaid.storage import read_json

STUDY_TYPE_TITLES = {"fusion": "Fusion study", "pfc": "PFC study"}
HEADLINE_DEFAULTS = {"synthetic": False, "qualifiers": [], "matrix_rows": []}


def write_index(study_directories: list[Path], corpus_names: list[str], target: Path) -> None:
    """Write the page `target`, which links `study_directories` and the corpora `corpus_names`."""
    studies = [
        {
            "kind": STUDY_TYPE_TITLES[directory.parent.name],
            "name": directory.name,
            "page": (directory / "report.html").relative_to(target.parent).as_posix(),
            **HEADLINE_DEFAULTS,
            **read_json(directory / "headline.json"),
        }
        for directory in study_directories
    ]
    matrices = _build_matrices(studies)
    render_page("index.html", target, studies=studies, matrices=matrices, corpora=corpus_names)


def _build_matrices(studies: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return a train-by-test matrix for each system name and metric that several `studies` share.

    The columns start with the rows' training corpora, so that those scores form the diagonal.
    """
    rows_by_key = defaultdict(list)
    for study in studies:
        for row in study["matrix_rows"]:
            rows_by_key[row["system"], row["metric"]].append(row | {"study": study})
    matrices = []
    for (system, metric), rows in rows_by_key.items():
        columns = [column for row in rows for column in row["cells"]]
        if len(set(columns)) < len(columns):
            ordered = dict.fromkeys([*(next(iter(row["cells"])) for row in rows), *columns])
            matrices.append({"system": system, "metric": metric, "columns": ordered, "rows": rows})
    return matrices
