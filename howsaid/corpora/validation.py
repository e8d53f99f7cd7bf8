"""Plausibility checks of a corpus, and of the columns that a study uses."""

import re
from collections.abc import Iterable

import pandas as pd

from howsaid.corpora.cells import parse_seconds, sample_cells
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.speakers import UNKNOWN_SPEAKER, is_unknown_speaker
from howsaid.corpora.splits import parse_split
from howsaid.corpora.times import parse_time_header
from howsaid.errors import UserError, format_count, format_list

MIN_UNIQUE_SPEAKERS = 20
# A time under any header: a time delta, or a clock time with a fraction.
OBVIOUS_TIME = re.compile(r"\d+ days?.*|[\d:]+:\d\d[.,]\d+")


def has_split_values(values: Iterable[str]) -> bool:
    """Return whether a column's `values` are split names, and not people such as Dev and Val.

    >>> has_split_values(["Train", "Test1", "other"]), has_split_values(["Val", "Dev", "Ann"])
    (True, False)
    """
    splits = [parse_split(value) for value in set(values) if value]
    is_majority = 2 * sum(map(bool, splits)) > len(splits)
    return {"train", "test"} <= {*splits} or (is_majority and bool({"train", "test"} & {*splits}))


def validate_speakers(raw_corpus: RawCorpus) -> None:
    """Skip the rows of `raw_corpus` that have no speaker, and report implausible speakers."""
    if "speaker" not in raw_corpus.rows:
        raw_corpus.set_cells("speaker", [UNKNOWN_SPEAKER] * len(raw_corpus.rows))
        raw_corpus.notes.append(
            "There is no 'speaker' column, so every speaker is unknown. Name it with "
            "`columns: {speaker: THEIRS}`, or read it from file names with `pattern`."
        )
        return
    ids, speakers = raw_corpus.get_cells("id"), raw_corpus.get_cells("speaker")
    distinct = sorted(set(speakers) - {""})
    if has_split_values(distinct):
        raw_corpus.problems.append(
            f"The speakers are named {format_list(n for n in distinct if parse_split(n))}: "
            "that is a split, which does not keep a voice out of both training and test data. "
            "Name that field `split` in `columns` or `pattern`, and another one `speaker`."
        )
    if len(distinct) == len(speakers) >= MIN_UNIQUE_SPEAKERS:
        raw_corpus.notes.append(
            "Every row has its own speaker. If those are utterance ids, a voice will be "
            "in both training and test data: name the right field in `columns` or `pattern`."
        )
    if unknown := set(filter(is_unknown_speaker, distinct)):
        row_count = sum(speaker in unknown for speaker in speakers)
        raw_corpus.notes.append(
            f"The speaker of {format_count(row_count, 'row')} is not one person: "
            f"{format_list(sorted(unknown), limit=5)}. Folds by speaker only train on those rows."
        )
    rows = zip(raw_corpus.rows.index.tolist(), ids, speakers, strict=True)
    if locations := {id_: location for location, id_, speaker in rows if not speaker}:
        raw_corpus.skip_rows({id_: f"{row} has no speaker" for id_, row in locations.items()})
        raw_corpus.notes.append(
            f"Skipped {format_count(len(locations), 'row')} with no speaker: "
            f"{format_list(locations.values(), limit=5)}."
        )


def validate_shared_files(raw_corpus: RawCorpus) -> None:
    """Report the rows of `raw_corpus` that share a file, if time columns are not used."""
    if "file" not in raw_corpus.rows:
        return
    rows = raw_corpus.rows[raw_corpus.rows["file"] != ""]
    used = [name for name in ("start", "end") if name in rows and (rows[name] != "").any()]
    shared = rows[rows["file"].duplicated(keep=False)]
    if shared.empty:
        return
    unused = _find_time_columns(shared.drop(columns=used)) if len(used) < 2 else []
    # Times that are constant within each file, such as its duration, describe no segments.
    if unused and (used or (shared.groupby("file")[unused].nunique() > 1).any(axis=None)):
        raw_corpus.problems.append(
            f"Several rows share a file, such as {shared['file'].iloc[0]}, but the time columns "
            f"{format_list(map(repr, unused))} are not used, so the rows would not be cut to their "
            "segments. Set `columns: {start: THEIRS, end: THEIRS}`, or `start` and `duration`. If "
            "they are not positions in the file, rename them: `columns: {other: THEIRS}`."
        )
    elif not (repeated := shared[shared.duplicated(["file", *used], keep=False)]).empty:
        file_names = (file.rpartition("/")[2] for file in repeated["file"].unique())
        raw_corpus.notes.append(
            f"{len(repeated):,} rows share their audio with another row: "
            f"{format_list(file_names, limit=5)}. That is valid if their text differs. If they "
            "are different segments, give `start` and `end`; if raters, give each a column."
        )


def _find_time_columns(rows: pd.DataFrame) -> list[str]:
    """Return the columns of `rows` that hold times."""
    columns = []
    for name in rows.columns.drop(["id", "file", "speaker", "text"], errors="ignore"):
        sample = sample_cells(rows[name].tolist())
        is_time = parse_time_header(name) or all(map(OBVIOUS_TIME.fullmatch, sample))
        if is_time and 2 * sum(parse_seconds(cell) is not None for cell in sample) > len(sample):
            columns.append(name)
    return columns


def require_plausible_target(column: pd.Series) -> None:
    """Raise UserError if `column`, a study's target or prosody, holds the split.

    Args:
        column: The named column of `Corpus.rows`, before `where` is applied.
    """
    values = sorted(set(column.unique()) - {""})
    if column.name == "split" or has_split_values(values):
        raise UserError(
            f"column '{column.name}' holds the split ({format_list(values)}), not a label. Name a "
            "column of labels. To use the split for evaluation, set `folds: split` and the "
            f"corpus's `columns: {{split: {column.name}}}`."
        )


def require_known_speakers(rows: pd.DataFrame) -> None:
    """Raise UserError if no row identifies its speaker, as in a corpus without that column.

    Args:
        rows: The rows of `Corpus.rows` that a study uses.
    """
    if all(map(is_unknown_speaker, rows["speaker"].unique())):
        other_columns = rows.columns.drop(["id", "speaker", "file"], errors="ignore")
        raise UserError(
            "no row identifies its speaker. Set the corpus's `columns: {speaker: COLUMN}` (its "
            f"columns are {format_list(other_columns, limit=20)}), or a `pattern` with "
            "{speaker}. Without speakers, a fusion study needs a `split` column, `folds: split` "
            "and `allow_speaker_overlap: true`."
        )
