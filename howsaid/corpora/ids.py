"""Utterance ids: the corpus's own, or defaults derived from a row's content."""

from collections import Counter, defaultdict

from howsaid.corpora.cells import normalize_cell, normalize_name, parse_seconds
from howsaid.corpora.paths import split_suffix
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.digests import compute_digest
from howsaid.errors import format_list


def assign_ids(raw_corpus: RawCorpus) -> None:
    """Fill in the blank ids of `raw_corpus`, and report duplicates.

    A default id does not change when unrelated rows are added or removed.
    """
    ids = raw_corpus.get_cells("id")
    if not all(ids):
        counts = Counter(ids)
        for index, name in enumerate(_derive_ids(raw_corpus)):
            if not ids[index]:
                counts[name] += 1
                ids[index] = name if counts[name] == 1 else f"{name}~{counts[name]}"
        raw_corpus.set_cells("id", ids)
    if len(set(ids)) < len(ids):
        locations_by_id = defaultdict(list)
        for id_, location in zip(ids, raw_corpus.rows.index, strict=True):
            locations_by_id[id_].append(location)
        duplicates = [
            f"'{id_}' ({format_list(locations, limit=4)})"
            for id_, locations in locations_by_id.items()
            if len(locations) > 1
        ]
        raw_corpus.problems.append(
            f"Ids are used more than once: {format_list(duplicates)}. Remove the copies, or give "
            "each row a unique id. If the column is not an utterance id, rename it with "
            "`columns: {other: id}`."
        )


def _derive_ids(raw_corpus: RawCorpus) -> list[str]:
    files = raw_corpus.get_cells("file")
    names = _derive_file_names(set(files) - {""}, f"{raw_corpus.root}/")
    rows = zip(files, *map(raw_corpus.get_cells, ["start", "end", "speaker", "text"]), strict=True)
    return [
        names[file] + _format_segment(start, end)
        if file
        else compute_digest(normalize_name(speaker), text)[:10]
        for file, start, end, speaker, text in rows
    ]


def _derive_file_names(files: set[str], root: str) -> dict[str, str]:
    """Map each file to its path under `root`, with a suffix only to tell a.wav from a.flac."""
    paths = {}
    for file in files:
        if file.startswith(root):
            paths[file] = normalize_cell(file.removeprefix(root))
        else:
            directory, _, name = file.rpartition("/")
            paths[file] = f"{compute_digest(directory)[:6]}/{normalize_cell(name)}"
    stems = {file: split_suffix(path)[0] for file, path in paths.items()}
    counts = Counter(stems.values())
    return {file: stem if counts[stem] == 1 else paths[file] for file, stem in stems.items()}


def _format_segment(start: str, end: str) -> str:
    if not start and not end:
        return ""
    return "@" + "-".join(f"{parse_seconds(time) or 0:.10g}" for time in (start, end) if time)
