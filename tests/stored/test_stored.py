"""Studies saved by released versions still give the predictions that they gave then."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import howsaid
from howsaid.experiment.model_io import FORMAT

HERE = Path(__file__).parent
STUDIES = sorted(path.parent for path in HERE.glob("format*/*/expected.csv"))


def test_every_format_is_stored():
    assert {study.parent.name for study in STUDIES} == {f"format{n + 1}" for n in range(FORMAT)}


def test_tuned_weights_are_stored():
    path = HERE / f"format{FORMAT}/pretrained_tuned/models/acoustic/1.safetensors"
    assert any("lora" in name for name in load_file(path))


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: str(study.relative_to(HERE)))
def test_a_stored_study_predicts_as_it_did(study):
    # Encoders run in bf16, which rounds differently from one CPU to the next.
    tolerance = 0.02 if study.name.startswith("pretrained") else 1e-3
    for method, rows in pd.read_csv(study / "expected.csv").groupby("method"):
        files = [study.parent / f"{clip}.wav" for clip in rows["id"]]
        actual = howsaid.load_model(study, method).predict(files, text=list(rows["text"]))
        np.testing.assert_allclose(
            actual.filter(regex="^(p|predicted)_"),
            rows.filter(regex="^(p|predicted)_"),
            atol=tolerance,
            err_msg=method,
        )
