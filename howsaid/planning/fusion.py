"""A fusion study's plan: its jobs, the stamps of its results, and what its report must say."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from howsaid.audio.clip import Clip
from howsaid.config.corpus import CorpusSettings
from howsaid.config.fusion import FusionSettings
from howsaid.corpora.speakers import is_unknown_speaker
from howsaid.digests import compute_code_digest, compute_digest, compute_template_digest
from howsaid.errors import format_count, format_list
from howsaid.experiment.inputs import UtteranceSet
from howsaid.experiment.spec import (
    FINAL_FOLD,
    JobOutputs,
    PredictionJob,
    Study,
    SystemSpec,
    TrainingJob,
)
from howsaid.features.spec import ExtractorSpec
from howsaid.planning.corpus import CorpusPlan, compute_table_digest
from howsaid.planning.features import FeaturePlanner
from howsaid.planning.fusion_costs import ResourceEstimator
from howsaid.planning.fusion_jobs import JobPlanner, list_job_paths
from howsaid.planning.fusion_settings import build_resolved_settings
from howsaid.planning.fusion_study import StudyBuilder
from howsaid.planning.resolved_config import format_resolved_config
from howsaid.planning.work import RESULTS_DIRECTORY, Stamp

TABLES = (
    "summary", "metrics", "predictions", "folds", "significance", "confusion", "class_metrics",
    "learning_curves", "search", "selected_features", "audits", "calibration",
    "transfer", "transfer_predictions", "robustness",
)  # fmt: skip
TEMPLATES = (
    "fusion.html", "fusion_scores.html", "fusion_conditions.html", "fusion_audits.html",
    "fusion_training.html", "fusion_data.html", "fusion.css", "fusion_players.js", "references.bib",
)  # fmt: skip


@dataclass(frozen=True)
class FusionPlan:
    """All that the workflow knows of a fusion study before it runs.

    Attributes:
        training_jobs: Each distinct job, by its output.
        prediction_jobs: By system name, for the systems that have test sets or noisy sets.
        outputs: By system name.
        transcriber: The model that transcribes the study's first corpus that has one.
        clips: The study's recordings by id.
        corpora: The settings of the study's corpora and of its test sets', by name.
        synthetic_corpora: Those of `corpora` that are synthetic.
        warnings: Why the scores are not speaker-independent, if they are not.
    """

    study: Study
    resources: ResourceEstimator = field(repr=False)
    training_jobs: dict[Path, TrainingJob] = field(repr=False)
    prediction_jobs: dict[str, PredictionJob] = field(repr=False)
    outputs: dict[str, JobOutputs] = field(repr=False)
    transcriber: ExtractorSpec | None = field(repr=False)
    clips: dict[str, Clip] = field(repr=False)
    corpora: dict[str, CorpusSettings] = field(repr=False)
    synthetic_corpora: list[str] = field(repr=False)
    left_out: pd.DataFrame = field(repr=False)
    notes: list[str] = field(repr=False)
    warnings: list[str] = field(repr=False)
    cache_directory: Path = field(repr=False)

    @property
    def name(self) -> str:
        return self.study.name

    @property
    def directory(self) -> Path:
        return RESULTS_DIRECTORY / "fusion" / self.name

    @property
    def noise_systems(self) -> list[SystemSpec]:
        return [self.study.systems[name] for name in self.study.settings.noise.methods or ()]

    @property
    def resolved_settings(self) -> FusionSettings:
        """Equivalent settings in which every system states all that it uses."""
        return build_resolved_settings(self.study.settings, self.study.systems.values())

    @property
    def resolved_config(self) -> str:
        """The text of config.resolved.yaml."""
        ordered = getattr(self.study.target, "ordered", None)
        settings = self.resolved_settings.model_copy(update={"ordered": ordered})
        return format_resolved_config(
            "fusion", self.name, settings, self.corpora, self.cache_directory
        )

    @property
    def cache_paths(self) -> set[Path]:
        jobs = self.training_jobs.values()
        checkpoints = (path for job in jobs for path in job.checkpoint_directories.values())
        return {*self.training_jobs, *checkpoints, *(j.path for j in self.prediction_jobs.values())}

    def format_training_label(self, job: TrainingJob) -> str:
        """Name `job` for the terminal and for its log."""
        first, last = min(job.checkpoint_directories), max(job.checkpoint_directories)
        folds = f"fold {first}" if first == last else f"folds {first} to {last}"
        scope = "all speakers" if first == FINAL_FOLD else f"{folds} of {len(self.study.folds)}"
        return f"{job.system.name} for {self.name}, {scope}"

    def list_automatic_ids(self, corpus_name: str) -> list[str]:
        """Return the ids of the corpus `corpus_name` that this study has transcribed."""
        sets = (self.study.utterances, *self.study.test_sets.values())
        return [
            name
            for utterances in sets
            for corpus, (texts, ids) in utterances.transcripts.items()
            for name in ids
            if corpus == corpus_name and texts.is_automatic(name)
        ]

    def list_training_inputs(self, job: TrainingJob) -> list[Path]:
        """Return the cache entries that `job` reads."""
        sets = [self.study.utterances, *self.study.augmented_sets.get(job.system.name, ())]
        features = [path for s in sets for path in s.list_input_files(job.system.inputs)]
        return [*features, *(path for paths in job.dependencies for path in paths)]

    def list_prediction_inputs(self, job: PredictionJob) -> list[Path]:
        """Return the cache entries that `job` reads."""
        sets = self.study.list_conditions(job.system).values()
        features = [path for s in sets for path in s.list_input_files(job.system.inputs)]
        return [*features, *job.model_directories]

    def list_model_inputs(self, systems: Iterable[SystemSpec]) -> list[Path]:
        """Return the cache entries with the fold models of `systems` and with their features."""
        utterances = self.study.utterances
        return [
            path
            for system in systems
            for path in (
                *self.outputs[system.name].folds,
                *utterances.list_input_files(system.inputs),
            )
        ]

    def list_scoring_inputs(self) -> list[Path]:
        """Return the cache entries from which the tables and the published models are written."""
        others = [path for o in self.outputs.values() for path in (o.final, o.predictions) if path]
        transcripts = self.study.utterances.list_transcript_files()
        return [*self.list_model_inputs(self.study.systems.values()), *others, *transcripts]

    @cached_property
    def scores_stamp(self) -> Stamp:
        study = self.study
        data = list(map(_hash_labeled_rows, (study.utterances, *study.test_sets.values())))
        texts = [
            transcripts.get_identity(name)
            for transcripts, ids in study.utterances.transcripts.values()
            for name in ids
            if name in transcripts
        ]
        systems = [
            (system.name, system.method, spec.label, spec.extractor and spec.extractor.to_dict())
            for system in study.systems.values()
            for spec in system.inputs.values()
        ]
        entries = [path.name for path in self.list_scoring_inputs() if path.suffix != ".arrow"]
        code = compute_code_digest("howsaid.experiment.results", type(study.target).__module__)
        conditions = (
            list(study.list_conditions()),
            study.settings.label_settings,
            study.settings.audit_by,
            self.transcriber and self.transcriber.to_dict(),
        )
        digest = compute_digest(data, texts, systems, entries, conditions, study.target, code)
        return Stamp(f"fusion/{self.name}/scores", digest)

    @cached_property
    def noise_stamp(self) -> Stamp:
        models = {s.name: [p.name for p in self.outputs[s.name].folds] for s in self.noise_systems}
        ratios = sorted(self.study.settings.noise.snr_db)
        labels = self.study.target, bool(models) and self.study.utterances.labels.values.tolist()
        code = compute_code_digest("howsaid.experiment.noise")
        return Stamp(f"fusion/{self.name}/noise", compute_digest(models, ratios, labels, code))

    @cached_property
    def report_stamp(self) -> Stamp:
        clips = [
            (str(clip.path), clip.start, clip.end, clip.digest) for clip in self.clips.values()
        ]
        texts = (
            repr(self.study.settings),
            self.resolved_config,
            compute_table_digest(self.left_out),
            self.notes,
            self.warnings,
        )
        code = (
            compute_code_digest("howsaid.reports.fusion.page"),
            compute_template_digest(*TEMPLATES),
        )
        corpora = self.corpora, self.synthetic_corpora, clips
        digest = compute_digest(self.scores_stamp, self.noise_stamp, texts, corpora, code)
        return Stamp(f"fusion/{self.name}/report", digest)

    @property
    def summary(self) -> list[str]:
        """Lines on the study's data and work, as `howsaid check` prints them."""
        study = self.study
        return [
            _describe_size(study.utterances)
            + (f"; {len(self.left_out):,} left out" if len(self.left_out) else ""),
            self._describe_labels(),
            f"Methods: {format_list(study.systems, limit=len(study.systems))}",
            *self._describe_added_work(),
            self._describe_trainings(),
        ]

    def _describe_labels(self) -> str:
        target, labels = self.study.target, pd.DataFrame(self.study.utterances.labels.values)
        sizes = zip(
            target.names, labels.sum() if target.is_categorical else labels.count(), strict=True
        )
        heading = "Classes" if target.is_categorical else "Targets"
        return f"{heading}: {format_list(f'{name} ({size:,.0f})' for name, size in sizes)}"

    def _describe_added_work(self) -> list[str]:
        study = self.study
        lines = [f"Test set {name}: {_describe_size(s)}" for name, s in study.test_sets.items()]
        for name, copies in study.augmented_sets.items():
            clip_count = sum(len(copy.rows) for copy in copies)
            lines.append(f"Augmentation for {name}: {format_count(clip_count, 'more clip')}")
        if noisy_count := sum(len(s.rows) for s in study.noisy_sets.values()):
            conditions = format_count(len(study.noisy_sets), "condition")
            lines.append(f"Robustness: {format_count(noisy_count, 'noisy clip')} in {conditions}")
        if study.settings.final_model:
            lines.append(f"Final models: {len(study.systems)}, on all speakers")
        return lines

    def _describe_trainings(self) -> str:
        count = sum(map(self.resources.count_job_trainings, self.training_jobs.values()))
        is_halved = any(
            system.settings.search == "halving" for system in self.study.systems.values()
        )
        return (
            f"{format_count(len(self.study.folds), 'fold')}, {format_count(count, 'training')}"
            + (" at most, before halving" if is_halved and count else "")
        )


