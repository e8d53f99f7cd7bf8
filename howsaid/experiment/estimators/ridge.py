"""A system on one encoder: the head alone, which has a closed form and needs no network."""

from collections.abc import Sequence

import numpy as np

from howsaid.experiment.dataset import Dataset
from howsaid.experiment.estimators.base import FittedModel, FoldData, Predictor, SelectionRecord
from howsaid.experiment.head.fitting import (
    Block,
    EncoderHead,
    add_heads,
    create_blocks,
    fit_heads,
    load_head,
)
from howsaid.experiment.preprocessing import prepare_sequences
from howsaid.experiment.spec import SystemSpec
from howsaid.targets.base import Target, compute_selection_score
from howsaid.training.inputs import Inputs


class RidgeEstimator:
    """Selects on the training speakers, and then refits on the validation speakers too."""

    def fit_models(
        self, system: SystemSpec, folds: Sequence[FoldData], target: Target
    ) -> list[FittedModel]:
        """Fit the head of `system` on each of `folds`."""
        models = {}
        for indices, block in create_blocks(system, folds, target):
            fold_heads = self.fit_heads(system, block, target, ())
            for index, fold, heads in zip(indices, block.folds, fold_heads, strict=True):
                (head,) = heads.values()
                predictions = target.decode_outputs(head.validation_scores)
                record = SelectionRecord(
                    compute_selection_score(target, fold.validation_labels, predictions),
                    head.hyperparameters,
                    head.history,
                    library_versions={"torch": head.torch_versions} if head.history else {},
                )
                models[index] = FittedModel(add_heads(block.scaling, heads), record, predictions)
        return [models[index] for index in range(len(folds))]

    def fit_final_model(
        self, system: SystemSpec, data: FoldData, records: Sequence[SelectionRecord], target: Target
    ) -> Predictor:
        """Fit the head on `data`, with the median hyperparameters of `records`."""
        ((_, block),) = create_blocks(system, [data], target)
        (heads,) = self.fit_heads(system, block, target, records)
        return add_heads(block.scaling, heads)

    def prepare_inputs(self, predictor: Predictor, dataset: Dataset) -> Inputs:
        """Scale the layers of `dataset` as `predictor` does."""
        return {name: prepare_sequences(predictor, name, dataset) for name in predictor.inputs}

    def predict_outputs(self, predictor: Predictor, inputs: Inputs, target: Target) -> np.ndarray:
        """Return the decoded scores of `predictor`'s head on `inputs`."""
        ((modality, sequences),) = inputs.items()
        return target.decode_outputs(load_head(predictor, modality).compute_scores(sequences))

    def fit_heads(
        self, system: SystemSpec, block: Block, target: Target, records: Sequence[SelectionRecord]
    ) -> list[dict[str, EncoderHead]]:
        """Return the head of `system` for each fold of `block`. A final model has `records`."""
        return fit_heads(block, target, records)
