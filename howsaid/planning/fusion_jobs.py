"""Dividing a study's work into jobs, each named by a digest of exactly what it depends on."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from howsaid.digests import compute_code_digest, compute_digest
from howsaid.experiment.estimators.base import ESTIMATORS, HEAD_ESTIMATORS, HEAD_ONLY_ESTIMATORS
from howsaid.experiment.head.blocks import find_shared_rows, split_into_blocks
from howsaid.experiment.inputs import InputSpec, UtteranceSet
from howsaid.experiment.spec import FINAL_FOLD, PredictionJob, Study, SystemSpec, TrainingJob
from howsaid.models.spec import POOLINGS, create_fusion_component, list_source_modules
from howsaid.planning.features import SPLIT_SECONDS
from howsaid.planning.fusion_costs import ResourceEstimator, count_local_gpus
from howsaid.registry import compute_source_digest

# Folds share a job until it is long enough to amortize the start of a process that loads torch.
JOB_SECONDS = 40
HASH_MODULUS = 2**64


@dataclass
class JobPlanner:
    """Plans the jobs of `study`. Systems with equal settings get equal paths, and share a job."""

    study: Study
    resources: ResourceEstimator
    cache_directory: Path
    _input_hashes: dict[tuple[int, InputSpec], np.ndarray] = field(default_factory=dict)

    def plan_training_jobs(self, system: SystemSpec) -> list[TrainingJob]:
        """Return the jobs of `system`'s components, then its own fold jobs and final-model job."""
        component_jobs = [self.plan_training_jobs(component) for component in system.components]
        system = self._pin_device(system)
        recipe = self._compute_recipe(system)
        unlabeled, labeled = self._hash_training_rows(system)
        search = [system.list_grid_points(), system.settings.seeds, system.settings.search]
        if system.estimator in HEAD_ONLY_ESTIMATORS:
            search = []
        row_groups = self.study.folds[0].row_groups
        # A head is refitted on the validation speakers' augmented copies too.
        has_head = system.estimator in HEAD_ESTIMATORS
        train_sums, validation_sums, test_sums = (
            _sum_by_group(hashes, row_groups)
            for hashes in (
                labeled,
                labeled if has_head else self._hash_labeled(unlabeled),
                unlabeled,
            )
        )
        total = sum(train_sums)
        shared_sums = self._hash_shared_rows(labeled) if has_head else {}

        def create_job(
            keys: dict[int, str], extra: Any, dependencies: list[list[Path]]
        ) -> TrainingJob:
            names = [path.name for paths in dependencies for path in paths]
            key = compute_digest(keys, extra, search, names, self.study.target)
            directories = {n: self.cache_directory / "trainings" / key for n, key in keys.items()}
            return TrainingJob(
                system, self.cache_directory / "sweeps" / key, directories, dependencies
            )

        jobs = []
        parts = [list_job_paths(part_jobs, final=False) for part_jobs in component_jobs]
        for indices in self._split_folds(system):
            folds = [self.study.folds[index] for index in indices]
            keys = {
                fold.number: compute_digest(
                    recipe,
                    (total - _sum_groups(train_sums, [*fold.validation_groups, *fold.test_groups]))
                    % HASH_MODULUS,
                    _sum_groups(validation_sums, fold.validation_groups),
                    shared_sums.get(fold.number),
                )
                for fold in folds
            }
            jobs.append(
                create_job(keys, [_sum_groups(test_sums, f.test_groups) for f in folds], parts)
            )
        if self.study.settings.final_model:
            finals = [list_job_paths(part_jobs, final=True) for part_jobs in component_jobs]
            keys = {FINAL_FOLD: compute_digest(recipe, total % HASH_MODULUS)}
            jobs.append(create_job(keys, None, finals or [list_job_paths(jobs, final=False)]))
        return [*(job for part_jobs in component_jobs for job in part_jobs), *jobs]

    def plan_prediction_job(
        self, system: SystemSpec, model_directories: list[Path]
    ) -> PredictionJob:
        """Return the job that applies `model_directories` to `system`'s conditions."""
        data = [
            (isinstance(condition, str), self._hash_rows(utterances, system).tobytes().hex())
            for condition, utterances in self.study.list_conditions(system).items()
        ]
        speakers = [
            sorted(set(s.rows["speaker_key"]))
            for s in (self.study.utterances, *self.study.test_sets.values())
        ]
        code = compute_code_digest("howsaid.experiment.conditions")
        key = compute_digest([path.name for path in model_directories], data, speakers, code)
        path = self.cache_directory / "predictions" / f"{key}.safetensors"
        return PredictionJob(system, path, model_directories)

    def _compute_recipe(self, system: SystemSpec) -> str:
        """Hash what a single training depends on, apart from its data, grid point and seed."""
        target, settings = self.study.target, system.settings
        modules = ["howsaid.experiment.fitting", type(target).__module__]
        if system.estimator:
            modules.append(ESTIMATORS[system.estimator].partition(":")[0])
        if system.method in POOLINGS:
            streams = {modality: spec.stream_kind for modality, spec in system.inputs.items()}
            modules += list_source_modules(create_fusion_component(system.method, streams))
        models = [e.model for s in system.inputs.values() if (e := s.extractor) and e.model]
        return compute_digest(
            compute_code_digest(*modules),
            system.is_user_model and compute_source_digest(system.method),
            system.method,
            [spec.array_name for spec in system.inputs.values()],
            [settings.scaling, settings.feature_selection, settings.fine_tuning],
            # A tuned model stores the absolute path of a local encoder.
            [model.name for model in models if settings.fine_tuning],
            # The device changes a result by rounding only.
            system.estimator != "ridge" and settings.training.model_dump(exclude={"device"}),
        )

    def _pin_device(self, system: SystemSpec) -> SystemSpec:
        """Set `system` to the CPU if its jobs are cut for it: they would queue for a GPU."""
        if not count_local_gpus() or self.resources.uses_gpu(system):
            return system
        training = system.settings.training.model_copy(update={"device": "cpu"})
        return replace(system, settings=system.settings.model_copy(update={"training": training}))

    def _split_folds(self, system: SystemSpec) -> list[np.ndarray]:
        """Return the fold indices of each job of `system`. Heads keep a block's folds together."""
        fold_count, job_count = len(self.study.folds), self._count_jobs(system)
        if system.estimator not in HEAD_ESTIMATORS:
            return np.array_split(np.arange(fold_count), job_count)
        blocks = split_into_blocks(fold_count)
        if system.estimator == "ridge" or job_count <= len(blocks):
            groups = np.array_split(np.arange(len(blocks)), min(job_count, len(blocks)))
            return [np.concatenate([blocks[index] for index in group]) for group in groups]
        share = math.ceil(job_count / len(blocks))
        return [part for block in blocks for part in np.array_split(block, min(share, len(block)))]

    def _hash_shared_rows(self, row_hashes: np.ndarray) -> dict[int, int]:
        """Return, by fold number, the sum of `row_hashes` over the rows that its block shares."""
        shared_rows = find_shared_rows(self.study.folds)
        return {number: int(row_hashes[rows].sum()) for number, rows in shared_rows.items()}

    def _count_jobs(self, system: SystemSpec) -> int:
        fold_count = len(self.study.folds)
        if self.resources.uses_gpu(system):
            return min(fold_count, self.resources.count_gpu_jobs(system))
        seconds = fold_count * self.resources.estimate_fold_seconds(system)
        return min(
            fold_count, max(math.ceil(seconds / JOB_SECONDS), 1 + (seconds > 3 * SPLIT_SECONDS))
        )

    def _hash_training_rows(self, system: SystemSpec) -> tuple[np.ndarray, np.ndarray]:
        """Return a hash of each row's inputs, and one that adds its label and augmented copies."""
        unlabeled = self._hash_rows(self.study.utterances, system)
        columns = [self._hash_labeled(unlabeled)]
        for copy in self.study.augmented_sets.get(system.name, ()):
            columns.append(np.zeros_like(unlabeled))
            columns[-1][copy.rows.index] = self._hash_rows(copy, system)
        return unlabeled, _combine_hashes(columns)

    def _hash_labeled(self, hashes: np.ndarray) -> np.ndarray:
        return _combine_hashes([hashes, *self.study.utterances.labels.values.T])

    def _hash_rows(self, utterances: UtteranceSet, system: SystemSpec) -> np.ndarray:
        columns = [utterances.rows[name].to_numpy(object) for name in ("id", "speaker")]
        return _combine_hashes(
            columns + [self._hash_input(utterances, s) for s in system.inputs.values()]
        )

    def _hash_input(self, utterances: UtteranceSet, spec: InputSpec) -> np.ndarray:
        if (id(utterances), spec) not in self._input_hashes:
            identities = []
            for source, (texts, _) in zip(
                utterances.sources[spec], utterances.transcripts.values(), strict=True
            ):
                if source.index:
                    key, items = source.index.get_identity(source.ids)
                else:
                    key = source.vocabulary.key if source.vocabulary else ""
                    items = [repr(texts.get_identity(name)) for name in source.ids]
                identities += [f"{key} {item}" for item in items]
            self._input_hashes[id(utterances), spec] = _combine_hashes(
                [np.array(identities, object)]
            )
        return self._input_hashes[id(utterances), spec]


def list_job_paths(jobs: Iterable[TrainingJob], final: bool) -> list[Path]:
    """Return the last system's outputs in `jobs`: its final model's if `final`, else its folds'."""
    jobs = list(jobs)
    own_jobs = (job for job in jobs if job.system is jobs[-1].system)
    return [job.path for job in own_jobs if (FINAL_FOLD in job.checkpoint_directories) == final]


def _combine_hashes(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Return a 64-bit hash of each row of `columns`. A sum of hashes identifies a set of rows."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes = pd.util.hash_array(
            hashes * np.uint64(3) + pd.util.hash_array(column, categorize=False)
        )
    return hashes


def _sum_by_group(hashes: np.ndarray, groups: np.ndarray) -> list[int]:
    sums = np.zeros(groups.max() + 1, np.uint64)
    np.add.at(sums, groups, hashes)
    return sums.tolist()


def _sum_groups(sums: list[int], groups: list[int]) -> int:
    return sum(sums[group] for group in groups) % HASH_MODULUS
