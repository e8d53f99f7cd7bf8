"""From a corpus's settings to its validated table and clips."""

from pathlib import Path

import pandas as pd

from howsaid.audio.clip import Clip
from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.assembly import assemble_columns, get_corpus_directory
from howsaid.corpora.columns import RESERVED_COLUMNS
from howsaid.corpora.corpus import Corpus
from howsaid.corpora.ids import assign_ids
from howsaid.corpora.paths import make_absolute_path
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.readers.base import load_format
from howsaid.corpora.recordings import attach_clips
from howsaid.corpora.spelling import normalize_columns
from howsaid.corpora.tables.parquet import extract_embedded_audio
from howsaid.corpora.times import convert_times
from howsaid.corpora.validation import validate_shared_files, validate_speakers
from howsaid.digests import compute_code_digest, compute_digest
from howsaid.errors import UserError, format_list


def load_corpus(name: str, settings: CorpusSettings, cache: Path) -> Corpus:
    """Read and validate a corpus.

    Args:
        name: Its key under `corpora`.
        settings: Its settings.
        cache: The directory for its audio index and for audio that is extracted from tables.

    Raises:
        UserError: With all problems of the corpus at once.
    """
    try:
        raw_corpus = read_raw_corpus(settings)
        clips = _validate_corpus(raw_corpus, settings, cache)
    except UserError as error:
        raise UserError(*(f"corpora.{name}: {problem}" for problem in error.problems)) from None
    reserved = [column for column in RESERVED_COLUMNS if column in raw_corpus.rows]
    rows = raw_corpus.rows[[*reserved, *raw_corpus.rows.columns.drop(reserved)]]
    return Corpus(
        name,
        rows.reset_index(drop=True),
        clips,
        pd.DataFrame(raw_corpus.skipped, columns=["id", "reason"], dtype="str"),
        raw_corpus.notes,
        get_corpus_directory(settings),
        raw_corpus.source_files,
    )


def read_raw_corpus(settings: CorpusSettings) -> RawCorpus:
    """Return the normalized rows that `settings` describe, without decoding any audio."""
    raw_corpus = assemble_columns(load_format(settings.format).read_corpus(settings), settings)
    normalize_columns(raw_corpus)
    convert_times(raw_corpus, settings)
    return raw_corpus


def _validate_corpus(
    raw_corpus: RawCorpus, settings: CorpusSettings, cache: Path
) -> dict[str, Clip]:
    assign_ids(raw_corpus)
    validate_shared_files(raw_corpus)
    raw_corpus.source_files |= set(raw_corpus.get_cells("file")) - {""}
    validate_speakers(raw_corpus)
    clips = {}
    if any(files := raw_corpus.get_cells("file")):
        audio_directory = make_absolute_path(cache) / "embedded_audio"
        raw_corpus.set_cells("file", extract_embedded_audio(files, audio_directory))
        clips = attach_clips(raw_corpus, _get_index_path(settings, cache), settings.skip_unreadable)
    if raw_corpus.problems:
        raise UserError(*raw_corpus.problems)
    if raw_corpus.rows.empty:
        reasons = (f"{id_} ({reason})" for id_, reason in raw_corpus.skipped)
        raise UserError(f"No row can be used: {format_list(reasons, limit=3)}. Correct these.")
    return clips


def _get_index_path(settings: CorpusSettings, cache: Path) -> Path:
    """Return the audio index's path, which only settings that select the same audio share."""
    directories = [make_absolute_path(path) for path in (settings.path, settings.audio_dir) if path]
    selection = settings.model_dump(
        include={"format", "columns", "pattern", "sheet", "tables", "file", "tiers", "time_unit"}
    )
    code_digest = compute_code_digest("howsaid.corpora.audio_index")
    return cache / "survey" / f"{compute_digest(directories, selection, code_digest)}.json"
