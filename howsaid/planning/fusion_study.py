"""Assembling a fusion study from its settings: systems, utterances, folds and conditions."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from howsaid.config.fusion import FusionSettings, TestSetSettings
from howsaid.corpora.cells import find_name
from howsaid.errors import UserError, format_count, format_list, format_suggestion
from howsaid.experiment.inputs import WORDS
from howsaid.experiment.spec import Study, SystemSpec
from howsaid.experiment.splits.base import (
    FoldAssignment,
    check_partial_coverage,
    compute_coverage,
    get_fold_scheme,
    make_folds,
)
from howsaid.planning import fusion_rows
from howsaid.planning.augmentation import add_test_noise, augment_clips, require_disjoint_noise
from howsaid.planning.corpus import CorpusPlan
from howsaid.planning.features import FeaturePlanner
from howsaid.planning.fusion_inputs import InputPlanner, require_distinct_stored_ids
from howsaid.planning.fusion_rows import RowSelection
from howsaid.planning.fusion_systems import SystemResolver
from howsaid.registry import get_registered, load_component
from howsaid.targets.base import TARGETS
from howsaid.targets.ratings import group_target_columns


@dataclass
class StudyBuilder:
    """Builds one study, and collects what its report must say about the data.

    Attributes:
        all_corpora: Every corpus of the project, by name.
        notes: Decisions that the reader should know of.
        left_out: Tables with the `id` and `reason` of the rows that are not used.
    """

    name: str
    settings: FusionSettings
    all_corpora: Mapping[str, CorpusPlan]
    features: FeaturePlanner
    notes: list[str] = field(default_factory=list)
    left_out: list[pd.DataFrame] = field(default_factory=list)

    @property
    def key(self) -> str:
        return f"fusion.{self.name}"

    @property
    def corpora(self) -> dict[str, CorpusPlan]:
        return {name: self.all_corpora[name] for name in self.settings.corpus_names}

    def build_study(self) -> tuple[Study, RowSelection, FoldAssignment]:
        """Return the study, its rows and its folds, or raise a UserError with all problems."""
        target_class = load_component(
            get_registered(TARGETS, self.settings.task, f"{self.key}.task")
        )
        get_fold_scheme(self.settings.folds)
        columns = group_target_columns(self.settings.target, not target_class.is_categorical)
        systems: dict[str, SystemSpec] = {}
        problems: list[str] = []
        # The systems and the rows can each be wrong, and a user should learn of both at once.
        try:
            systems = self._resolve_systems([name for names in columns.values() for name in names])
            self._resolve_noise(systems)
        except UserError as error:
            problems += error.problems
        try:
            selection = self._select_rows(columns, systems)
            target = target_class.from_ratings(selection.ratings, self.settings)
            selection, labels = fusion_rows.encode_selection(selection, target, self.settings)
            assignment = make_folds(selection.rows, target, labels.values, self.settings)
        except UserError as error:
            problems += error.problems
        if problems:
            raise UserError(*problems)

        self.notes += assignment.notes
        self.left_out.append(selection.left_out)
        planner = InputPlanner(selection, labels, self.features, self.name)
        utterances = planner.plan_utterances(systems.values(), self.settings.audit_by or [])
        study = Study(
            self.name, self.settings, target, systems, utterances, assignment.folds, {}, {}, {}
        )
        self._add_augmented_sets(study, planner)
        self._add_noisy_sets(study, planner)
        for name, test_settings in self.settings.test_sets.items():
            with _prefix_problems(f"{self.key}.test_sets.{name}"):
                self._add_test_set(study, selection, name, test_settings)
        return study, selection, assignment

    def _resolve_systems(self, label_columns: list[str]) -> dict[str, SystemSpec]:
        available, test_notes = _list_modalities(self.corpora.values()), []
        for name, test_set in self.settings.test_sets.items():
            present = _list_modalities([self.all_corpora[test_set.corpus]])
            for modality in [modality for modality in available if modality not in present]:
                available.remove(modality)
                test_notes.append(
                    f"The test set {name} has no {modality} data, so no system can use any."
                )
        self.notes += test_notes
        excluded = [*label_columns, *self.settings.where, *(self.settings.audit_by or ())]
        resolver = SystemResolver(self.settings, available, excluded, self.features, self.notes)
        try:
            return resolver.resolve_systems()
        except UserError as error:
            raise UserError(*error.problems, *test_notes) from error

    def _resolve_noise(self, systems: dict[str, SystemSpec]) -> None:
        requested = self.settings.noise.methods
        if requested is None:
            # Noise on other features says nothing of noise in the waveform.
            eligible = [
                s
                for s in systems.values()
                if all(i.kind in ("mfb", WORDS) for i in s.inputs.values())
            ]
            names = [s.name for s in eligible if s.method == "cbp"] or [s.name for s in eligible]
        elif untrained := [name for name in requested if not find_name(name, systems)]:
            raise UserError(
                f"{self.key}.noise.methods: {format_list(untrained)} is not trained in this study. "
                f"Add it to `methods`, or choose from: {format_list(systems)}."
            )
        else:
            names = list(dict.fromkeys(str(find_name(name, systems)) for name in requested))
        noise = self.settings.noise.model_copy(update={"methods": names})
        self.settings = self.settings.model_copy(update={"noise": noise})

    def _resolve_audit_columns(self) -> list[str]:
        columns = [str(name) for plan in self.corpora.values() for name in plan.corpus.rows.columns]
        columns += ["corpus"] * (len(self.corpora) > 1)
        if self.settings.audit_by is None:
            defaults = ["gender", *["corpus"] * (len(self.corpora) > 1)]
            return [header for name in defaults if (header := find_name(name, columns))]
        for name in self.settings.audit_by:
            if not find_name(name, columns):
                raise UserError(
                    f"{self.key}.audit_by: the corpus has no column '{name}'. "
                    f"{format_suggestion(name, columns)}"
                )
        return list(dict.fromkeys(str(find_name(name, columns)) for name in self.settings.audit_by))

    def _select_rows(
        self, columns: dict[str, list[str]], systems: dict[str, SystemSpec]
    ) -> RowSelection:
        self.settings = self.settings.model_copy(update={"audit_by": self._resolve_audit_columns()})
        extra_columns = list(self.settings.audit_by or ())
        if self.settings.folds == "split":
            for plan in self.corpora.values():
                plan.corpus.get_column("split", f"{self.key}.folds")
            extra_columns.append("split")
        selection = fusion_rows.select_rows(
            self.corpora, self.settings.where, columns, extra_columns, self.key
        )
        selection = fusion_rows.exclude_incomplete_rows(selection, systems.values())
        selection = fusion_rows.exclude_untestable_rows(selection, self.settings)
        selection = fusion_rows.exclude_pooled_copies(selection, self.features.cache)
        unknown_count = int(selection.rows["is_unknown_speaker"].sum())
        if unknown_count and not self.settings.allow_speaker_overlap:
            self.notes.append(
                f"{format_count(unknown_count, 'row')} of unknown speakers serve for training only."
            )
        return selection

    def _add_augmented_sets(self, study: Study, planner: InputPlanner) -> None:
        systems = [
            part for system in study.systems.values() for part in system.components or [system]
        ]
        # Copies are needed of the rows that some model trains on.
        is_trained = np.full(
            len(study.utterances.rows), len(study.folds) > 1 or self.settings.final_model
        )
        is_trained[study.folds[0].get_indices("train")] = True
        ids = study.utterances.rows["id"][is_trained].tolist()
        for system in systems:
            if augmentation := system.settings.augmentation:
                require_disjoint_noise(augmentation, self.settings.robustness, self.features.cache)
                clips = planner.selection.get_clips()
                copies = augment_clips(
                    {name: clips[name] for name in ids}, augmentation, self.features.cache
                )
                study.augmented_sets[system.name] = [
                    planner.plan_transformed_copy(
                        study.utterances, [system], copy, f"copy {number}"
                    )
                    for number, copy in enumerate(copies, start=1)
                ]

    def _add_noisy_sets(self, study: Study, planner: InputPlanner) -> None:
        if not self.settings.robustness:
            return
        systems = [system for system in study.systems.values() if "acoustic" in system.inputs]
        if not systems:
            raise UserError("`robustness` has no effect, because no system takes audio. Remove it.")
        if stored := [s.name for s in systems if s.inputs["acoustic"].kind == "stored"]:
            raise UserError(
                f"robustness: the stored features of {format_list(stored)} cannot be computed for "
                "noisy audio. Move that system to another study."
            )
        test_groups = [group for fold in study.folds for group in fold.test_groups]
        ids = study.utterances.rows["id"][np.isin(study.folds[0].row_groups, test_groups)]
        clips = planner.selection.get_clips()
        noisy = add_test_noise(
            {name: clips[name] for name in ids}, self.settings.robustness, self.features.cache
        )
        for (source, snr_db), noisy_clips in noisy.items():
            study.noisy_sets[source, snr_db] = planner.plan_transformed_copy(
                study.utterances, systems, noisy_clips, f"{source} noise at {snr_db:g} dB"
            )

    def _add_test_set(
        self, study: Study, study_selection: RowSelection, name: str, settings: TestSetSettings
    ) -> None:
        systems = study.systems.values()
        selection = fusion_rows.select_rows(
            {settings.corpus: self.all_corpora[settings.corpus]},
            settings.where,
            _match_target_columns(study_selection.ratings.columns, settings),
            [],
            f"{self.key}.test_sets.{name}",
        )
        selection = fusion_rows.exclude_incomplete_rows(selection, systems)
        selection = fusion_rows.exclude_study_rows(selection, study_selection, self.features.cache)
        selection, labels = fusion_rows.encode_selection(selection, study.target, self.settings)
        require_distinct_stored_ids(systems, study_selection, selection)
        planner = InputPlanner(selection, labels, self.features, f"{self.name}, test set {name}")
        study.test_sets[name] = planner.plan_utterances(systems, [])
        self.left_out.append(
            selection.left_out.assign(reason=f"test set {name}: " + selection.left_out["reason"])
        )

        scored = [study.find_scored_rows(name, fold) for fold in study.folds]
        if not any(map(len, scored)):
            raise UserError(
                "every speaker of this test set trains or validates in every fold, so nothing can "
                "be scored. Name other speakers or another corpus."
            )
        coverage, noun = compute_coverage(study.target, labels.values)
        missing = [
            list(coverage.columns[~coverage.iloc[rows].any()]) for rows in scored if len(rows)
        ]
        if worst := max(missing, key=len):
            is_whole = len(set(map(len, missing))) == 1
            set_name = f"the test set '{name}'" + ("" if is_whole else " in some folds")
            self.notes.append(check_partial_coverage(set_name, worst, coverage.shape[1], noun))


def _list_modalities(plans: Collection[CorpusPlan]) -> list[str]:
    """Return the modalities for which each of `plans` has data."""
    has_data = {
        "acoustic": all(plan.corpus.clips for plan in plans),
        "lexical": all(plan.texts.given or plan.transcriber for plan in plans),
    }
    return [modality for modality, is_present in has_data.items() if is_present]


def _match_target_columns(
    study_columns: dict[str, list[str]], settings: TestSetSettings
) -> dict[str, list[str]]:
    """Return a test set's columns for each of the study's targets."""
    if settings.target is None:
        return study_columns
    columns = group_target_columns(settings.target, len(study_columns) > 1)
    if len(study_columns) == 1:
        return dict(zip(study_columns, columns.values(), strict=True))
    if columns.keys() != study_columns.keys():
        raise UserError(f"target: expected a mapping with the keys {format_list(study_columns)}.")
    return {name: columns[name] for name in study_columns}


@contextmanager
def _prefix_problems(key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(
            *(p if p.startswith(key) else f"{key}: {p}" for p in error.problems)
        ) from error
