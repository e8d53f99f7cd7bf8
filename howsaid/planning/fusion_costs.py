"""Rough costs of a fusion study's jobs, which size them and set their Slurm resources."""

import math
import os
import shutil
from dataclasses import dataclass

from howsaid.cores import count_usable_cores
from howsaid.experiment.dataset import LAYERS
from howsaid.experiment.estimators.base import HEAD_ESTIMATORS, HEAD_ONLY_ESTIMATORS
from howsaid.experiment.head.blocks import MAX_SHARD_ROWS, split_into_blocks
from howsaid.experiment.spec import FINAL_FOLD, Study, SystemSpec, TrainingJob
from howsaid.features.spec import ExtractorSpec
from howsaid.models.spec import ModelSpec, create_fusion_component
from howsaid.planning.work import ResourceEstimate
from howsaid.registry import ComponentSpec
from howsaid.training import cost

TORCH_MB, CUDA_HOST_MB = 1000, 3000
# Of matrix products on one core.
FLOPS = 6e10
GPU_TUNING_SPEEDUP = 30
MAX_GPU_JOB_SECONDS, MIN_SHARED_GPU_SECONDS = 3600, 120
# By the kind of a sequence: its steps per second of audio, and a typical number of features.
STEP_SIZES = {"mfb": (100, 40), "encoder": (12.5, 768)}
TYPICAL_TOKEN_COUNT, TYPICAL_FEATURE_COUNT = 12, 100


