"""The tables in a directory, and the transcripts and further tables beside a corpus."""

import glob
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from howsaid.cli.init.audio_paths import find_file_column
from howsaid.cli.init.columns import find_role_columns
from howsaid.cli.init.proposal import Proposal
from howsaid.cli.init.targets import find_target_columns
from howsaid.cli.init.vocabulary import HEADERS_BY_ROLE, classify_label_words
from howsaid.corpora.assembly import get_corpus_directory
from howsaid.corpora.cells import find_name, normalize_name, sample_cells
from howsaid.corpora.load import read_raw_corpus
from howsaid.corpora.paths import get_stem
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.readers.base import CorpusKeys, FileListing, describe_tables
from howsaid.corpora.tables.grids import WORKBOOK_SUFFIXES, list_table_sheets
from howsaid.corpora.tables.loading import TABLE_SUFFIXES, read_numbered_table
from howsaid.corpora.templates import list_transcript_paths
from howsaid.corpora.text import read_lines
from howsaid.errors import UserError, format_list

TIME_MARKS = re.compile(r"[\d.,:]+\s+[\d.,:]+\s")
MAX_TABLES = 2000
MAX_JOINS = 5
MAX_JOINED_COLUMNS = 50
TRANSCRIPT_SUFFIXES = (".txt", ".lab", ".normalized.txt")


def select_sheet(path: Path) -> CorpusKeys:
    """Return the `sheet` key with the largest sheet, if `path` is a workbook of several."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES and len(sheets := list_table_sheets(path)) > 1:
        return {"sheet": max(sheets, key=sheets.__getitem__)}
    return {}


def read_directory_tables(listing: FileListing) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return the tables in `listing` by relative path, and the errors of unreadable ones."""
    stems = {get_stem(file) for file in listing.audio_files}
    names = [
        name
        for name in listing.files
        if name.lower().endswith(TABLE_SUFFIXES) and Path(name).name.partition(".")[0] not in stems
    ]
    if len(names) > MAX_TABLES:
        raise UserError(f"{listing.path} holds over {MAX_TABLES:,} tables. Give the path of one.")
    tables = {}
    problems: list[str] = []
    for name in names:
        try:
            rows = _read_table(listing.directory / name)
        except UserError as error:
            # Most .json files in a directory are settings.
            problems += error.problems if not name.endswith(".json") else ()
        else:
            if len(rows) > 1 or not name.endswith(".json"):
                tables[name] = rows
    return tables, problems


def _read_table(path: Path) -> pd.DataFrame:
    expected_headers = " ".join(HEADERS_BY_ROLE.values()).split()
    return read_numbered_table(path, None, select_sheet(path).get("sheet"), expected_headers)


def select_utterance_tables(
    tables: dict[str, pd.DataFrame], listing: FileListing
) -> CorpusKeys | None:
    """Return `path` and `tables` for those of `tables` that list the utterances in `listing`."""
    file_columns = {name: find_file_column(rows, listing) for name, rows in tables.items()}
    labeled = [name for name, rows in tables.items() if find_target_columns(rows)]
    names = [name for name in tables if file_columns[name]]
    if not names:
        names = [
            name
            for name, rows in tables.items()
            if not listing.audio_files or name in labeled or "text" in find_role_columns(rows, None)
        ]
    if not names:
        return None
    main_headers = [set(tables[name].columns) for name in names if name in labeled]
    # An unlabeled test set has a subset of the labeled tables' columns.
    names = [
        name
        for name in names
        if name in labeled or not main_headers or set(tables[name].columns) <= main_headers[0]
    ]
    keys = describe_tables(listing.directory, names)
    if isinstance(keys.get("tables"), list) and not _are_shards(names, tables, file_columns):
        raise UserError(
            f"{listing.path} holds several tables: {format_list(names)}. Give the path of one."
        )
    return keys


def _are_shards(
    names: list[str], tables: dict[str, pd.DataFrame], file_columns: dict[str, str | None]
) -> bool:
    """Return whether the tables `names` have equal headers and no recording in common."""
    if len({frozenset(map(normalize_name, tables[name].columns)) for name in names}) > 1:
        return False
    files = [
        (Path(name).parent, file)
        for name in names
        for file in set(tables[name].get(file_columns[name], []))
    ]
    is_parquet = all(name.endswith(".parquet") for name in names)
    return len(set(files)) == len(files) and (bool(files) or is_parquet)


