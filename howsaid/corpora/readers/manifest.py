"""The `table` format: one row an utterance."""

from pathlib import Path

from howsaid.config.corpus import CorpusSettings
from howsaid.corpora.columns import RESERVED_COLUMNS
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.readers.base import CorpusFormat, read_tables
from howsaid.corpora.tables.loading import read_numbered_table
from howsaid.errors import UserError


def read_manifest(settings: CorpusSettings) -> RawCorpus:
    """Return the rows of the table at `settings.path`, or of `settings.tables`."""
    expected_headers = [*RESERVED_COLUMNS, *settings.columns.values()]

    def read_part(path: Path) -> RawCorpus:
        if path.is_dir():
            raise UserError(f"{path} is a directory. Name a table, or list several in `tables`.")
        rows = read_numbered_table(path, settings.encoding, settings.sheet, expected_headers)
        rows.index = [f"row {number}" for number in rows.index]
        return RawCorpus(rows, path.parent, source_files={str(path)})

    return read_tables(settings, read_part)


TABLE = CorpusFormat(read_manifest)