def _hash_labeled_rows(utterances: UtteranceSet) -> str:
    labels = utterances.labels
    return compute_digest(
        compute_table_digest(utterances.rows), labels.values.tolist(), labels.ratings.tolist()
    )


def _describe_size(utterances: UtteranceSet) -> str:
    known_count = sum(not is_unknown_speaker(name) for name in utterances.rows["speaker"].unique())
    speakers = format_count(known_count, "speaker")
    return f"{format_count(len(utterances.rows), 'utterance')} by {speakers}"


def plan_fusion(
    name: str, settings: FusionSettings, corpora: Mapping[str, CorpusPlan], features: FeaturePlanner
) -> FusionPlan:
    """Plan the study `name`, or raise a UserError with all the problems of its `settings`.

    Args:
        name: The study's key under `fusion`.
        settings: The study's settings.
        corpora: The project's corpora, which include all of `settings.all_corpus_names`.
        features: Collects the features that the study needs.
    """
    builder = StudyBuilder(name, settings, corpora, features)
    study, selection, assignment = builder.build_study()
    clips = selection.get_clips()
    resources = ResourceEstimator(study, sum(clip.seconds for clip in clips.values()))
    planner = JobPlanner(study, resources, features.cache)
    training_jobs: dict[Path, TrainingJob] = {}
    prediction_jobs, outputs = {}, {}
    for system in study.systems.values():
        jobs = planner.plan_training_jobs(system)
        training_jobs |= {job.path: job for job in jobs if job.path not in training_jobs}
        folds, finals = list_job_paths(jobs, final=False), list_job_paths(jobs, final=True)
        predictions = None
        if study.list_conditions(system):
            prediction_jobs[system.name] = planner.plan_prediction_job(system, folds)
            predictions = prediction_jobs[system.name].path
        outputs[system.name] = JobOutputs(folds, finals[0] if finals else None, predictions)
    used = {key: corpora[key] for key in settings.all_corpus_names}
    corpus_notes = [
        f"{key}: {note}" if len(used) > 1 else note
        for key, plan in used.items()
        for note in plan.corpus.notes
    ]
    return FusionPlan(
        study=study,
        resources=resources,
        training_jobs=training_jobs,
        prediction_jobs=prediction_jobs,
        outputs=outputs,
        transcriber=next((p.transcriber for p in builder.corpora.values() if p.transcriber), None),
        clips=clips,
        corpora={key: plan.settings for key, plan in used.items()},
        synthetic_corpora=[key for key, plan in used.items() if plan.synthetic],
        left_out=pd.concat(builder.left_out, ignore_index=True),
        notes=[*builder.notes, *corpus_notes],
        warnings=assignment.overlap_warnings,
        cache_directory=features.cache,
    )
