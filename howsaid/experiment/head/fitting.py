"""Fitting the heads of a system's encoders on the folds of a job."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median_low
from typing import Any

import numpy as np

from howsaid.experiment.dataset import LAYERS
from howsaid.experiment.estimators.base import FoldData, Predictor, SelectionRecord
from howsaid.experiment.head.calibration import fit_calibration
from howsaid.experiment.head.layers import LayerFeatures, LinearHead
from howsaid.experiment.head.regression import (
    PENALTIES,
    RidgeProblem,
    fit_ridges,
    sample_indices,
    select_hyperparameters,
)
from howsaid.experiment.inputs import InputSpec
from howsaid.experiment.preprocessing import fit_preprocessing, prepare_sequences
from howsaid.experiment.spec import SystemSpec
from howsaid.models.prefixes import add_prefix
from howsaid.targets.base import Target

# With one speaker, inner cross-validation holds out recordings, in this many groups.
RECORDING_GROUP_COUNT = 5


@dataclass(frozen=True)
class EncoderHead:
    """One modality's head in one fold. A system's outputs are the sum of its heads' scores.

    Attributes:
        refitted: Fitted on the training and validation rows; this one is saved.
        provisional: Fitted on the training rows only.
        train_scores: The training rows' scores, from heads that never saw their speakers.
        validation_scores: The validation rows' scores, from `provisional`.
        hyperparameters: The chosen values, by their names in `SelectionRecord.hyperparameters`.
        history: A row for each epoch of fine-tuning.
        torch_versions: The versions of torch that ran those epochs.
        encoder_weights: The parameters that fine-tuning changed, if any.
        encoder_settings: With `encoder_weights`, what rebuilds the module that takes them.
    """

    refitted: LinearHead
    provisional: LinearHead
    train_scores: np.ndarray
    validation_scores: np.ndarray
    hyperparameters: dict[str, Any]
    history: list[dict[str, Any]] = field(default_factory=list)
    torch_versions: list[str] = field(default_factory=list)
    encoder_weights: dict[str, np.ndarray] = field(default_factory=dict)
    encoder_settings: dict[str, Any] = field(default_factory=dict)

    def rescale_scores(self, factors: np.ndarray, offsets: np.ndarray) -> EncoderHead:
        """Return the head whose scores are this one's times `factors` plus `offsets`."""
        factors, offsets = factors.astype(np.float32), offsets.astype(np.float32)
        return EncoderHead(
            self.refitted.rescale_scores(factors, offsets),
            self.provisional.rescale_scores(factors, offsets),
            self.train_scores * factors + offsets,
            self.validation_scores * factors + offsets,
            self.hyperparameters,
        )


@dataclass(frozen=True)
class Block:
    """Folds that share their feature scaling, layer weights and penalties.

    Attributes:
        folds: The folds, on a dataset of only the rows that one of them may fit on.
        shared_indices: The rows that all of them train on.
        scaling: A predictor that scales the layers of each encoder, and does nothing else.
        features: The scaled layers of all rows, by modality.
    """

    folds: list[FoldData]
    shared_indices: np.ndarray
    scaling: Predictor
    features: dict[str, LayerFeatures]


def create_blocks(
    system: SystemSpec, folds: Sequence[FoldData], target: Target
) -> Iterator[tuple[list[int], Block]]:
    """Group `folds` by their shared rows, and yield each block with its indices in `folds`."""
    inputs = {
        modality: InputSpec(LAYERS, spec.extractor)
        for modality, spec in system.inputs.items()
        if spec.kind == "encoder"
    }
    settings = system.settings.model_copy(update={"feature_selection": None})
    system = replace(system, inputs=inputs, settings=settings)
    groups = defaultdict(list)
    for index, fold in enumerate(folds):
        groups[_choose_shared_indices(fold).tobytes()].append(index)
    for indices in groups.values():
        members = [folds[index] for index in indices]
        rows = np.unique(np.concatenate([fold.refit_indices for fold in members]))
        dataset = members[0].dataset.select_rows(rows)
        shared = np.searchsorted(rows, _choose_shared_indices(members[0]))
        members = [
            FoldData(
                dataset,
                fold.labels[rows],
                np.searchsorted(rows, fold.train_indices),
                np.searchsorted(rows, fold.validation_indices),
                fold.checkpoint_directory,
                source_indices=None if fold.source_indices is None else fold.source_indices[rows],
            )
            for fold in members
        ]
        sample = replace(members[0], train_indices=sample_indices(shared))
        scaling = fit_preprocessing(system, sample, target)
        features = {
            name: LayerFeatures(
                prepare_sequences(scaling, name, dataset),
                len(dataset.features[name][0][LAYERS]),
                includes_std=name == "acoustic",
            )
            for name in inputs
        }
        yield indices, Block(members, shared, scaling, features)


