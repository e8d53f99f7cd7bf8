"""The column to predict, and the classes or task that its values establish."""

import re
from collections import defaultdict

import pandas as pd

from howsaid.cli.init.proposal import REQUIRED, Proposal, describe_candidates
from howsaid.cli.init.vocabulary import (
    GENERIC_LABEL_HEADERS,
    classify_label_words,
    collect_values,
    find_role_headers,
    is_numeric,
    simplify_header,
)
from howsaid.config.base import MAX_CLASSES
from howsaid.corpora.cells import normalize_name, split_words
from howsaid.corpora.columns import RESERVED_COLUMNS
from howsaid.corpora.validation import has_split_values

SCALE_WORDS = {
    "valence": {"valence", "val", "v"},
    "sentiment": {"sentiment"},
    "emotion": {"emotion", "emo", "label"},
    "": set(),
    "arousal": {"arousal", "aro", "activation", "act", "a"},
    "dominance": {"dominance", "dom", "d"},
}
DIMENSIONS = ("valence", "arousal", "dominance")
RATER_WORD = re.compile("rater|annotator|judge|coder|listener|rating|evaluator")
NUMBERED_RATER = re.compile(r"(?<![^\W_])[are]?[ _]?\d+(?![^\W_])|\d+", re.IGNORECASE)


def find_target_columns(rows: pd.DataFrame) -> list[str]:
    """Return the raters' columns or the label column of `rows`; none if no name or word tells."""
    usable = []
    for name in rows.columns:
        if normalize_name(name) in RESERVED_COLUMNS:
            continue
        cells = rows[name].unique().tolist()
        if not (find_role_headers("label", [name]) or _find_rater_scale(name) is not None):
            if len(cells) <= 10 * MAX_CLASSES and classify_label_words(cells):
                usable.append(name)
        elif (
            (class_count := len(collect_values(cells))) > 1
            and (class_count <= MAX_CLASSES or is_numeric(cells))
            and not has_split_values(cells)
        ):
            usable.append(name)
    panels = defaultdict(list)
    for name in usable:
        panels[_find_rater_scale(name)].append(name)
    for scale in SCALE_WORDS:
        if len(panels[scale]) > 1:
            return panels[scale]
    named = find_role_headers("label", usable)
    by_words = [name for name in usable if classify_label_words(rows[name].unique())]
    # Emotion words are preferred to numeric codes, and to a `label` that holds something else.
    specific = [
        name
        for name in named
        if simplify_header(name) not in GENERIC_LABEL_HEADERS
        and (_find_dimension(name) or not is_numeric(rows[name].unique()))
    ]
    return [*specific, *(name for name in named if name in by_words), *by_words, *named][:1]


def _find_rater_scale(header: str) -> str | None:
    """Return the key of SCALE_WORDS that a rater's column names; None for any other column.

    >>> [_find_rater_scale(name) for name in ("a1_V", "emotion_r2", "Rater 1", "mfcc1", "rater_id")]
    ['valence', 'emotion', '', None, None]
    """
    words = split_words(NUMBERED_RATER.sub(" ", header))
    has_rater_word = any(RATER_WORD.fullmatch(word) for word in words)
    is_numbered = any(map(str.isdecimal, split_words(header)))
    words = [word for word in words if not RATER_WORD.fullmatch(word)]
    if has_rater_word and not is_numbered and words and len(words[0]) == 1:
        words, is_numbered = words[1:], True  # As in `rater_a`.
    if not is_numbered or not (words or has_rater_word or simplify_header(header)[:1] == "r"):
        return None
    if not words:
        return ""
    return next((scale for scale, names in SCALE_WORDS.items() if names.issuperset(words)), None)


def _find_dimension(header: str) -> str | None:
    scale = _find_rater_scale(header) or simplify_header(header).replace("activation", "arousal")
    return scale if scale in DIMENSIONS else None


def propose_target(study: Proposal, rows: pd.DataFrame, columns: list[str]) -> None:
    """Set the `target` of `study` to `columns` of `rows`, and for numbers `task` or `classes`."""
    is_panel = len(columns) > 1
    comment = "one column a rater" if is_panel else "the column to predict"
    study.set_key("target", columns if is_panel else columns[0], comment)
    cells = [cell for column in columns for cell in rows[column].unique()]
    if not is_numeric(cells):
        return
    values = sorted(set(map(float, collect_values(cells))))
    dimension = _find_dimension(columns[0])
    is_unnamed = is_panel and _find_rater_scale(columns[0]) == ""
    has_default_classes = is_unnamed or (
        dimension and (is_panel or normalize_name(columns[0]) == dimension)
    )
    is_integer = all(value.is_integer() for value in values) and len(values) <= MAX_CLASSES
    is_sentiment = "sentiment" in simplify_header(columns[0])
    if has_default_classes and 1 <= values[0] < 3 < values[-1] <= 5:
        study.comments["target"] = [
            f"{comment}; {dimension or 'valence'} from 1 to 5, in 3 classes"
        ]
    elif (dimension and len(values) > 2) or (is_sentiment and not is_integer):
        study.set_key("task", "regression", f"ratings from {values[0]:g} to {values[-1]:g}")
        if is_panel:
            study.keys["target"] = {dimension or "sentiment": columns}
    elif is_integer and not is_unnamed:
        classes = {f"class {value:g}": [int(value)] for value in values}
        study.set_key("classes", classes, "one for each code; rename them")
        if not (dimension or is_sentiment):
            study.set_key("ordered", False)
    else:
        study.set_key(
            "classes",
            REQUIRED,
            "such as {low: {max: 3}, high: {min: 4}}; or replace this by `task: regression`",
            *describe_candidates({column: rows[column] for column in columns}),
        )
