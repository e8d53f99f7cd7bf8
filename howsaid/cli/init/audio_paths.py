"""The column that names the recordings, and the directory or template that locates them."""

import re
from collections import Counter
from itertools import permutations
from pathlib import Path

import pandas as pd

from howsaid.cli.init.proposal import REQUIRED, Proposal
from howsaid.cli.init.vocabulary import find_role_headers, simplify_header
from howsaid.corpora.cells import normalize_name, sample_cells
from howsaid.corpora.path_resolver import ANY_DIRECTORY, PathResolver, PathSuffixIndex
from howsaid.corpora.paths import get_stem, split_suffix
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.readers.base import FileListing
from howsaid.corpora.tables.parquet import find_embedding_table
from howsaid.corpora.templates import fill_template
from howsaid.errors import format_list

AUDIO_DIRECTORY_NAME = re.compile(r"(my)?(audio|wav|clip|recording|sound|speech|flac|mp3)\w*")
MAX_ANCESTORS = 3
MAX_TEMPLATE_COLUMNS = 8


def find_file_column(rows: pd.DataFrame, listing: FileListing) -> str | None:
    """Return the column of `rows` that holds audio paths, or stems of recordings in `listing`."""
    samples = {header: sample_cells(rows[header].tolist()) for header in rows.columns}
    named = find_role_headers("file", samples)
    for header in [*named, *samples]:
        is_audio = [split_suffix(c)[1] or find_embedding_table(c) for c in samples[header]]
        if 2 * sum(map(bool, is_audio)) > len(is_audio):
            return header
    stems = {normalize_name(get_stem(file)) for file in listing.audio_files}
    for header in [*named, *(header for header in samples if rows[header].is_unique)]:
        cells = [normalize_name(get_stem(cell)) for cell in samples[header]]
        # A row counter may match numbered recordings by coincidence.
        is_counter = header not in named and all(map(str.isdecimal, cells))
        is_speaker = find_role_headers("speaker", [header])
        if 2 * sum(cell in stems for cell in cells) > len(cells) and not (is_counter or is_speaker):
            return header
    return None


def propose_file_template(proposal: Proposal, rows: pd.DataFrame, listing: FileListing) -> None:
    """Set `file` to the only template over the columns of `rows` that names the recordings."""
    files = set(listing.audio_files)
    shapes = Counter(re.sub(r"\d+(?=[^/]*\.\w+$)", "{}", f) for f in files if "{" not in f)
    columns = {name: rows[name].tolist() for name in rows if rows[name].str.isdecimal().all()}
    templates = []
    for shape, _ in shapes.most_common(1):
        if (
            0 < shape.count("{}") <= 3
            and len(columns) <= MAX_TEMPLATE_COLUMNS
            and "}" not in shape.replace("{}", "")
        ):
            for names in permutations(columns, shape.count("{}")):
                template = shape.format(*(f"{{{name}}}" for name in names))
                if len(files.intersection(fill_template(template, columns, "file"))) >= 0.9 * len(
                    rows
                ):
                    templates.append(template)
    # One numeric column may be a row counter that matches numbered recordings by coincidence.
    if len(templates) == 1 and templates[0].count("{") > 1:
        proposal.set_key("file", templates[0], "each row's recording")
        return
    proposal.set_key(
        "file",
        REQUIRED,
        'each row\'s recording, as in "wav/{Dialog}_{Turn}.wav"; delete this key for text only',
        f"Recordings: {format_list(listing.audio_files, limit=3)}",
        f"Columns: {format_list(rows.columns, limit=30)}",
        *(f"Candidate: {template}" for template in templates),
    )


def propose_audio_directory(
    proposal: Proposal, raw_corpus: RawCorpus, column: str, listing: FileListing
) -> None:
    """Set `audio_dir` or `file`, unless the paths in `column` already resolve."""
    bases = raw_corpus.base_directories or [raw_corpus.root] * len(raw_corpus.rows)
    rows = sample_cells(
        row for row in zip(bases, raw_corpus.get_cells(column), strict=True) if row[1]
    )
    paths = [path for _, path in rows]
    resolved_count = sum(
        _count_existing_paths(
            [path for base, path in rows if base == directory], PathResolver(directory)
        )
        for directory in {base for base, _ in rows}
    )
    if 2 * resolved_count > len(paths) or any(map(find_embedding_table, paths[:1])):
        return
    counts = {
        directory: _count_existing_paths(paths, PathResolver(directory, is_explicit=True))
        for directory in _list_candidate_directories(paths, bases[0], listing)
    }
    # Two directories with the same file names may be two sessions, of which the table is one.
    candidates = [d for d, count in counts.items() if count and 2 * count >= max(counts.values())]
    candidates = [d for d in candidates if not any(other in d.parents for other in candidates)]
    is_complete = len(candidates) == 1 and counts[candidates[0]] >= 0.9 * len(paths)
    if not is_complete and _is_spread_over_directories(paths, listing):
        if listing.directory != raw_corpus.root or raw_corpus.base_directories:
            proposal.set_key("audio_dir", str(listing.directory))
        proposal.set_key("file", f"{ANY_DIRECTORY}{{{column}}}", "in any subdirectory")
    elif len(candidates) == 1 and _is_established_directory(candidates[0], paths, listing):
        proposal.set_key("audio_dir", str(candidates[0]), "where the audio paths start")
    else:
        proposal.set_key(
            "audio_dir",
            REQUIRED,
            f"the directory at which paths such as {paths[0]} start",
            *(f"Candidate: {directory}" for directory in candidates[:10]),
        )


def _count_existing_paths(paths: list[str], resolver: PathResolver) -> int:
    return sum(Path(file).is_file() for file in resolver.resolve_paths(paths))


def _list_candidate_directories(paths: list[str], base: Path, listing: FileListing) -> list[Path]:
    stems = {normalize_name(get_stem(path)) for path in paths}
    parents = Counter(
        listing.directory / parent
        for file in listing.audio_files
        if normalize_name(get_stem(file)) in stems
        for parent in Path(file).parents
    )
    siblings = sorted(listing.directory.parent.glob("[!.]*/"))[:50]
    frequent = [directory for directory, _ in parents.most_common(10)]
    return list(dict.fromkeys([*frequent, *base.parents[:MAX_ANCESTORS], *siblings]))


def _is_spread_over_directories(paths: list[str], listing: FileListing) -> bool:
    """Return whether `paths` each end the path of one recording, in several directories."""
    index = PathSuffixIndex(listing.audio_files)
    matches = [index.find_matches(path) for path in paths]
    directories = {Path(files[0]).parent for files in matches if files}
    is_unique = all(len(files) <= 1 for files in matches)
    return is_unique and len(directories) > 1 and 2 * sum(map(len, matches)) > len(paths)


def _is_established_directory(directory: Path, paths: list[str], listing: FileListing) -> bool:
    """Return whether more than bare file names connect `paths` with `directory`."""
    is_absolute = any(re.match(r"[/\\]|\w:", path) for path in paths)
    if is_absolute:
        files = PathResolver(directory, is_explicit=True).resolve_paths(paths)
        pairs = zip(paths, files, strict=True)
        return all(_get_parent_name(path) == _get_parent_name(file) for path, file in pairs)
    return (
        directory.is_relative_to(listing.directory)
        or (directory in listing.directory.parents)
        or AUDIO_DIRECTORY_NAME.fullmatch(simplify_header(directory.name)) is not None
    )


def _get_parent_name(path: str) -> str:
    return normalize_name(Path(path.replace("\\", "/")).parent.name)
