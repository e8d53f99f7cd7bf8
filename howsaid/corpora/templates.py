"""Path templates over columns: the `file` and `text_file` keys."""

import re
from collections.abc import Mapping
from pathlib import Path

from howsaid.corpora.cells import find_name
from howsaid.corpora.path_resolver import PathResolver
from howsaid.corpora.paths import get_stem
from howsaid.corpora.raw_corpus import RawCorpus
from howsaid.corpora.text import read_lines
from howsaid.errors import UserError, format_count, format_list, format_suggestion

FIELD = re.compile(r"\{\{|\}\}|\{([^{}]+?)(?::0?([1-9])d?)?\}")


def fill_template(template: str, columns: Mapping[str, list[str]], key: str) -> list[str]:
    """Return `template` filled in for each row; blank where one of its cells is blank.

    Args:
        template: Text with fields `{column}`, or `{column:3}` to pad with zeros to a width.
        columns: The cells, by header.
        key: The config key of `template`, for messages.

    >>> fill_template("dia{Dialog:3}.mp4", {"dialog": ["7", "7.0", ""]}, "file")
    ['dia007.mp4', 'dia007.mp4', '']
    """
    fields = []
    for name, width in FIELD.findall(template):
        if name and not (header := find_name(name, columns)):
            raise UserError(
                f"`{key}`: there is no column '{name}'. {format_suggestion(name, columns)}"
            )
        if name and header:
            # A data frame saves an integer column that has blanks as floats.
            cells = (re.sub(r"^(\d+)\.0$", r"\1", cell) for cell in columns[header])
            fields.append([cell and cell.zfill(int(width or 0)) for cell in cells])
    if not fields or re.search("[{}]", FIELD.sub("", template)):
        raise UserError(
            f"`{key}` is '{template}'. It needs column names in balanced braces; choose from "
            f"{format_list(columns, limit=20)}."
        )
    format_string = FIELD.sub(lambda field: "{}" if field[1] else field[0], template)
    return [format_string.format(*row) if all(row) else "" for row in zip(*fields, strict=True)]


def read_transcript_files(
    raw_corpus: RawCorpus, template: str, directory: Path, encoding: str | None
) -> None:
    """Fill in the blank `text` cells of `raw_corpus` from one transcript file for each row.

    Args:
        raw_corpus: Rows whose `file` paths are absolute.
        template: The `text_file` key. Beside columns, its fields are the recording's `stem`, its
            `directory`, and that directory's name, `parent`.
        directory: The start of relative transcript paths.
        encoding: The encoding of transcripts that have no byte-order mark.
    """
    paths = list_transcript_paths(raw_corpus, template, directory)
    texts = {
        path: " ".join(read_lines(Path(path), encoding).values())
        for path in set(paths)
        if Path(path).is_file()
    }
    if not texts:
        raise UserError(
            f"`text_file` matches no file, such as {format_list(paths[:2])}. Correct it; "
            '"{directory}/{stem}.txt" is a file beside each recording.'
        )
    rows = list(zip(raw_corpus.get_cells("text"), paths, strict=True))
    raw_corpus.set_cells("text", [text or texts.get(path, "") for text, path in rows])
    raw_corpus.source_files |= texts.keys()
    if missing := [path for text, path in rows if not text and path not in texts]:
        raw_corpus.notes.append(
            f"No transcript file for {format_count(len(missing), 'row')}: "
            f"{format_list((Path(path).name for path in missing), limit=5)}."
        )


def list_transcript_paths(raw_corpus: RawCorpus, template: str, directory: Path) -> list[str]:
    """Return each row's absolute transcript path; see `read_transcript_files`."""
    files = raw_corpus.get_cells("file")
    columns = {column: raw_corpus.get_cells(column) for column in raw_corpus.rows.columns}
    columns["stem"] = list(map(get_stem, files))
    columns["directory"] = [file.rpartition("/")[0] for file in files]
    columns["parent"] = [parent.rpartition("/")[2] for parent in columns["directory"]]
    return PathResolver(directory).resolve_paths(fill_template(template, columns, "text_file"))
