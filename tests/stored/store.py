"""Store tiny synthetic studies in today's model format, for later versions to open.

Usage: python -m tests.stored.store   (once for each new format; never over a released one)
"""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd

from howsaid.experiment.model_io import FORMAT
from howsaid.models.spec import POOLINGS
from tests.experiment.runner import read_table, run_study
from tests.workflow.tiny import SMALLEST_GRID, SPEECH_MODEL, TEXT_MODEL, write_corpus

CLIP_IDS = ["s3_a_low", "s3_b_high"]
HEAD_GRID = {"gru_width": [4], "dense_width": [4]}
SELECTED = {"method": "baseline", "acoustic_features": "egemaps", "feature_selection": {}}
LORA = {"layer_count": "all", "lora_rank": 1, "max_epochs": 3, "learning_rate": 0.002}
STUDIES = {
    "scratch": {
        "methods": [*POOLINGS, "late", "baseline"],
        "grid": SMALLEST_GRID | HEAD_GRID | {"cbp_width": [16]},
    },
    "regression": {
        "task": "regression",
        "target": {"pitch": "pitch", "length": "length"},
        "methods": None,
        "systems": {"concat": {}, "selected": SELECTED},
    },
    "pretrained": {
        "acoustic_features": SPEECH_MODEL,
        "lexical_features": TEXT_MODEL,
        "word_vectors": None,
        "grid": HEAD_GRID,
        "methods": None,
        "systems": {"acoustic": {}, "product": {}, "attention": {}},
    },
    "pretrained_tuned": {
        "task": "regression",
        # The frozen head fits `pitch` so well that validation would keep no tuned weights.
        "target": "is_good",
        "acoustic_features": SPEECH_MODEL,
        "methods": ["acoustic"],
        "fine_tuning": LORA,
        "word_vectors": None,
    },
}


def store_studies(format_directory):
    config, table = write_corpus(Path.cwd()), pd.read_csv("table.csv").set_index("id")
    table["split"] = table["speaker"].map({"s2": "validation", "s3": "test"}).fillna("train")
    table["pitch"] = table["tone"].map({"low": 0, "high": 1})
    table["length"] = table["text"].str.len() / 10
    table["is_good"] = table["text"].str.contains("good").astype(int)
    table.to_csv("table.csv")
    for clip_id in CLIP_IDS:
        shutil.copy(table.loc[clip_id, "file"], format_directory)
    for name, settings in STUDIES.items():
        plan = run_study(config, folds="split", noise={"methods": []}, **settings)
        ignore_hidden = shutil.ignore_patterns(".*")
        shutil.copytree(
            plan.directory / "models", format_directory / name / "models", ignore=ignore_hidden
        )
        rows = read_table(plan, "predictions").query("id in @CLIP_IDS").join(table["text"], "id")
        rows.to_csv(format_directory / name / "expected.csv", index=False)


def main():
    format_directory = Path(__file__).absolute().with_name(f"format{FORMAT}")
    format_directory.mkdir()
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        store_studies(format_directory)


if __name__ == "__main__":
    main()