@dataclass(frozen=True)
class ResourceEstimator:
    """Estimates for `study`, from the number of its utterances and their `audio_seconds`."""

    study: Study
    audio_seconds: float

    @property
    def row_count(self) -> int:
        return len(self.study.utterances.rows)

    def count_trainings(self, system: SystemSpec) -> int:
        """Return the number of networks that `system`'s own jobs train in each fold, at most."""
        if system.components or system.estimator in ("baseline", "ridge"):
            return 0
        if system.estimator in HEAD_ONLY_ESTIMATORS:
            return 1
        return system.settings.seeds * len(system.list_grid_points())

    def count_gpus(self, system: SystemSpec) -> int:
        """Return the number of GPUs that a training job of `system` requests."""
        return int(system.settings.training.device == "cuda" and self.count_trainings(system) > 0)

    def count_job_trainings(self, job: TrainingJob) -> int:
        """Return the number of networks that `job` trains, at most."""
        count = self.count_trainings(job.system)
        if FINAL_FOLD in job.checkpoint_directories:
            return min(count, job.system.settings.seeds)
        return count * len(job.checkpoint_directories)

    def uses_gpu(self, system: SystemSpec) -> bool:
        """Tell whether the training jobs of `system` are cut for a GPU."""
        device = system.settings.training.device
        if not self.count_trainings(system) or device != "auto":
            return self.count_gpus(system) > 0
        if not (gpu_count := count_local_gpus()):
            return False
        return bool(system.settings.fine_tuning) or cost.is_gpu_faster(
            self._create_workload(system, len(self.study.folds)), count_usable_cores(), gpu_count
        )

    def count_gpu_jobs(self, system: SystemSpec) -> int:
        """Return the number of jobs for `system` on GPUs: few, so that its stacks are large."""
        seconds = self.estimate_seconds(system, len(self.study.folds))
        gpu_count = count_local_gpus() if seconds > MIN_SHARED_GPU_SECONDS else 1
        return max(gpu_count, math.ceil(seconds / MAX_GPU_JOB_SECONDS))

    def estimate_fold_seconds(self, system: SystemSpec) -> float:
        """Return the time that fitting `system` on one fold takes."""
        return self.estimate_seconds(system, 1)

    def estimate_seconds(self, system: SystemSpec, fold_count: int) -> float:
        """Return the time that one job takes to fit `system` on `fold_count` folds."""
        uses_gpu = self.uses_gpu(system)
        seconds = self.row_count * (4e-3 if system.estimator == "baseline" else 1e-4)
        tuning = sum(self._estimate_tuning_seconds(system, e) for e in _list_encoders(system))
        seconds += tuning / (GPU_TUNING_SPEEDUP if uses_gpu else 1)
        seconds = seconds * self._count_copies(system) + self._estimate_head_seconds(system)
        if not self.count_trainings(system) or system.estimator in HEAD_ONLY_ESTIMATORS:
            return fold_count * seconds
        estimate_search = cost.estimate_gpu_seconds if uses_gpu else cost.estimate_cpu_seconds
        return fold_count * seconds + estimate_search(self._create_workload(system, fold_count))

    def estimate_training(self, job: TrainingJob) -> ResourceEstimate:
        """Estimate the training job `job`."""
        system, row_count = job.system, self.row_count * self._count_copies(job.system)
        seconds = self.estimate_seconds(system, len(job.checkpoint_directories))
        memory_mb = TORCH_MB + self._estimate_data_mb(system) * self._count_copies(system)
        if self.uses_gpu(system):
            memory_mb += CUDA_HOST_MB
        elif FINAL_FOLD in job.checkpoint_directories and not system.settings.fine_tuning:
            seconds /= len(system.list_grid_points())
        if system.estimator in HEAD_ESTIMATORS:
            # The Gram matrix and two matrices of its size, in float32.
            memory_mb += 12e-6 * min(row_count, MAX_SHARD_ROWS) ** 2
            memory_mb += sum(_estimate_tuning_mb(system, e) for e in _list_encoders(system))
        return ResourceEstimate(seconds, memory_mb)

    def estimate_noise(self, systems: list[SystemSpec]) -> ResourceEstimate:
        """Estimate the job that adds noise to the features of `systems`."""
        pass_count = (
            2 * len(self.study.settings.noise.snr_db) * sum(s.settings.seeds for s in systems)
        )
        memory_mb = TORCH_MB + 1.5 * max(map(self._estimate_data_mb, systems), default=0)
        return ResourceEstimate(pass_count * self._estimate_pass_seconds(), memory_mb)

    def estimate_prediction(self, system: SystemSpec) -> ResourceEstimate:
        """Estimate the job that scores the test sets and the noisy sets with `system`."""
        test_share = sum(len(s.rows) for s in self.study.test_sets.values()) / self.row_count
        pass_count = len(self.study.noisy_sets) + len(self.study.folds) * test_share
        seconds = system.settings.seeds * pass_count * self._estimate_pass_seconds()
        return ResourceEstimate(
            seconds, TORCH_MB + self._estimate_data_mb(system) * (1 + test_share)
        )

    def estimate_scoring(self) -> ResourceEstimate:
        """Estimate the job that writes the tables, or the one that writes the report."""
        study = self.study
        test_rows = len(study.folds) * sum(len(s.rows) for s in study.test_sets.values())
        row_count = (self.row_count * (1 + len(study.noisy_sets)) + test_rows) * len(study.systems)
        return ResourceEstimate(20 + row_count * 1e-4, TORCH_MB + row_count * 2e-3)

    def _count_copies(self, system: SystemSpec) -> int:
        return 1 + len(self.study.augmented_sets.get(system.name, ()))

    def _estimate_head_seconds(self, system: SystemSpec) -> float:
        """Return one fold's share of the time for the Gram matrices and their factorization."""
        row_count, fold_count = self.row_count * self._count_copies(system), len(self.study.folds)
        block_count = len(split_into_blocks(fold_count))
        fit_count = block_count * len(self.study.target.list_score_groups())
        seconds, shard_rows = 0.0, min(row_count, MAX_SHARD_ROWS)
        for encoder in _list_encoders(system):
            assert encoder.model
            width = 2 * encoder.model.hidden_size * encoder.model.layer_count
            seconds += row_count * (shard_rows * (width + shard_rows) / FLOPS + width * 5e-8)
        return seconds * fit_count / fold_count

    def _estimate_tuning_seconds(self, system: SystemSpec, encoder: ExtractorSpec) -> float:
        if not (settings := system.settings.fine_tuning):
            return 0
        is_speech = encoder.input_type == "audio"
        frame_count = 50 * self.audio_seconds if is_speech else 20 * self.row_count
        return 6 * _count_tuned_parameters(encoder) * frame_count * settings.max_epochs / FLOPS

    def _estimate_pass_seconds(self) -> float:
        return 1e-4 * self.row_count + 5e-5 * self.audio_seconds

    def _create_workload(self, system: SystemSpec, fold_count: int) -> cost.Workload:
        """Describe the search of `system` on `fold_count` folds, with rough input sizes."""
        lengths, sizes, settings = {}, {}, system.settings
        for modality, spec in system.inputs.items():
            rate, sizes[modality] = STEP_SIZES.get(spec.kind, (4, TYPICAL_FEATURE_COUNT))
            if spec.array_name == LAYERS or spec.kind == "opensmile":
                lengths[modality], sizes[modality] = 1.0, TYPICAL_FEATURE_COUNT
            elif modality == "lexical":
                lengths[modality] = TYPICAL_TOKEN_COUNT
            else:
                lengths[modality] = max(1, rate * self.audio_seconds / self.row_count)
        component = ComponentSpec(system.method)
        if not system.is_user_model:
            streams = {modality: spec.stream_kind for modality, spec in system.inputs.items()}
            component = create_fusion_component(system.method, streams)
        output_size = self.study.target.output_size
        return cost.Workload(
            [ModelSpec(component, sizes, output_size, p) for p in system.list_grid_points()],
            fold_count,
            settings.seeds,
            len(self.study.folds[0].get_indices("train")) * self._count_copies(system),
            lengths,
            settings.training,
            settings.search,
        )

    def _estimate_data_mb(self, system: SystemSpec) -> float:
        acoustic = system.inputs.get("acoustic")
        has_steps = acoustic is not None and acoustic.array_name != LAYERS
        per_second = (
            {"mfb": 0.01, "opensmile": 0}.get(acoustic.kind, 0.05) if acoustic and has_steps else 0
        )
        per_row = 0.15 if _has_linear_stage(system) else 0.04
        batch_seconds = system.settings.training.batch_size * self.audio_seconds / self.row_count
        return per_second * self.audio_seconds + per_row * self.row_count + 1.5 * batch_seconds


