"""The raters' values of a study's targets, as text, before a Target encodes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from howsaid.corpora.cells import RATER_SEPARATOR, normalize_name, parse_number
from howsaid.errors import UserError, format_list
from howsaid.targets.column_names import find_dimensions

# Columns with fewer distinct values may be raters who happen never to agree.
MIN_DISJOINT_VALUE_COUNT = 2


@dataclass(frozen=True)
class Ratings:
    """Each utterance's ratings.

    Attributes:
        ids: The utterances.
        values: By target name, a list of the raters' values for each utterance.
        columns: By target name, the columns that the config gives for it.
    """

    ids: list[str]
    values: dict[str, list[list[str]]]
    columns: dict[str, list[str]]

    def list_distinct_values(self, name: str) -> list[str]:
        """Return the distinct values of the target `name`, in order of first occurrence."""
        return list(dict.fromkeys(value for row in self.values[name] for value in row))

    def format_examples(self, name: str, values: Sequence[str]) -> str:
        """List `values` of the target `name`, each with the first utterance that has it."""
        rows = zip(reversed(self.ids), reversed(self.values[name]), strict=True)
        first_ids = {value: utterance_id for utterance_id, row in rows for value in row}
        return format_list((f"'{v}' (utterance {first_ids[v]})" for v in values), limit=6)

    def parse_numbers(self, names: Sequence[str]) -> np.ndarray:
        """Return the targets `names` as an (utterances, targets, raters) array, padded with NaN."""
        rater_count = max(len(row) for name in names for row in self.values[name])
        numbers = np.full((len(self.ids), len(names), max(rater_count, 1)), np.nan)
        for target_index, name in enumerate(names):
            parsed = {value: parse_number(value) for value in self.list_distinct_values(name)}
            if invalid := [value for value, number in parsed.items() if number is None]:
                raise UserError(
                    f"`task: regression` needs numbers, but the target '{name}' holds "
                    f"{self.format_examples(name, invalid)}. Correct or blank those cells, or use "
                    "`task: classification`."
                )
            for row_index, row in enumerate(self.values[name]):
                numbers[row_index, target_index, : len(row)] = [parsed[value] for value in row]
        return numbers


def group_target_columns(
    target: str | list[str] | Mapping[str, list[str]], allows_several: bool
) -> dict[str, list[str]]:
    """Return each target's name with its raters' columns.

    Args:
        target: The `target` setting.
        allows_several: Whether the task can have several targets.

    Raises:
        UserError: If a list mixes dimensions, or there are more targets than the task allows.
    """
    if isinstance(target, Mapping):
        groups = dict(target)
    else:
        columns = [target] if isinstance(target, str) else target
        dimensions = find_dimensions(columns)
        if allows_several and all(dimensions) and len(set(dimensions)) == len(columns):
            return {column: [column] for column in columns}
        groups = {columns[0] if len(columns) == 1 else dimensions[0] or "rating": columns}
    for columns in groups.values():
        if len(named := dict.fromkeys(filter(None, find_dimensions(columns)))) > 1:
            raise UserError(
                f"target: a list holds the raters of one label, but {format_list(columns)} are "
                f"different dimensions ({format_list(named)}). Name one of them, or set `task: "
                "regression` and a mapping such as `target: {arousal: [a1_A, a2_A], valence: "
                "[a1_V, a2_V]}`."
            )
    if len(groups) > 1 and not allows_several:
        raise UserError(
            f"target: {format_list(groups)} are {len(groups)} targets, and this task has one. "
            "Make a study for each, or set `task: regression`."
        )
    return groups


def split_rater_cells(cells_by_column: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """List each row's values, from one column a rater or several raters joined by `|`.

    >>> split_rater_cells({"r1": ["4", "", ""], "r2": ["2.5", "3|1", ""]})
    [['4', '2.5'], ['3', '1'], []]

    Raises:
        UserError: If two columns of text share no value, so that they cannot be raters.
    """
    _require_shared_values(cells_by_column)
    return [_split_cells(cells) for cells in zip(*cells_by_column.values(), strict=True)]


def _split_cells(cells: Sequence[str]) -> list[str]:
    parts = RATER_SEPARATOR.join(cells).split(RATER_SEPARATOR)
    return [value for part in parts if (value := part.strip())]


def _require_shared_values(cells_by_column: Mapping[str, Sequence[str]]) -> None:
    vocabularies = {
        column: {
            normalize_name(v) for v in _split_cells(list(set(cells))) if parse_number(v) is None
        }
        for column, cells in cells_by_column.items()
    }
    first, *others = vocabularies
    for other in others:
        pair = vocabularies[first], vocabularies[other]
        if min(map(len, pair)) >= MIN_DISJOINT_VALUE_COUNT and not pair[0] & pair[1]:
            raise UserError(
                f"target: a list holds the raters of one label, but the columns '{first}' and "
                f"'{other}' have no value in common. Name one of them."
            )
