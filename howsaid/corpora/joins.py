"""Adding the columns of a second table to a corpus."""

from collections.abc import Hashable, Sequence

from howsaid.config.corpus import JoinSettings
from howsaid.corpora.cells import find_name, get_value_key
from howsaid.corpora.columns import rename_columns
from howsaid.corpora.path_resolver import PathSuffixIndex
from howsaid.corpora.paths import make_absolute_path
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.tables.loading import read_numbered_table
from howsaid.errors import UserError, format_count, format_list, format_suggestion


def join_table(raw_corpus: RawCorpus, join: JoinSettings, encoding: str | None) -> None:
    """Left-join the table that `join` describes, a file in `encoding`, to `raw_corpus`."""
    path = make_absolute_path(join.path)
    table = read_numbered_table(path, encoding, join.sheet, [join.by, *join.columns.values()])
    table = rename_columns(table, join.columns)
    raw_corpus.source_files.add(str(path))
    corpus_column, table_column = (
        _find_key_column(join.by, list(rows.columns), name)
        for rows, name in ((raw_corpus.rows, "the corpus"), (table, str(path)))
    )
    corpus_cells, table_cells = raw_corpus.get_cells(corpus_column), table[table_column].tolist()
    corpus_keys: Sequence[Hashable]
    table_keys: Sequence[Hashable]
    if corpus_column == "file":
        corpus_keys, table_keys = corpus_cells, _match_files(table_cells, raw_corpus)
    else:
        corpus_keys, table_keys = ([*map(get_value_key, c)] for c in (corpus_cells, table_cells))

    columns = {name: table[name].tolist() for name in table.columns.drop(table_column)}
    indices: dict[Hashable, int] = {}
    for index, key in enumerate(table_keys):
        first = index if key == "" else indices.setdefault(key, index)
        if first != index and any(cells[first] != cells[index] for cells in columns.values()):
            raise UserError(
                f"{path}, rows {table.index[first]} and {table.index[index]}: different values "
                f"for {join.by} '{table_cells[index]}'. `join` needs one row for each {join.by}."
            )
    pairs = zip(corpus_cells, corpus_keys, strict=True)
    unmatched = [cell.rpartition("/")[2] for cell, key in pairs if key not in indices]
    if len(unmatched) == len(corpus_keys):
        raise UserError(
            f"`join`: no {join.by} of the corpus, such as {format_list(unmatched[:2])}, is in "
            f"{path}, which has {format_list(table_cells[:2])}. Check `by` and `columns`."
        )
    if unmatched:
        raw_corpus.notes.append(
            f"{path.name} has no row for {format_count(len(unmatched), 'utterance')}, with "
            f"{join.by} {format_list(dict.fromkeys(unmatched), limit=5)}."
        )
    for name, cells in columns.items():
        joined = [cells[indices[key]] if key in indices else "" for key in corpus_keys]
        _merge_column(raw_corpus, name, joined, path.name)


def _find_key_column(name: str, headers: list[str], table_name: str) -> str:
    if header := find_name(name, headers):
        return header
    raise UserError(
        f"`join.by`: {table_name} has no column '{name}'. Rename one with its `columns`. "
        f"{format_suggestion(name, headers)}"
    )


def _match_files(paths: list[str], raw_corpus: RawCorpus) -> list[str]:
    """Return the recording that ends in each of `paths`, or a blank if there is none."""
    index = PathSuffixIndex(set(raw_corpus.get_cells("file")))
    files = []
    for path in paths:
        matches = path and (
            index.find_matches(f"{raw_corpus.root}/{path}") or index.find_matches(path)
        )
        if len(matches) > 1:
            raise UserError(
                f"`join`: '{path}' matches several recordings: "
                f"{format_list(sorted(matches), limit=4)}. Add its directory in the joined table."
            )
        files.append(matches[0] if matches else "")
    return files


def _merge_column(raw_corpus: RawCorpus, name: str, cells: list[str], table_name: str) -> None:
    header = find_name(name, raw_corpus.rows.columns) or name
    pairs = list(zip(raw_corpus.get_cells(header), cells, strict=True))
    for old, new in dict.fromkeys(pairs):
        if old and new and get_value_key(old) != get_value_key(new):
            raise UserError(
                f"`join`: column '{name}' is '{old}' in the corpus and '{new}' in {table_name}. "
                f"Rename one, as with the join's `columns: {{other_{name}: {name}}}`."
            )
    raw_corpus.set_cells(header, [old or new for old, new in pairs])
