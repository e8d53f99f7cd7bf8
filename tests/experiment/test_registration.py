"""A new target, extractor, pooling and fold scheme each take one module and one registration."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import torch

from howsaid.audio import read_audio
from howsaid.experiment.splits.base import FOLD_SCHEMES, Fold, FoldAssignment
from howsaid.features.spec import BUILTIN_EXTRACTORS, Registration
from howsaid.models.pooling import Pooling
from howsaid.models.spec import POOLINGS, PoolingSpec
from howsaid.targets.base import TARGETS
from howsaid.targets.classification import UNTESTED_METRICS, ClassificationTarget
from tests.experiment.runner import QUICK_TRAINING, read_table, run_study
from tests.workflow.tiny import write_corpus


@dataclass(frozen=True)
class AccuracyTarget(ClassificationTarget):
    task: ClassVar = "detection"
    summary_columns: ClassVar = ("accuracy",)

    @property
    def metrics(self):
        return {"accuracy": UNTESTED_METRICS["accuracy"]}


class PitchExtractor:
    input_type = "audio"

    def extract_features(self, items, device):
        spectra = (np.abs(np.fft.rfft(read_audio(clip))) for clip in items)
        return ({"values": np.full((1, 1), spectrum.argmax(), np.float32)} for spectrum in spectra)


class MaximumPooling(Pooling):
    def forward(self, acoustic, lexical):
        return torch.maximum(acoustic.compute_mean(), lexical.compute_mean())


def hold_out_last_speakers(data):
    groups, speakers = pd.factorize(data.rows["speaker"], sort=True)
    return FoldAssignment([Fold(1, groups, [len(speakers) - 2], [len(speakers) - 1])])


def test_registered_components_run_in_a_study(tmp_path, monkeypatch):
    monkeypatch.setitem(TARGETS, "detection", f"{__name__}:AccuracyTarget")
    extractor = Registration("pitch", f"{__name__}:PitchExtractor")
    monkeypatch.setitem(BUILTIN_EXTRACTORS, "pitch", extractor)
    monkeypatch.setitem(POOLINGS, "maximum", PoolingSpec("Maximum", f"{__name__}:MaximumPooling"))
    monkeypatch.setitem(FOLD_SCHEMES, "last", f"{__name__}:hold_out_last_speakers")
    settings = {"task": "detection", "acoustic_features": "pitch", "methods": ["maximum"]}
    plan = run_study(
        write_corpus(tmp_path), **settings, folds="last", noise={}, training=QUICK_TRAINING
    )
    assert set(read_table(plan, "predictions")["speaker"]) == {"s3"}
    summary = read_table(plan, "summary")
    assert summary.loc[0, ["method", "accuracy", "validation_accuracy"]].tolist() == [
        "maximum",
        1,
        1,
    ]
