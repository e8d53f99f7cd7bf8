"""The reserved column names, and the renaming of a corpus's own headers to them."""

from collections.abc import Mapping

import pandas as pd

from howsaid.corpora.cells import find_name, normalize_name
from howsaid.errors import UserError, format_suggestion

RESERVED_COLUMNS = ("id", "speaker", "file", "text", "session", "split", "start", "end", "duration")


def rename_columns(rows: pd.DataFrame, renames: Mapping[str, str]) -> pd.DataFrame:
    """Return `rows` with `renames` applied and the reserved names in lower case.

    Args:
        rows: The table. A column whose name is taken by a rename gets the suffix " (original)".
        renames: The config's `columns`, from the new name to the existing header.
    """
    headers = list(rows.columns)
    sources, problems = {}, []
    for new_name, old_name in renames.items():
        if header := find_name(old_name, headers):
            sources[find_name(new_name, RESERVED_COLUMNS) or new_name] = header
        elif find_name(new_name, headers) and find_name(old_name, RESERVED_COLUMNS):
            problems.append(f"`columns` takes our name first: write {{{old_name}: {new_name}}}.")
        else:
            problems.append(
                f"`columns.{new_name}`: there is no column '{old_name}'. "
                f"{format_suggestion(old_name, headers)}"
            )
    if problems:
        raise UserError(*problems)
    other_headers = [header for header in headers if header not in sources.values()]
    for name in RESERVED_COLUMNS:
        if name not in sources and (header := find_name(name, other_headers)):
            sources[name] = header
    used_names = set(map(normalize_name, sources))
    columns = {}
    for header in headers:
        default_name = f"{header} (original)" if normalize_name(header) in used_names else header
        for name in [name for name in sources if sources[name] == header] or [default_name]:
            columns[name] = rows[header]
    return pd.DataFrame(columns, index=rows.index)


def require_column(rows: pd.DataFrame, name: str, key: str) -> None:
    """Raise UserError unless `rows` has the column `name`, which the config's `key` needs."""
    if name not in rows:
        raise UserError(
            f"There is no '{name}' column, which `{key}` needs. Name it with "
            f"`columns: {{{name}: THEIRS}}`. {format_suggestion(name, rows.columns)}"
        )
