"""What planning hands to the fusion study's jobs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from howsaid.config.fusion import FusionSettings, SystemSettings
from howsaid.experiment.inputs import InputSpec, UtteranceSet
from howsaid.experiment.splits.base import Fold
from howsaid.registry import is_reference
from howsaid.targets.base import Target

# The fold number under which the model that is trained on all speakers is cached.
FINAL_FOLD = 0

# The name of a test set, or the source and signal-to-noise ratio of a noisy set.
type Condition = str | tuple[str, float]


@dataclass(frozen=True)
class SystemSpec:
    """One row of summary.csv.

    Attributes:
        name: The value of the `method` column.
        method: A built-in method, or a reference to a user's module.
        inputs: The features of each modality.
        estimator: A key of `ESTIMATORS`; None for the mean of `components`.
        grid: The values of each hyperparameter that is swept.
        settings: The system's settings with the study's merged in; unused keys have defaults.
        components: For late fusion, the unimodal systems whose predictions are averaged.
    """

    name: str
    method: str
    inputs: Mapping[str, InputSpec]
    estimator: str | None
    grid: Mapping[str, Sequence[Any]]
    settings: SystemSettings = field(repr=False)
    components: Sequence[SystemSpec] = ()

    @property
    def is_user_model(self) -> bool:
        return is_reference(self.method)

    @property
    def feature_label(self) -> str:
        """The system's features as a table row names them."""
        labels = {modality: spec.label for modality, spec in self.inputs.items()}
        if selection := self.settings.feature_selection:
            labels["acoustic"] += f" (top {selection.feature_count} by PFC)"
        return " + ".join(labels.values())

    def list_grid_points(self, keys: Iterable[str] | None = None) -> list[dict[str, Any]]:
        """Return the combinations of the grid's values, over `keys` or all of its keys."""
        grid = {key: self.grid[key] for key in (self.grid if keys is None else keys)}
        return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


@dataclass(frozen=True)
class Study:
    """The utterances, labels and folds that all of a study's systems share.

    Attributes:
        settings: With `noise.methods` and `audit_by` resolved.
        augmented_sets: By system name, the augmented copies of the rows that it trains on.
        test_sets: By name.
        noisy_sets: The test rows with noise in the waveform, by source and signal-to-noise ratio.
    """

    name: str
    settings: FusionSettings = field(repr=False)
    target: Target
    systems: dict[str, SystemSpec] = field(repr=False)
    utterances: UtteranceSet = field(repr=False)
    folds: list[Fold] = field(repr=False)
    augmented_sets: dict[str, list[UtteranceSet]] = field(repr=False)
    test_sets: dict[str, UtteranceSet] = field(repr=False)
    noisy_sets: dict[tuple[str, float], UtteranceSet] = field(repr=False)

    def list_conditions(self, system: SystemSpec | None = None) -> dict[Condition, UtteranceSet]:
        """Return the test sets, and the noisy sets unless `system` takes no audio."""
        has_audio = system is None or "acoustic" in system.inputs
        return dict([*self.test_sets.items(), *(self.noisy_sets.items() if has_audio else ())])

    def find_scored_rows(self, condition: Condition, fold: Fold) -> np.ndarray:
        """Return the indices of the rows of a test set or a noisy set that `fold` scores."""
        if not isinstance(condition, str):
            return self.noisy_sets[condition].rows.index.get_indexer(fold.get_indices("test"))
        speaker_keys = self.utterances.rows["speaker_key"]
        fitted = speaker_keys.iloc[
            np.delete(np.arange(len(speaker_keys)), fold.get_indices("test"))
        ]
        return np.flatnonzero(~self.test_sets[condition].rows["speaker_key"].isin(fitted))


@dataclass(frozen=True)
class TrainingJob:
    """One system on some folds. Its output is a directory with a model and a record a fold.

    Attributes:
        checkpoint_directories: By fold number, where each finished training is kept.
        dependencies: For late fusion, the outputs of each component's jobs. For a final model,
            one entry with the outputs of the system's fold jobs.
    """

    system: SystemSpec
    path: Path
    checkpoint_directories: dict[int, Path]
    dependencies: list[list[Path]]


@dataclass(frozen=True)
class PredictionJob:
    """One system's fold models, from `model_directories`, on the test sets and noisy sets."""

    system: SystemSpec
    path: Path
    model_directories: list[Path]


@dataclass(frozen=True)
class JobOutputs:
    """A system's cache entries: its fold jobs', its final model's and its prediction job's."""

    folds: list[Path]
    final: Path | None
    predictions: Path | None


def find_model_path(job_directories: Iterable[Path], fold_number: int) -> Path:
    """Return the model of fold `fold_number` among the outputs of a system's training jobs."""
    paths = (directory / f"{fold_number}.safetensors" for directory in job_directories)
    return next(path for path in paths if path.exists())
