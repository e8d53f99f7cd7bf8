"""JSON lines, and JSON documents that hold a list of records or a mapping of ids to records."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from howsaid.corpora.cells import format_cell, normalize_cell, normalize_name
from howsaid.corpora.raw_corpus import require_row_limit
from howsaid.corpora.text import read_lines
from howsaid.errors import UserError

JSON_SUFFIXES = tuple(
    suffix + compression for suffix in (".jsonl", ".json", ".ndjson") for compression in ("", ".gz")
)
# Lines of prose above the records.
TITLE = re.compile(r'(?:[^\n"{\[]*\n)*+')
# Whitespace, commas, comments and code fences between records.
SEPARATOR = re.compile(r"(?:[\s,\ufeff]+|(?:#|//|```).*)*+")
# Keys that vary between records would make the table quadratic in size.
MAX_CELLS = 100_000_000

Record = dict[str, Any]


def read_json_table(path: Path, encoding: str | None) -> pd.DataFrame:
    """Return the records of `path`, a file in `encoding`, as text cells by line number."""
    return tabulate_records(read_json_records(path, encoding), path)


def read_json_records(path: Path, encoding: str | None) -> list[tuple[int, Record]]:
    """Return each record of `path`, a file in `encoding`, with its line number or position.

    Numbers keep their spelling, as strings.
    """
    records = list(_decode_values(read_lines(path, encoding), path))
    if len(records) == 1:
        records = _unpack_document(records[0][1]) or records
    require_row_limit(len(records), path)
    if not records:
        raise UserError(f"{path} has no rows. Write one JSON object a line.")
    for number, record in records:
        if not isinstance(record, dict):
            raise UserError(f"{path}, row {number}: expected a JSON object, in braces.")
    return records


def _decode_values(lines: dict[int, str], path: Path) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(
        parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False
    )
    text, line_numbers = "\n".join(lines.values()), list(lines)
    start = line_index = 0
    end = title.end() if (title := TITLE.match(text)) else 0
    while (separator := SEPARATOR.match(text, end)) and separator.end() < len(text):
        line_index += text.count("\n", start, separator.end())
        start = separator.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UserError(
                f"{path}, line {line_numbers[error.lineno - 1]}, is not valid JSON: "
                f"{error.msg.removesuffix(' at')}. Write one JSON object a line."
            ) from None
        except RecursionError:
            raise UserError(f"{path} is nested too deeply. Write one object a line.") from None
        yield line_numbers[line_index], value


def _unpack_document(document: Any) -> list[tuple[int, Any]]:
    """Return the records of `[{…}]`, `{"data": [{…}]}` or `{"id": {…}}`, or else none."""
    if isinstance(document, dict) and document:
        values = list(document.values())
        if all(isinstance(value, dict) and not "".join(value).isdecimal() for value in values):
            document = [{"id": key, **record} for key, record in document.items()]
        elif len(values) == 1:
            document = values[0]
    return list(enumerate(document, 1)) if isinstance(document, list) else []


def tabulate_records(records: list[tuple[int, Record]], path: Path) -> pd.DataFrame:
    """Return numbered `records` of the file `path` as a table, with nested keys joined by dots."""
    headers: dict[str, str] = {}
    headers_by_name: dict[str, str] = {}
    columns: dict[str, list[str]] = {}
    try:
        for index, (number, record) in enumerate(records):
            for key, cell in _flatten_record(record):
                if key not in headers:
                    name = normalize_cell(key) or "unnamed"
                    headers[key] = headers_by_name.setdefault(normalize_name(name), name)
                    columns.setdefault(headers[key], [""] * len(records))
                    if len(columns) * len(records) > MAX_CELLS:
                        raise UserError(f"{path} has over {MAX_CELLS:,} cells. Use fewer keys.")
                if columns[headers[key]][index] not in ("", cell) or "\0" in cell:
                    raise UserError(
                        f"{path}, row {number}: key '{key}' occurs twice or holds a NUL character."
                    )
                columns[headers[key]][index] = cell
        return pd.DataFrame(columns, index=[number for number, _ in records], dtype="str")
    except RecursionError, UnicodeEncodeError:
        raise UserError(f"{path} is nested too deeply, or holds an unpaired \\u escape.") from None


def _flatten_record(record: Record, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_record(value, f"{prefix}{key}.")
        elif not isinstance(value, list) or not any(isinstance(v, dict | list) for v in value):
            yield prefix + key, format_cell(value).strip()
