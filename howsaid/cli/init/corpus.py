"""The keys of a corpus, established from the files at a path."""

import re
from pathlib import Path

import pandas as pd

from howsaid.cli.init.audio_paths import (
    find_file_column,
    propose_audio_directory,
    propose_file_template,
)
from howsaid.cli.init.columns import find_role_columns, find_time_columns, propose_times
from howsaid.cli.init.file_names import infer_pattern
from howsaid.cli.init.proposal import REQUIRED, Proposal, describe_candidates
from howsaid.cli.init.side_files import (
    propose_joins,
    propose_text_file,
    read_directory_tables,
    read_sibling_tables,
    select_sheet,
    select_utterance_tables,
)
from howsaid.cli.init.targets import find_target_columns
from howsaid.cli.init.vocabulary import (
    GENERIC_LABEL_HEADERS,
    classify_label_words,
    find_role_headers,
    has_repeated_values,
    simplify_header,
)
from howsaid.config.corpus import FORMATS
from howsaid.corpora.assembly import assemble_columns
from howsaid.corpora.cells import find_name, normalize_name
from howsaid.corpora.columns import RESERVED_COLUMNS
from howsaid.corpora.load import read_raw_corpus
from howsaid.corpora.paths import get_stem, make_absolute_path, split_suffix
from howsaid.corpora.pattern import Pattern
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.readers.base import (
    AmbiguousSettingError,
    CorpusKeys,
    FileListing,
    load_format,
)
from howsaid.errors import UserError, format_list

# In a directory, a tenth of the names may be outliers, such as a microphone test.
DIRECTORY_COVERAGE = 0.9
LABEL_FIELDS = {"emotion", "prosody"}


def propose_corpus(path: Path) -> tuple[Proposal, pd.DataFrame]:
    """Return the keys for the corpus at `path`, and the rows that the established keys give."""
    path = make_absolute_path(path)
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a corpus's directory, or its table.")
    if split_suffix(path.name)[1] and path.is_file():
        raise UserError(f"{path} is one recording. Give its directory, or a table that lists it.")
    listing = FileListing(path)
    keys, tables = _detect_format(listing)
    proposal = Proposal(keys)
    if "columns" in FORMATS[keys["format"]].keys:
        listing = listing if path.is_dir() else FileListing(listing.directory)
        _propose_columns(proposal, listing)
        raw_corpus = read_raw_corpus(proposal.build_settings())
        propose_joins(proposal, raw_corpus, tables, listing)
        propose_text_file(proposal, raw_corpus)
    rows = read_raw_corpus(proposal.build_settings()).rows
    _require_missing_columns(proposal, rows)
    return proposal, rows


def _detect_format(listing: FileListing) -> tuple[CorpusKeys, dict[str, pd.DataFrame]]:
    """Return the keys that select and locate the format, and the tables that may be joined."""
    sidecar_keys = None
    for name in FORMATS:
        corpus_format = load_format(name)
        if corpus_format.detect_layout and (keys := corpus_format.detect_layout(listing)):
            if not corpus_format.is_sidecar or listing.path.is_file():
                return {"format": name, **keys}, {}
            sidecar_keys = sidecar_keys or {"format": name, **keys}
    if listing.path.is_file():
        keys = {"format": "table", "path": str(listing.path), **select_sheet(listing.path)}
        return keys, read_sibling_tables(listing.path)
    tables, problems = read_directory_tables(listing)
    pattern = listing.audio_files and infer_pattern(listing.audio_files, DIRECTORY_COVERAGE)
    has_named_labels = pattern and LABEL_FIELDS.intersection(Pattern(pattern).names)
    if sidecar_keys and not has_named_labels and not any(map(find_target_columns, tables.values())):
        return sidecar_keys, tables
    if keys := select_utterance_tables(tables, listing):
        return {"format": "table", **keys, **select_sheet(Path(keys["path"]))}, tables
    if not pattern or (problems and not has_named_labels):
        raise UserError(
            *problems or [f"{listing.path} holds no recordings and no table. Check the path."]
        )
    return {"format": "folder", "path": str(listing.path), "pattern": pattern}, tables


def _read_source_rows(proposal: Proposal) -> RawCorpus:
    """Read the rows under their own headers, after setting a key that selects among readings."""
    corpus_format = load_format(proposal.keys["format"])
    try:
        return corpus_format.read_corpus(proposal.build_settings())
    except AmbiguousSettingError as error:
        labeled = [
            name
            for name, values in error.candidates.items()
            if find_role_headers("label", [name, *values]) or classify_label_words(values)
        ]
        if len(labeled) == 1:
            proposal.set_key(error.key, labeled, "holds the labels, and defines the utterances")
        else:
            proposal.set_key(
                error.key,
                REQUIRED,
                "a list of those that hold the labels and define the utterances; candidates:",
                *describe_candidates(error.candidates),
            )
            proposal.provisional[error.key] = [*labeled, *error.candidates][:1]
    return corpus_format.read_corpus(proposal.build_settings())


