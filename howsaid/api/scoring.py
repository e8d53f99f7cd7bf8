"""Extracting the features of new items and predicting on them, a batch at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from howsaid.api.items import Item
from howsaid.audio.clip import read_audio
from howsaid.audio.silence import is_near_silent
from howsaid.errors import UserError, format_list
from howsaid.experiment.dataset import create_dataset, embed_texts
from howsaid.experiment.saved_study import SavedSystem
from howsaid.features.base import Arrays
from howsaid.features.extraction import decode_transcript
from howsaid.features.spec import ExtractorSpec

BATCH_SIZE = 128
# Less than a syllable.
MIN_SECONDS = 0.1
# With fewer, a speaker's mean says more about these few utterances than about the voice.
MIN_SPEAKER_CLIP_COUNT = 10


@dataclass
class ItemScorer:
    """Scores items with `system`. Extractors are loaded on first use and then kept."""

    system: SavedSystem
    transcriber: ExtractorSpec | None
    device: str
    _extractors: dict[ExtractorSpec, Callable[[list[Any]], Iterator[Arrays]]] = field(
        default_factory=dict
    )

    @property
    def needs_audio(self) -> bool:
        return self._is_computed_modality("acoustic")

    @property
    def needs_text(self) -> bool:
        return self._is_computed_modality("lexical")

    @property
    def is_scaled_by_speaker(self) -> bool:
        return self.system.models[0].is_scaled_by_speaker

    def score_items(self, items: Iterable[Item]) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the table of predictions for `items`, and its values as an array."""
        batches: Iterable[list[_PreparedItem]] = map(
            self._prepare_batch, batched(items, BATCH_SIZE, strict=False)
        )
        if self.is_scaled_by_speaker:
            batches = [[prepared for batch in batches for prepared in batch]]
        rows, notes, parts = [], [], [np.empty((0, self.system.target.output_size))]
        for batch in batches:
            rows += [prepared.item.columns for prepared in batch]
            notes += [prepared.note for prepared in batch]
            parts.append(self._predict_batch(batch))
        predictions, target = np.concatenate(parts), self.system.target
        table = pd.DataFrame(rows)
        if target.is_categorical:
            classes = np.array(target.names, object)[np.nan_to_num(predictions).argmax(axis=1)]
            table["predicted"] = pd.Series(classes, dtype="str").mask(np.array(notes) != "")
        table = table.assign(**target.format_predictions(predictions))
        return table.assign(note=notes) if any(notes) else table, predictions

    def _is_computed_modality(self, modality: str) -> bool:
        extractor = self.system.extractors.get(modality)
        return modality in self.system.modalities and not (extractor and extractor.kind == "stored")

    def _explain_blank_row(self, item: Item) -> str:
        """Return why `item` gets no prediction, or ""."""
        needs_transcript = self.needs_text and item.text is None
        if needs_transcript and not (self.transcriber and item.clip):
            return "no text"
        if not self.needs_audio and not needs_transcript:
            return ""
        if item.clip is None:
            return "no recording"
        if item.clip.seconds < MIN_SECONDS:
            return f"too short: under {MIN_SECONDS} s"
        return "silence" if is_near_silent(read_audio(item.clip)) else ""

    def _prepare_batch(self, items: tuple[Item, ...]) -> list[_PreparedItem]:
        notes = list(map(self._explain_blank_row, items))
        valid = [item for item, note in zip(items, notes, strict=True) if not note]
        if self.needs_text and self.transcriber:
            arrays = self._run_extractor(
                self.transcriber, [i.clip for i in valid if i.text is None]
            )
            valid = [
                replace(i, text=decode_transcript(next(arrays))) if i.text is None else i
                for i in valid
            ]
        features = {name: self._compute_features(name, valid) for name in self.system.modalities}
        prepared = (
            _PreparedItem(
                replace(item, clip=None),
                "",
                {name: next(arrays) for name, arrays in features.items()},
            )
            for item in valid
        )
        pairs = zip(items, notes, strict=True)
        return [
            _PreparedItem(replace(item, clip=None), note, {}) if note else next(prepared)
            for item, note in pairs
        ]

    def _compute_features(self, modality: str, items: list[Item]) -> Iterator[Arrays]:
        texts = [item.text or "" for item in items]
        if spec := self.system.extractors.get(modality):
            if spec.kind == "stored":
                return self._run_extractor(spec, [item.id for item in items])
            return self._run_extractor(
                spec, texts if modality == "lexical" else [i.clip for i in items]
            )
        vectors = self.system.word_vectors
        return iter(embed_texts(texts, vectors) if vectors else [{}] * len(items))

    def _run_extractor(self, spec: ExtractorSpec, items: list[Any]) -> Iterator[Arrays]:
        if not items:
            return iter(())
        if spec not in self._extractors:
            self._extractors[spec] = spec.load_extractor(self.device)
        return iter(list(self._extractors[spec](items)))

    def _predict_batch(self, batch: list[_PreparedItem]) -> np.ndarray:
        predictions = np.full((len(batch), self.system.target.output_size), np.nan)
        valid = [prepared for prepared in batch if not prepared.note]
        speakers = [prepared.item.speaker for prepared in valid]
        if self.is_scaled_by_speaker:
            _require_speaker_samples(Counter(speakers))
        features = {name: [p.features[name] for p in valid] for name in self.system.modalities}
        dataset = create_dataset(speakers, [p.item.text or "" for p in valid], features)
        predictions[[not prepared.note for prepared in batch]] = self.system.predict_dataset(
            dataset
        )
        return predictions


@dataclass(frozen=True)
class _PreparedItem:
    """An item without its audio, and either its features or the reason why it has none."""

    item: Item
    note: str
    features: dict[str, Arrays]


def _require_speaker_samples(counts: Counter[str]) -> None:
    if lacking := {name: n for name, n in counts.items() if not name or n < MIN_SPEAKER_CLIP_COUNT}:
        found = format_list(
            f"{n} of {repr(name) if name else 'no named speaker'}" for name, n in lacking.items()
        )
        raise UserError(
            "this study scales audio by each speaker's own recordings (`scaling: speaker`). Give "
            f"at least {MIN_SPEAKER_CLIP_COUNT} varied recordings or windows of each speaker, not "
            f"{found}, and name the speaker with --speaker or in a table's `speaker` column."
        )
