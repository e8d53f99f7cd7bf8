"""A corpus table as the input of a prediction, and scores against its labels."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from howsaid.api.items import Item
from howsaid.config.corpus import CorpusSettings
from howsaid.config.fusion import FusionSettings
from howsaid.corpora.audio_index import Source, build_audio_index
from howsaid.corpora.cells import find_name
from howsaid.corpora.ids import assign_ids
from howsaid.corpora.load import read_raw_corpus
from howsaid.corpora.speakers import is_unknown_speaker
from howsaid.corpora.tables.parquet import extract_embedded_audio
from howsaid.corpora.times import read_times
from howsaid.corpora.validation import validate_shared_files
from howsaid.errors import UserError
from howsaid.experiment.saved_study import SavedSystem
from howsaid.targets.ratings import Ratings, group_target_columns, split_rater_cells


@contextmanager
def open_table(
    path: Path, needs_audio: bool, speaker: str | None
) -> Iterator[tuple[pd.DataFrame, list[Item]]]:
    """Yield the rows of the corpus table at `path`, and an item for each.

    Args:
        path: A table of the format `table`.
        needs_audio: Whether to open the recordings.
        speaker: The speaker of the rows that name none.
    """
    raw_corpus = read_raw_corpus(CorpusSettings(format="table", path=path))
    assign_ids(raw_corpus)
    validate_shared_files(raw_corpus)
    spans = read_times(raw_corpus)
    if problems := raw_corpus.problems:
        if any("`columns" in problem for problem in problems):
            problems.append(
                "Prediction reads no config: in place of `columns`, rename the table's headers."
            )
        raise UserError(*problems)
    ids, files, texts, speakers = map(raw_corpus.get_cells, ("id", "file", "text", "speaker"))
    with tempfile.TemporaryDirectory() as directory:
        audio_files = extract_embedded_audio(files, Path(directory)) if needs_audio else files
        sources = [Source(file, *span) for file, span in zip(audio_files, spans, strict=True)]
        index = build_audio_index([source for source in sources if source.file and needs_audio])
        if index.errors:
            raise UserError(*map(str, index.errors.values()))
        has_times = any(time is not None for span in spans for time in span)
        items = []
        for row, source in enumerate(sources):
            times = {"start": source.start, "end": source.end} if has_times else {}
            name = "" if is_unknown_speaker(speakers[row]) else speakers[row]
            columns: dict[str, str | float | None] = {"id": ids[row], "file": files[row], **times}
            clip = index.clips.get(source)
            items.append(Item(columns, clip, texts[row] or None, name or speaker or "", ids[row]))
        yield raw_corpus.rows, items


def score_predictions(
    system: SavedSystem, rows: pd.DataFrame, predictions: np.ndarray
) -> pd.DataFrame:
    """Score `predictions` against the study's target in `rows`; no rows if its columns are absent.

    Rows with a blank prediction, or without a label in the study's classes, are not counted.
    """
    if not system.label_settings:
        return pd.DataFrame()
    target = system.target
    settings = FusionSettings(corpus="", **system.label_settings)
    settings = settings.model_copy(update={"unmapped_labels": "drop"})
    columns = group_target_columns(settings.target, not target.is_categorical)
    values = {}
    for name, names in columns.items():
        # A column with the target's own name may stand for its raters' columns.
        headers = [find_name(key, rows) for key in names]
        headers = headers if any(headers) else [find_name(name, rows)]
        cells = {str(h): rows[h].tolist() if h else [""] * len(rows) for h in headers}
        values[name] = split_rater_cells(cells)
    labels = target.encode_labels(Ratings(rows["id"].tolist(), values, columns), settings)
    is_scored = (labels.exclusions == "") & ~np.isnan(predictions).any(axis=1)
    records = []
    for keys, outputs in target.list_score_groups():
        pair = labels.values[is_scored, outputs], predictions[is_scored, outputs]
        if count := int((~np.isnan(pair[0][:, 0])).sum()):
            scores = {key: metric.compute_score(*pair) for key, metric in target.metrics.items()}
            records.append(keys | {"utterances": count} | scores)
    return pd.DataFrame(records)