def _propose_columns(proposal: Proposal, listing: FileListing) -> None:
    """Set `columns`, `audio_dir`, `file`, `time_unit` and `pattern`."""
    raw_corpus = _read_source_rows(proposal)
    if "pattern" in proposal.keys:
        return
    rows, format_keys = raw_corpus.rows, FORMATS[proposal.keys["format"]].keys
    is_table = "file" in format_keys
    file_column = find_file_column(rows, listing) if is_table else "file"
    roles = find_role_columns(rows, file_column)
    if file_column:
        roles["file"] = file_column
        if "audio_dir" in format_keys:
            propose_audio_directory(proposal, raw_corpus, file_column, listing)
    elif listing.audio_files:
        propose_file_template(proposal, rows, listing)
    for role, header in roles.items():
        if normalize_name(header) != role or header == file_column != find_name(
            "file", rows.columns
        ):
            proposal.rename_column(role, header)
    settings = proposal.build_settings()
    files = assemble_columns(raw_corpus, settings).get_cells("file")
    if is_table:
        times = propose_times(proposal, rows, find_time_columns(rows), files) if any(files) else {}
        for role, header in times.items():
            if normalize_name(header) != role:
                proposal.rename_column(role, header)
        roles |= times
        # Until `file` is set, nothing shows that the times are not positions in the recordings.
        time_names = () if proposal.keys.get("file") == REQUIRED else ("start", "end")
        for name in ("id", "file", "speaker", "split", *time_names):
            unused = find_name(name, rows.columns)
            if unused and unused not in roles.values() and name not in roles:
                proposal.rename_column(f"their_{name}", unused)
    _propose_pattern(proposal, raw_corpus)


def _propose_pattern(proposal: Proposal, raw_corpus: RawCorpus) -> None:
    """Set `pattern` if the file names have a field that groups the rows of `raw_corpus`."""
    paths = filter(get_stem, raw_corpus.get_cells("file"))
    if not (files := {path.removeprefix(f"{raw_corpus.root}/") for path in paths}):
        return
    used_names = list(raw_corpus.rows.columns)
    if has_target := bool(find_target_columns(raw_corpus.rows)):
        used_names += LABEL_FIELDS
    pattern = infer_pattern(sorted(files), 1, used_names)
    if has_target and "speaker" in used_names:
        if "{split}" not in pattern:
            return
        pattern = re.sub(r"\{part\d+\+?\}", "*", pattern)
    trial = Proposal(proposal.keys | {"pattern": pattern}, {}, proposal.provisional)
    try:
        rows = read_raw_corpus(trial.build_settings()).rows
    except UserError:
        return
    if any(has_repeated_values(rows[name].tolist()) for name in Pattern(pattern).names):
        proposal.keys["pattern"] = pattern


def list_candidate_columns(rows: pd.DataFrame) -> dict[str, list[str]]:
    """Return the cells of each column of `rows` that varies and has no reserved name."""
    columns = rows.columns.drop(list(RESERVED_COLUMNS), errors="ignore")
    return {name: rows[name].tolist() for name in columns if rows[name].nunique() > 1}


def _may_name_speakers(target: pd.Series) -> bool:
    """Return whether `target` may be the label of a manifest for speaker recognition."""
    is_generic = simplify_header(str(target.name)) in GENERIC_LABEL_HEADERS
    return is_generic and not classify_label_words(target.unique())


def _require_missing_columns(proposal: Proposal, rows: pd.DataFrame) -> None:
    """Mark the speaker, and the text of a corpus without audio, REQUIRED if they are absent."""
    labels = [name for name in find_target_columns(rows) if not _may_name_speakers(rows[name])]
    candidates = {k: v for k, v in list_candidate_columns(rows).items() if k not in labels}
    # A renamed column is named in `columns` by its original header.
    renames = proposal.keys.get("columns", {})
    candidates = {renames.get(name, name): cells for name, cells in candidates.items()}
    groups = [name for name, cells in candidates.items() if has_repeated_values(cells)]
    has_groups = not set(groups) <= set(find_target_columns(rows))
    if "speaker" not in rows and (has_groups or "split" not in rows):
        proposal.rename_column(
            "speaker",
            REQUIRED,
            "speaker: the field that identifies who speaks. Candidates:",
            *describe_candidates(candidates) or ["  none; `join` can add a table of speakers"],
            "Without speakers, delete `speaker`; a study then needs a `split` column,",
            "`folds: split` and `allow_speaker_overlap: true`.",
        )
    if "file" not in rows and "text" not in rows and "file" not in proposal.keys:
        if not candidates:
            raise UserError(
                f"{proposal.keys['path']} names no recordings and holds no transcripts: its "
                f"columns are {format_list(rows.columns)}. Add a column 'file' or 'text'."
            )
        proposal.rename_column(
            "text",
            REQUIRED,
            "text: the transcript, since no column names recordings. Candidates:",
            *describe_candidates(candidates),
        )