def count_local_gpus() -> int:
    """Return the number of this machine's GPUs, or 0 on a Slurm cluster.

    A cluster job plans the study again, and must get the same jobs on another node.
    """
    return 0 if "SLURM_JOB_ID" in os.environ or shutil.which("sbatch") else cost.count_gpus()


def _list_encoders(system: SystemSpec) -> list[ExtractorSpec]:
    """Return the encoders on which `system`'s own jobs fit a head."""
    specs = system.inputs.values() if system.estimator in HEAD_ESTIMATORS else ()
    return [spec.extractor for spec in specs if spec.extractor and spec.kind == "encoder"]


def _count_tuned_parameters(encoder: ExtractorSpec) -> int:
    assert encoder.model and encoder.frozen_layer_count is not None
    layer_count = encoder.model.layer_count - encoder.frozen_layer_count
    return 12 * encoder.model.hidden_size**2 * layer_count


def _estimate_tuning_mb(system: SystemSpec, encoder: ExtractorSpec) -> float:
    """Return the memory of the whole encoder, and of the tuned layers' state and activations."""
    if not system.settings.fine_tuning:
        return 0
    assert encoder.model
    model_mb = 48e-6 * encoder.model.hidden_size**2 * encoder.model.layer_count
    return 1000 + model_mb + 60e-6 * _count_tuned_parameters(encoder)


def _has_linear_stage(system: SystemSpec) -> bool:
    has_layers = any(spec.array_name == LAYERS for spec in system.inputs.values())
    return not system.components and (has_layers or system.estimator == "baseline")