def fit_heads(
    block: Block, target: Target, records: Sequence[SelectionRecord] = ()
) -> list[dict[str, EncoderHead]]:
    """Return the calibrated heads of each fold of `block`, by modality.

    With the `records` of other folds, their median penalties are used instead of a search.
    """
    uncalibrated = [_fit_modality(block, name, target, records) for name in block.features]
    heads = []
    for fold, fold_heads in zip(block.folds, zip(*uncalibrated, strict=True), strict=True):
        is_original = fold.dataset.copy_indices[fold.train_indices] == 0
        scores = np.stack([head.train_scores[is_original] for head in fold_heads])
        factors = fit_calibration(scores, fold.train_labels[is_original], target)
        offsets = np.zeros(target.output_size)
        if not target.is_categorical:
            offsets = np.nanmean(fold.labels[block.shared_indices], axis=0) / len(fold_heads)
        calibrated = zip(block.features, fold_heads, factors, strict=True)
        heads.append({name: head.rescale_scores(row, offsets) for name, head, row in calibrated})
    return heads


def add_heads(predictor: Predictor, heads: Mapping[str, EncoderHead]) -> Predictor:
    """Return a copy of `predictor` that also holds `heads`, by modality."""
    tensors = dict(predictor.tensors)
    for modality, head in heads.items():
        tensors[f"{modality}.head.weight"] = head.refitted.weight
        tensors[f"{modality}.head.bias"] = head.refitted.bias
        tensors |= add_prefix(f"{modality}.encoder", head.encoder_weights)
    tuned = {name: head.encoder_settings for name, head in heads.items() if head.encoder_weights}
    return replace(
        predictor, details=predictor.details | {"tuned_encoders": tuned}, tensors=tensors
    )


def load_head(predictor: Predictor, modality: str) -> LinearHead:
    """Return the head of `modality` from the tensors of `predictor`."""
    return LinearHead(*(predictor.tensors[f"{modality}.head.{key}"] for key in ("weight", "bias")))


def get_median_hyperparameter(records: Sequence[SelectionRecord], name: str) -> Any:
    """Return the lower median of the values that `records` chose for `name`."""
    return median_low(record.hyperparameters[name] for record in records)


def _choose_shared_indices(fold: FoldData) -> np.ndarray:
    """Return the rows that `fold` shares, unless they hold under half of an output's labels."""
    if fold.shared_indices is None:
        return fold.train_indices
    shared_counts, train_counts = (
        np.count_nonzero(np.nan_to_num(fold.labels[indices]), axis=0)
        for indices in (fold.shared_indices, fold.train_indices)
    )
    return fold.shared_indices if all(2 * shared_counts >= train_counts) else fold.train_indices


def _fit_modality(
    block: Block, modality: str, target: Target, records: Sequence[SelectionRecord]
) -> list[EncoderHead]:
    """Fit a ridge for each score group of `target`, and join them to one head for each fold."""
    features, penalties, head_groups, score_groups = block.features[modality], {}, [], []
    for keys, outputs in target.list_score_groups():
        name = "_".join([modality, "penalty", *keys.values()])
        candidates = [get_median_hyperparameter(records, name)] if records else PENALTIES
        problem = _create_problem(block, features, target, outputs)
        layer_weights, penalties[name] = select_hyperparameters(problem, candidates)
        heads, scores = fit_ridges(problem, layer_weights, penalties[name])
        head_groups.append(heads)
        score_groups.append(scores)
    joined = [
        LinearHead(np.hstack([h.weight for h in heads]), np.hstack([h.bias for h in heads]))
        for heads in zip(*head_groups, strict=True)
    ]
    held_out = np.hstack(score_groups)
    return [
        EncoderHead(
            refitted,
            provisional,
            held_out[fold.train_indices],
            provisional.compute_scores(features.sequences.select_rows(fold.validation_indices)),
            penalties,
        )
        for fold, provisional, refitted in zip(block.folds, joined[::2], joined[1::2], strict=True)
    ]


def _create_problem(
    block: Block, features: LayerFeatures, target: Target, outputs: slice
) -> RidgeProblem:
    """Return two training sets for each fold: its training rows, and those with validation's."""
    first, shared = block.folds[0], block.shared_indices
    shared = shared[~np.isnan(first.labels[shared, outputs][:, 0])]
    label_sets, row_weights = [], np.ones(len(first.labels))
    if target.is_categorical:
        all_labels = np.fmax.reduce([fold.labels for fold in block.folds])
        class_masses = all_labels[shared].sum(axis=0)
        row_weights = all_labels @ (class_masses.mean() / np.maximum(class_masses, 1))
    for fold in block.folds:
        # This undoes each fold's normalization, which depends on the others' test speakers.
        labels = fold.labels[:, outputs]
        labels = labels - np.average(labels[shared], axis=0, weights=row_weights[shared])
        labels = (labels / (labels[shared].std() or 1)).round(6).astype(np.float32) + 0
        train_labels = np.full_like(labels, np.nan)
        train_labels[fold.train_indices] = labels[fold.train_indices]
        label_sets += [train_labels, labels]
    groups = np.unique(first.dataset.speakers, return_inverse=True)[1]
    if np.ptp(groups[shared]) == 0:
        sources = np.arange(len(groups)) if first.source_indices is None else first.source_indices
        groups = np.random.default_rng(0).integers(RECORDING_GROUP_COUNT, size=sources.max() + 1)
        groups = groups[sources]
    is_original = first.dataset.copy_indices == 0
    return RidgeProblem(features, groups, is_original, row_weights, shared, label_sets)