def propose_text_file(proposal: Proposal, raw_corpus: RawCorpus) -> None:
    """Set `text_file` if most recordings of `raw_corpus` have a transcript of the same stem."""
    if "text" in raw_corpus.rows or "start" in raw_corpus.rows or "file" not in raw_corpus.rows:
        return
    files = sample_cells(raw_corpus.get_cells("file"))
    directory = get_corpus_directory(proposal.build_settings())
    sample = RawCorpus(pd.DataFrame({"file": files}, dtype="str"), raw_corpus.root)
    for suffix in TRANSCRIPT_SUFFIXES:
        elsewhere = {
            f"{path.parents[depth].name}/{'{parent}/' * depth}{{stem}}{suffix}"
            for file in map(Path, sample_cells(files, 5))
            for depth, parent in enumerate(["", glob.escape(file.parent.name) + "/"])
            for path in directory.glob(f"*/{parent}{glob.escape(get_stem(file.name))}{suffix}")
            if path.parent != file.parent and "{" not in path.parents[depth].name
        }
        for template in [
            f"{{directory}}/{{stem}}{suffix}",
            *(elsewhere if len(elsewhere) == 1 else ()),
        ]:
            paths = set(list_transcript_paths(sample, template, directory))
            existing = [Path(path) for path in paths if Path(path).is_file()]
            if 2 * len(existing) > len(files) and _are_transcripts(existing):
                proposal.set_key("text_file", template, "each recording's transcript")
                return


def _are_transcripts(paths: list[Path]) -> bool:
    """Return whether `paths` hold words, and not time marks or labels that would leak as text."""
    try:
        texts = [" ".join(read_lines(path, None).values()) for path in paths]
    except UserError:
        return False
    return not classify_label_words(texts) and 2 * sum(
        map(bool, map(TIME_MARKS.match, texts))
    ) < len(texts)


def propose_joins(
    proposal: Proposal, raw_corpus: RawCorpus, tables: dict[str, pd.DataFrame], listing: FileListing
) -> None:
    """Add to `join` each of `tables`, under `listing`, that has a row per speaker or recording."""
    unused = [
        name for name in tables if str(listing.directory / name) not in raw_corpus.source_files
    ]
    column_count = len(raw_corpus.rows.columns)
    for name in unused[:MAX_JOINS]:
        rows, path = tables[name], listing.directory / name
        file_column = find_file_column(rows, listing)
        speaker_column = find_role_columns(rows, file_column).get("speaker")
        by, key_column = ("file", file_column) if file_column else ("speaker", speaker_column)
        if not key_column or len(rows.columns) > MAX_JOINED_COLUMNS:
            continue
        roles = {"speaker": speaker_column, by: key_column}
        if by == "file":
            roles["text"] = find_role_columns(rows, file_column).get("text")
        renames = {k: v for k, v in roles.items() if v and normalize_name(v) != k}
        if (id_column := find_name("id", rows.columns)) and id_column not in renames.values():
            renames["their_id"] = id_column
        join = {"path": str(path), "by": by, **select_sheet(path)}
        join |= {"columns": renames} if renames else {}
        joins = [*proposal.keys.get("join", []), join]
        trial = Proposal(proposal.keys | {"join": joins}, {}, proposal.provisional)
        with suppress(UserError):
            if len(read_raw_corpus(trial.build_settings()).rows.columns) > column_count:
                proposal.set_key("join", joins, "further tables")


def read_sibling_tables(path: Path) -> dict[str, pd.DataFrame]:
    """Return the readable tables beside the table `path` that have speakers and no labels."""
    tables = {}
    siblings = [p for p in sorted(path.parent.iterdir()) if p.name.lower().endswith(TABLE_SUFFIXES)]
    for sibling in siblings[: 2 * MAX_JOINS]:
        with suppress(UserError):
            rows = _read_table(sibling)
            if "speaker" in find_role_columns(rows, None) and not find_target_columns(rows):
                tables[sibling.name] = rows
    return tables
