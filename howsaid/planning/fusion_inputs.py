"""Planning the features of a study's utterances, of their augmented copies and of noisy ones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from howsaid.audio.clip import Clip
from howsaid.errors import UserError
from howsaid.experiment.inputs import FeatureSource, InputSpec, UtteranceSet
from howsaid.experiment.spec import SystemSpec
from howsaid.features.extraction import Transcripts
from howsaid.planning.features import FeaturePlanner
from howsaid.planning.fusion_rows import RowSelection
from howsaid.targets.base import Labels


@dataclass(frozen=True)
class InputPlanner:
    """Plans the inputs of the rows in `selection`. `label` names them in messages."""

    selection: RowSelection
    labels: Labels
    features: FeaturePlanner
    label: str

    @cached_property
    def transcripts(self) -> dict[str, Transcripts]:
        """By corpus: all of its given texts, and automatic ones for the selected rows only."""
        groups = self.selection.rows.groupby("source_corpus", sort=False)["source_id"]
        return {
            str(name): self.selection.corpora[str(name)].plan_transcripts(
                ids.tolist(), self.features
            )
            for name, ids in groups
        }

    def plan_utterances(self, systems: Iterable[SystemSpec], columns: list[str]) -> UtteranceSet:
        """Plan every input of `systems`, and keep the rows' `columns` for audits."""
        rows = self.selection.rows
        names = {spec: s.name for s in reversed(list(systems)) for spec in s.inputs.values()}
        clips, indices = self.selection.get_clips(), np.arange(len(rows))
        return UtteranceSet(
            rows[list(dict.fromkeys(["id", "speaker", "speaker_key", *columns]))],
            self.labels,
            self._select_transcripts(indices),
            {
                spec: self._plan_sources(spec, names[spec], indices, clips)
                for spec in reversed(names)
            },
        )

    def plan_transformed_copy(
        self,
        utterances: UtteranceSet,
        systems: Iterable[SystemSpec],
        clips: Mapping[str, Clip],
        description: str,
    ) -> UtteranceSet:
        """Return the rows of `utterances` that `clips` holds by id, with their audio from there.

        Args:
            utterances: The result of `plan_utterances`.
            systems: The systems whose inputs are planned. Each takes audio.
            clips: The transformed recordings.
            description: Names the transformation in messages.
        """
        indices = np.flatnonzero(self.selection.rows["id"].isin(list(clips)))
        original_clips, sources = self.selection.get_clips(), {}
        for system in systems:
            for modality, spec in system.inputs.items():
                if modality == "acoustic":
                    name = f"{system.name}, {description}"
                    sources[spec] = self._plan_sources(spec, name, indices, clips)
                else:
                    sources[spec] = self._plan_sources(spec, system.name, indices, original_clips)
        labels = self.labels.select_rows(indices)
        return UtteranceSet(
            utterances.rows.iloc[indices], labels, self._select_transcripts(indices), sources
        )

    def _select_transcripts(self, indices: np.ndarray) -> dict[str, tuple[Transcripts, list[str]]]:
        groups = self.selection.rows.iloc[indices].groupby("source_corpus", sort=False)["source_id"]
        return {str(name): (self.transcripts[str(name)], ids.tolist()) for name, ids in groups}

    def _plan_sources(
        self, spec: InputSpec, system_name: str, indices: np.ndarray, clips: Mapping[str, Clip]
    ) -> list[FeatureSource]:
        sources = []
        for name, rows in self.selection.rows.iloc[indices].groupby("source_corpus", sort=False):
            texts = self.transcripts[str(name)]
            # Texts are known by the corpus's own ids; audio and stored features by the study's.
            takes_text = spec.kind != "stored" and (
                not spec.extractor or spec.extractor.input_type == "text"
            )
            ids = rows["source_id" if takes_text else "id"].tolist()
            if spec.extractor:
                label = f"{self.label}, system '{system_name}'"
                index = self.features.plan_features(spec.extractor, label, ids, clips, texts)
                sources.append(FeatureSource(ids, index))
            elif spec.word_vectors:
                vocabulary = self.features.plan_vocabulary(spec.word_vectors, texts)
                sources.append(FeatureSource(ids, vocabulary=vocabulary))
            else:
                sources.append(FeatureSource(ids))
        return sources


def require_distinct_stored_ids(
    systems: Iterable[SystemSpec], study: RowSelection, test_set: RowSelection
) -> None:
    """Refuse stored features if an id of `test_set` names another utterance in `study`."""
    names = [s.name for s in systems if any(spec.kind == "stored" for spec in s.inputs.values())]
    foreign = study.rows["id"][~study.rows["source_corpus"].isin(list(test_set.corpora))]
    if names and (shared := set(foreign) & set(test_set.rows["id"])):
        raise UserError(
            f"the system '{names[0]}' finds stored features by id, and the id '{min(shared)}' is "
            "in both the study's corpus and this one. Give one of them other ids."
        )
