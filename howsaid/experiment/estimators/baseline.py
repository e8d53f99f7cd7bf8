"""The baseline: a linear model on each modality, with their outputs added."""

import statistics
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import regex
from sklearn.feature_extraction.text import TfidfVectorizer

from howsaid.experiment.dataset import Dataset
from howsaid.experiment.estimators.base import FittedModel, FoldData, Predictor, SelectionRecord
from howsaid.experiment.estimators.linear import compute_linear_loss, fit_linear_path
from howsaid.experiment.inputs import TFIDF
from howsaid.experiment.preprocessing import fit_preprocessing, prepare_sequences
from howsaid.experiment.spec import SystemSpec
from howsaid.features.words import UNSPACED, normalize_text
from howsaid.targets.base import Target, compute_selection_score
from howsaid.training.inputs import Inputs, Sequences

DENSE_C_VALUES, TFIDF_C_VALUES = np.logspace(-4, 0, 9), np.logspace(-1.5, 2, 8)
# Ridge shrinks predictions toward the mean, which CCC penalizes.
REGRESSION_GAINS = (1, 0.5, 0.7, 1.2, 1.4, 1.7, 2, 2.5)
MAX_TERM_COUNT = 20_000
TERM_PATTERN = regex.compile(r"\w+|[^\w\s]")
UNSPACED_RUN_PATTERN = regex.compile(rf"({UNSPACED}+)")


def extract_terms(text: str) -> list[str]:
    """Split `text` into lower-case words and punctuation, after a term that every text has.

    In scripts without spaces, each character and each pair of characters is a term too.

    >>> extract_terms("Oh, 很好!")
    ['', 'oh', ',', '很好', '!', '很', '好', '很好']
    """
    text = normalize_text(text).lower()
    terms = ["", *TERM_PATTERN.findall(text)]
    for run in UNSPACED_RUN_PATTERN.findall(text):
        terms += [*run, *(run[index : index + 2] for index in range(len(run) - 1))]
    return terms


def _extract_words(text: str) -> list[str]:
    return ["", *TERM_PATTERN.findall(normalize_text(text).lower())]


# By the name that a saved model holds.
ANALYZERS = {"words": _extract_words, "words_and_characters": extract_terms}


class BaselineEstimator:
    """Each modality's C is the one with the lowest validation loss.

    The loss decides, since the selection metric moves in large steps on one validation speaker.
    """

    def fit_models(
        self, system: SystemSpec, folds: Sequence[FoldData], target: Target
    ) -> list[FittedModel]:
        """Fit `system` on each of `folds` in turn."""
        return [_fit_fold(system, fold, target) for fold in folds]

    def fit_final_model(
        self, system: SystemSpec, data: FoldData, records: Sequence[SelectionRecord], target: Target
    ) -> Predictor:
        """Fit on `data` with the median of each hyperparameter in `records`."""
        predictor = _fit_features(system, data, target)
        chosen = {
            key: statistics.median_low(record.hyperparameters[key] for record in records)
            for key in records[0].hyperparameters
        }
        for modality in system.inputs:
            features = _compute_features(predictor, modality, data.train)
            (model,) = fit_linear_path(
                features, data.train_labels, target, [chosen[f"{modality}_c"]]
            )
            _store_model(predictor, modality, *model)
        predictor.details["gain"] = chosen.get("gain", 1)
        return predictor

    def prepare_inputs(self, predictor: Predictor, dataset: Dataset) -> Inputs:
        """Return one scaled vector for each row and modality of `dataset`."""
        inputs = {}
        for modality, array_name in predictor.inputs.items():
            values = _compute_features(predictor, modality, dataset)
            values = values.toarray() if array_name == TFIDF else values
            inputs[modality] = Sequences.from_unscaled(list(values[:, None]))
        return inputs

    def predict_outputs(self, predictor: Predictor, inputs: Inputs, target: Target) -> np.ndarray:
        """Add the modalities' linear outputs on `inputs`, and decode them."""
        outputs = [
            np.concatenate(inputs[modality].arrays) @ predictor.tensors[f"{modality}.weight"]
            + predictor.tensors[f"{modality}.bias"]
            for modality in predictor.inputs
        ]
        return target.decode_outputs(predictor.details["gain"] * np.sum(outputs, axis=0))


def _fit_fold(system: SystemSpec, fold: FoldData, target: Target) -> FittedModel:
    predictor, labels = _fit_features(system, fold, target), fold.validation_labels
    chosen, outputs = {}, np.zeros_like(labels)
    for modality, array_name in predictor.inputs.items():
        train, validation = (
            _compute_features(predictor, modality, rows) for rows in (fold.train, fold.validation)
        )
        c_values, lowest_loss = TFIDF_C_VALUES if array_name == TFIDF else DENSE_C_VALUES, np.inf
        path = fit_linear_path(train, fold.train_labels, target, c_values)
        for c, (weight, bias) in zip(c_values, path, strict=True):
            if (
                loss := compute_linear_loss(labels, validation @ weight + bias, target)
            ) >= lowest_loss:
                break
            lowest_loss, chosen[f"{modality}_c"], best = loss, float(c), (weight, bias)
        _store_model(predictor, modality, *best)
        outputs += validation @ best[0] + best[1]

    def compute_score(gain: float) -> float:
        return compute_selection_score(target, labels, target.decode_outputs(gain * outputs))

    if not target.is_categorical:
        chosen["gain"] = max(REGRESSION_GAINS, key=compute_score)
    gain = predictor.details["gain"] = chosen.get("gain", 1)
    versions = {"scikit-learn": [version("scikit-learn")]}
    return FittedModel(predictor, SelectionRecord(compute_score(gain), chosen, [], [], versions))


def _fit_features(system: SystemSpec, fold: FoldData, target: Target) -> Predictor:
    predictor = fit_preprocessing(system, fold, target, summarize=True)
    if TFIDF in predictor.inputs.values():
        vectorizer = TfidfVectorizer(analyzer=extract_terms, max_features=MAX_TERM_COUNT)
        terms = vectorizer.fit(fold.train.texts).get_feature_names_out().tolist()
        predictor.details.update(terms=terms, analyzer="words_and_characters")
        predictor.tensors["lexical.idf"] = vectorizer.idf_
    return predictor


def _store_model(predictor: Predictor, modality: str, weight: np.ndarray, bias: np.ndarray) -> None:
    predictor.tensors.update({f"{modality}.weight": weight, f"{modality}.bias": bias})


def _compute_features(predictor: Predictor, modality: str, dataset: Dataset) -> Any:
    if predictor.inputs[modality] == TFIDF:
        analyzer, terms = ANALYZERS[predictor.details["analyzer"]], predictor.details["terms"]
        vectorizer = TfidfVectorizer(analyzer=analyzer, vocabulary=terms, dtype=np.float32)
        vectorizer.idf_ = predictor.tensors["lexical.idf"]
        return vectorizer.transform(dataset.texts)
    return np.concatenate(prepare_sequences(predictor, modality, dataset).arrays)
