"""The `folder` format: recordings whose paths hold the columns."""

from pathlib import Path

import pandas as pd

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.paths import find_files, require_directory
from howsaid.corpora.pattern import Pattern, parse_paths
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.readers.base import CorpusFormat
from howsaid.errors import UserError, format_count, format_list


def read_directory(settings: CorpusSettings) -> RawCorpus:
    """Return a `file` cell for each recording that matches `settings.pattern`."""
    root, pattern = require_directory(settings.path), Pattern(settings.pattern or "")
    files = find_files(root)
    matches = zip(files, parse_paths(pattern, files), strict=True)
    return tabulate_files(root, {f: None if m is None else {} for f, m in matches}, pattern.text)


def tabulate_files(
    root: Path, fields_by_file: dict[str, dict[str, str] | None], pattern: str
) -> RawCorpus:
    """Return a row for each recording that has fields, and list the others as skipped.

    Args:
        root: The directory of the recordings.
        fields_by_file: Each recording's cells, or None if its name does not match `pattern`.
        pattern: The expected form of the names, for messages.
    """
    if not fields_by_file:
        raise UserError(f"{root} holds no recordings. Correct `path`.")
    rows = {f: {**fields, "file": f} for f, fields in fields_by_file.items() if fields is not None}
    if not rows:
        raise UserError(
            f"No recording in {root} matches the pattern '{pattern}'. Its files have names such as "
            f"{format_list(fields_by_file, limit=3)}. `howsaid init` on the directory proposes a "
            "format and a `pattern`."
        )
    table = pd.DataFrame(list(rows.values()), index=list(rows), dtype="str").fillna("")
    raw_corpus = RawCorpus(table, root)
    if others := [file for file in fields_by_file if file not in rows]:
        raw_corpus.skipped += [(file, f"its name does not match '{pattern}'") for file in others]
        raw_corpus.notes.append(
            f"Skipped {format_count(len(others), 'recording')} whose name does not match "
            f"'{pattern}': {format_list(others, limit=5)}."
        )
    return raw_corpus


DIRECTORY = CorpusFormat(read_directory)
