"""Assignment of clips to corpus rows, and removal of unreadable and duplicate recordings."""

from pathlib import Path
from typing import NamedTuple

from howsaid.audio.clip import Clip
from howsaid.audio.validation import AudioValidationError
from howsaid.corpora.audio_index import DurationLimitError, Source, build_audio_index
from howsaid.corpora.cells import normalize_name
from howsaid.corpora.duplicates import find_duplicate_groups
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.times import read_times
from howsaid.errors import format_count, format_list

# The five convolutions reduce 32 frames of 10 ms to one.
SHORT_CLIP_SECONDS = 0.32
MAX_LISTED_FILES = 200
PARTITION_COLUMNS = ("speaker", "split")
DIALOGUE_COLUMNS = ("dialog", "dialogue", "dialog_id", "dialogue_id")


class Utterance(NamedTuple):
    id: str
    clip: Clip
    speaker: str
    split: str
    text: str
    dialogue: str


def attach_clips(raw_corpus: RawCorpus, index_path: Path, skip_unreadable: bool) -> dict[str, Clip]:
    """Return the clip of each usable row, by id, and record problems and notes in `raw_corpus`.

    Args:
        raw_corpus: Rows with ids and absolute paths. Rows that must not be used are skipped.
        index_path: The audio index's cache file.
        skip_unreadable: Skip unreadable recordings instead of reporting them as a problem.
    """
    ids = raw_corpus.get_cells("id")
    rows = zip(ids, raw_corpus.get_cells("file"), read_times(raw_corpus), strict=True)
    sources = {id_: Source(file, *times) for id_, file, times in rows if file}
    index = build_audio_index(list(sources.values()), index_path)
    clips = {id_: index.clips[source] for id_, source in sources.items() if source in index.clips}
    errors = {id_: index.errors[source] for id_, source in sources.items() if id_ not in clips}
    _report_errors(raw_corpus, errors, sources, skip_unreadable and bool(clips))
    audible = {id_: clip for id_, clip in clips.items() if clip.digest not in index.silent_digests}
    for id_ in _drop_duplicate_recordings(raw_corpus, audible, index_path.parent):
        del clips[id_]
    for finding, affected_ids in {
        "Digital silence": [id_ for id_ in clips if id_ not in audible],
        f"Under {SHORT_CLIP_SECONDS} s of audio": [
            id_ for id_, clip in clips.items() if clip.seconds < SHORT_CLIP_SECONDS
        ],
        "No `file`": [id_ for id_ in ids if id_ not in sources],
    }.items():
        if affected_ids:
            row_count = format_count(len(affected_ids), "row")
            raw_corpus.notes.append(
                f"{finding} in {row_count}: {format_list(affected_ids, limit=5)}."
            )
    return clips


def _report_errors(
    raw_corpus: RawCorpus,
    errors: dict[str, AudioValidationError],
    sources: dict[str, Source],
    skip_unreadable: bool,
) -> None:
    def format_errors(ids: list[str]) -> str:
        lines = list(
            dict.fromkeys(f"\n  {_format_source(sources[i])}: {errors[i].reason}" for i in ids)
        )
        # If every file fails, the cause is shared and a few examples suffice.
        limit = 12 if len(errors) == len(sources) else MAX_LISTED_FILES
        suffix = f"\n  and {len(lines) - limit:,} more" if len(lines) > limit else ""
        return "".join(lines[:limit]) + suffix

    too_long_ids: list[str] = []
    unreadable_ids: list[str] = []
    for id_, error in errors.items():
        (too_long_ids if isinstance(error, DurationLimitError) else unreadable_ids).append(id_)
    if too_long_ids:
        raw_corpus.problems.append(f"Too long to be an utterance:{format_errors(too_long_ids)}")
    if not unreadable_ids:
        return
    count = format_count(len(unreadable_ids), "recording")
    if skip_unreadable:
        raw_corpus.skip_rows(
            {id_: f"{sources[id_].file}: {errors[id_].reason}" for id_ in unreadable_ids}
        )
        raw_corpus.notes.append(
            f"Left out {count} that cannot be read: {format_list(unreadable_ids, limit=5)}."
        )
    elif len(unreadable_ids) == len(sources):
        raw_corpus.problems.append(
            f"No recording can be read. Paths start at {raw_corpus.root}; for a table, `audio_dir` "
            f"sets that directory.{format_errors(unreadable_ids)}"
        )
    else:
        raw_corpus.problems.append(
            f"{count} cannot be read. Repair them, or set `skip_unreadable: true` to continue "
            f"without them.{format_errors(unreadable_ids)}"
        )


def _format_source(source: Source) -> str:
    if source.start is None and source.end is None:
        return source.file
    return f"{source.file} from {source.start or 0:g} s"


def _drop_duplicate_recordings(
    raw_corpus: RawCorpus, clips: dict[str, Clip], index_directory: Path
) -> dict[str, str]:
    """Skip recordings that could be on both sides of a fold, and return the reasons by id.

    Every copy is dropped, because its true speaker cannot be determined.
    """
    groups = find_duplicate_groups(list(clips.values()), index_directory)
    utterances = _list_utterances(raw_corpus, clips) if groups else []
    reasons: dict[str, str] = {}
    dropped_groups, kept_groups = [], []
    for indices in groups:
        group = [utterances[index] for index in indices]
        label = " = ".join(row.id for row in group[:4]) + (" = …" if group[4:] else "")
        if group_reasons := _find_conflicts(group):
            reasons |= group_reasons
            dropped_groups.append(label)
        elif len({row.speaker for row in group}) == 1:
            kept_groups.append(label)
    raw_corpus.skip_rows(reasons)
    if dropped_groups:
        raw_corpus.notes.append(
            f"Left out {format_count(len(reasons), 'row')} with a duplicate recording under "
            f"another speaker or split: {format_list(dropped_groups)}."
        )
    if kept_groups:
        raw_corpus.notes.append(
            f"Kept duplicate recordings within one speaker: {format_list(kept_groups)}."
        )
    return reasons


def _list_utterances(raw_corpus: RawCorpus, clips: dict[str, Clip]) -> list[Utterance]:
    dialogue_column = next(
        (name for name in raw_corpus.rows if normalize_name(name) in DIALOGUE_COLUMNS), "dialog"
    )
    columns = map(raw_corpus.get_cells, ("id", *PARTITION_COLUMNS, "text", dialogue_column))
    cells_by_id = {id_: cells for id_, *cells in zip(*columns, strict=True)}
    return [Utterance(id_, clip, *cells_by_id[id_]) for id_, clip in clips.items()]


def _find_conflicts(group: list[Utterance]) -> dict[str, str]:
    """Return a reason for each row of `group` that has a copy under another speaker or split."""
    reasons: dict[str, str] = {}
    for column in PARTITION_COLUMNS:
        representatives = {getattr(row, column): row for row in reversed(group)}
        for row in group:
            for value, other in representatives.items():
                if value != getattr(row, column) and not _is_overlapping_speech(row, other):
                    reason = f"the same recording as {other.id}, of {column} '{value}'"
                    reasons.setdefault(row.id, reason)
                    break
    return reasons


def _is_overlapping_speech(first: Utterance, second: Utterance) -> bool:
    """Return whether two rows are simultaneous turns: two speakers and texts in one dialogue."""
    texts = {normalize_name(first.text), normalize_name(second.text)}
    return (
        first.speaker != second.speaker
        and first.clip.digest != second.clip.digest
        and len(texts - {""}) == 2
        and (first.clip.path == second.clip.path or first.dialogue == second.dialogue != "")
    )
