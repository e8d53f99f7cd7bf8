"""The recordings and side files in a corpus's directory that the corpus does not use."""

# ruff: noqa: PTH118

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from howsaid.corpora.corpus import Corpus
from howsaid.corpora.paths import split_suffix
from howsaid.corpora.tables.loading import TABLE_SUFFIXES
from howsaid.errors import format_count, format_list

# Files of these types count only if they have the stem of a recording.
ANNOTATION_SUFFIXES = (".txt", ".lab", ".textgrid", ".eaf", ".srt", ".vtt", ".rttm", ".json")
# The corpus's directory may be a home directory, so the search is bounded.
MIN_SEARCHED_FILES = 50_000


def describe_unused_files(corpus: Corpus, excluded_directory: Path) -> list[str]:
    """Return notes on the files that `corpus` does not use.

    Args:
        corpus: A loaded corpus.
        excluded_directory: A directory that is not searched, such as the cache.
    """
    if corpus.root is None:
        return []
    directories = {str(clip.path.parent) for clip in corpus.clips.values()}
    roots = {str(corpus.root), *(d for d in directories if not Path(d).is_relative_to(corpus.root))}
    excluded = os.path.realpath(excluded_directory)
    used = corpus.source_files
    stems = {split_suffix(file.rpartition("/")[2])[0] for file in used}
    files = (file for root in sorted(roots) for file in _walk_files(root, excluded))
    recordings: dict[str, None] = {}
    side_files: dict[str, None] = {}
    for file in islice(files, max(MIN_SEARCHED_FILES, 10 * len(used))):
        name = file.rpartition("/")[2]
        relative_path = file.removeprefix(f"{corpus.root}/")
        if file in used:
            continue
        if split_suffix(name)[1]:
            recordings[relative_path] = None
        elif name.lower().endswith(ANNOTATION_SUFFIXES):
            if name.rpartition(".")[0] in stems or name.partition(".")[0] in stems:
                side_files[relative_path] = None
        elif name.lower().endswith(TABLE_SUFFIXES):
            side_files[relative_path] = None
    return [
        f"Not used: {format_count(len(paths), noun)}: {format_list(paths, limit=5)}.{hint}"
        for noun, paths, hint in (
            ("audio file", recordings, ""),
            ("side file", side_files, " `join` adds a table, and `text_file` transcripts."),
        )
        if paths
    ]


def _walk_files(root: str, excluded: str) -> Iterator[str]:
    for directory, children, names in os.walk(root):
        if Path(os.path.realpath(directory)).is_relative_to(excluded):
            children.clear()
            continue
        children[:] = sorted(c for c in children if not c.startswith(".") and c != "results")
        yield from (os.path.join(directory, n) for n in sorted(names) if not n.startswith("."))
