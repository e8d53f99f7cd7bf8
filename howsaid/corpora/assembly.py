"""The steps that turn any reader's rows into the reserved columns."""

from collections import defaultdict
from pathlib import Path

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.cells import find_name
from howsaid.corpora.columns import rename_columns, require_column
from howsaid.corpora.joins import join_table
from howsaid.corpora.path_resolver import PathResolver
from howsaid.corpora.paths import make_absolute_path, require_directory
from howsaid.corpora.pattern import Pattern, parse_paths
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.templates import fill_template, read_transcript_files
from howsaid.errors import UserError, format_list


def assemble_columns(raw_corpus: RawCorpus, settings: CorpusSettings) -> RawCorpus:
    """Apply `file`, `columns`, `audio_dir`, `pattern`, `join` and `text_file` of `settings`.

    Returns:
        `raw_corpus`, modified in place, with absolute paths in its `file` column.
    """
    pattern = Pattern(settings.pattern) if settings.pattern else None
    # These apply after the pattern, which may give their source columns.
    pattern_renames = {
        new: old
        for new, old in settings.columns.items()
        if pattern and new != "file" and not find_name(old, raw_corpus.rows.columns)
    }
    renames = {new: old for new, old in settings.columns.items() if new not in pattern_renames}
    source_rows, raw_corpus.rows = raw_corpus.rows, rename_columns(raw_corpus.rows, renames)
    if settings.file:
        columns = {
            name: rows[name].tolist() for rows in (raw_corpus.rows, source_rows) for name in rows
        }
        raw_corpus.set_cells("file", fill_template(settings.file, columns, "file"))
    if settings.audio_dir:
        require_column(raw_corpus.rows, "file", "audio_dir")
        raw_corpus.root = require_directory(settings.audio_dir, "audio_dir")
        raw_corpus.base_directories = None
    if "file" in raw_corpus.rows:
        _resolve_files(raw_corpus, is_explicit=settings.audio_dir is not None)
    if pattern:
        require_column(raw_corpus.rows, "file", "pattern")
        _add_pattern_columns(raw_corpus, pattern)
        raw_corpus.rows = rename_columns(raw_corpus.rows, pattern_renames)
    for join in settings.join:
        join_table(raw_corpus, join, settings.encoding)
    if settings.text_file:
        directory = get_corpus_directory(settings)
        read_transcript_files(raw_corpus, settings.text_file, directory, settings.encoding)
    return raw_corpus


def get_corpus_directory(settings: CorpusSettings) -> Path:
    """Return the absolute directory that `settings.path` names, or that contains it."""
    path = make_absolute_path(settings.path)
    return path if path.is_dir() else path.parent


def _resolve_files(raw_corpus: RawCorpus, is_explicit: bool) -> None:
    files = raw_corpus.get_cells("file")
    indices_by_directory = defaultdict(list)
    for index, directory in enumerate(
        raw_corpus.base_directories or [raw_corpus.root] * len(files)
    ):
        indices_by_directory[directory].append(index)
    for directory, indices in indices_by_directory.items():
        paths = PathResolver(directory, is_explicit).resolve_paths(files[i] for i in indices)
        for index, path in zip(indices, paths, strict=True):
            files[index] = path
    raw_corpus.set_cells("file", files)
    raw_corpus.base_directories = None


def _add_pattern_columns(raw_corpus: RawCorpus, pattern: Pattern) -> None:
    if conflicts := [name for name in pattern.names if find_name(name, raw_corpus.rows.columns)]:
        raise UserError(
            f"Both the table and `pattern` give {format_list(conflicts)}. "
            f"Write * instead of {{{conflicts[0]}}} in the pattern."
        )
    files = raw_corpus.get_cells("file")
    parsed = parse_paths(pattern, files)
    rows = zip(raw_corpus.rows.index, files, parsed, strict=True)
    if mismatches := {file: location for location, file, fields in rows if file and not fields}:
        examples = (
            f"{file.removeprefix(f'{raw_corpus.root}/')} ({location})"
            for file, location in mismatches.items()
        )
        raise UserError(
            f"`pattern` '{pattern.text}' does not match {format_list(examples)}. "
            "Correct the pattern or the file names."
        )
    for name in pattern.names:
        raw_corpus.set_cells(name, [fields[name] if fields else "" for fields in parsed])
