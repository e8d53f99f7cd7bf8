"""table.tex: the main table for one column of a two-column article. It needs booktabs only."""

import math
import re
import textwrap
from typing import NamedTuple

from howsaid.errors import format_list
from howsaid.reports.fusion.qualifiers import Qualifier
from howsaid.reports.fusion.results import StudyResults, join_words
from howsaid.reports.fusion.scores import Scores, build_legend
from howsaid.reports.latex import add_engine_comment, escape_latex

MARK_COMMANDS = str.maketrans({"†": r"\dagger ", "‡": r"\ddagger ", "§": r"\S "})
# Widths are in em of \footnotesize, in which a column of 8 cm is 26 em wide.
COLUMN_WIDTH, COLUMN_GAP = 26, 0.8
CHARACTER_WIDTHS = dict.fromkeys("[]., ", 0.34) | {"−": 0.8}
DIGIT_WIDTH, LETTER_WIDTH, WIDE_LETTER_WIDTH = 0.51, 0.56, 1.05
# A float cannot break across pages, so a longer table continues in another.
MIN_LINE_COUNT, MAX_LINE_COUNT = 10, 44
CAPTION_CHARACTERS_PER_LINE = 38


class TableRow(NamedTuple):
    """Two lines of the table: `name` with the LaTeX `values`, then `features` with `intervals`."""

    group_title: str
    name: str
    values: list[str]
    features: str
    intervals: list[str]


def format_metric_label(label: str) -> str:
    """Return a metric's `label` as LaTeX."""
    return escape_latex(label).replace("ρ", r"$\rho$")


def format_main_table(groups: list[Scores], qualifiers: list[Qualifier]) -> str:
    """Return the LaTeX table of the score `groups`, with `qualifiers` in its caption."""
    results = groups[0].results
    rows = [row for scores in groups for row in _list_rows(scores)]
    widths = [
        max(3.5, *(sum(CHARACTER_WIDTHS.get(c, DIGIT_WIDTH) for c in text) for text in column))
        for column in zip(*(row.intervals for row in rows), strict=True)
    ]
    score_width = sum(widths) + COLUMN_GAP * len(widths)
    name_width = max(4, COLUMN_WIDTH - score_width)
    columns = rf"@{{}}p{{\dimexpr\linewidth-{score_width:.1f}em\relax}}{'c' * len(widths)}@{{}}"
    metrics = [results.target.metrics[key] for key in results.tested_metric_keys]
    header = ["System, features", *(format_metric_label(metric.label) for metric in metrics)]
    caption, lines = _format_caption(groups, qualifiers), [r"% Needs \usepackage{booktabs}."]
    line_limit = max(MIN_LINE_COUNT, MAX_LINE_COUNT - len(caption) // CAPTION_CHARACTERS_PER_LINE)
    for index, part in enumerate(_split_rows(rows, name_width, line_limit)):
        lines += [
            r"\begin{table}",
            r"  \centering",
            rf"  \caption{{{'(Continued.) ' * bool(index)}{caption}}}",
            rf"  \smallskip\footnotesize\setlength{{\tabcolsep}}{{{COLUMN_GAP / 2}em}}",
            rf"  \begin{{tabular}}{{{columns}}}",
            r"    \toprule",
            rf"    \raggedright {' & '.join(header)} \\",
            *(f"    {line}" for line in _format_rows(part, name_width)),
            r"    \bottomrule",
            r"  \end{tabular}",
            r"\end{table}",
        ]
    return add_engine_comment("\n".join(lines) + "\n")


def _list_rows(scores: Scores) -> list[TableRow]:
    results, rows = scores.results, []
    keys = results.tested_metric_keys
    for name, label in results.labels.items():
        row, values = scores.summary.loc[name], []
        for key in keys:
            text = _format_number(scores.format_value(row[key], key))
            text = rf"\textbf{{{text}}}" if scores.is_best(name, key) else text
            values.append(text + _format_marks(scores.get_marks(name, key)))
        bounds = (scores.format_interval(row, key) for key in keys)
        intervals = [f"[{text.replace(' to', ',')}]" if text else "" for text in bounds]
        rows.append(TableRow(scores.title, label, values, results.feature_labels[name], intervals))
    if (raters := scores.rater_agreement) and not results.target.is_categorical:
        values = [_format_number(scores.format_value(raters[key], key)) for key in keys]
        rows.append(
            TableRow(scores.title, "One rater", values, "against the others", [""] * len(keys))
        )
    return rows


def _split_rows(rows: list[TableRow], name_width: float, line_limit: int) -> list[list[TableRow]]:
    parts: list[list[TableRow]] = []
    line_count = math.inf
    for row in rows:
        height = sum(
            len(textwrap.wrap(text, int(name_width / LETTER_WIDTH)))
            for text in (row.name, row.features)
        )
        if line_count + height > line_limit:
            parts.append([])
            line_count = 0
        parts[-1].append(row)
        line_count += height
    return parts


def _format_rows(rows: list[TableRow], name_width: float) -> list[str]:
    lines, title = [], None
    for row in rows:
        lines.append(r"\midrule" if row.group_title != title else r"\addlinespace[2pt]")
        if row.group_title not in ("", title):
            text = _format_text(row.group_title, COLUMN_WIDTH)
            span = rf"\multicolumn{{{len(row.values) + 1}}}{{@{{}}p{{\linewidth}}@{{}}}}"
            lines.append(rf"{span}{{\raggedright\textbf{{{text}}}}} \\")
        title = row.group_title
        name, features = (_format_text(text, name_width) for text in (row.name, row.features))
        intervals = map(_format_number, row.intervals)
        lines += [
            rf"\raggedright {name} & {' & '.join(row.values)} \\",
            rf"\raggedright\textit{{{features}}} & {' & '.join(intervals)} \\",
        ]
    return lines


def _format_text(text: str, width: float) -> str:
    """Escape `text`, and allow line breaks within each word that is wider than `width`."""

    def format_word(word: str) -> str:
        if sum(WIDE_LETTER_WIDTH if re.match("[A-Zmw]", c) else LETTER_WIDTH for c in word) < width:
            return escape_latex(word)
        pieces = re.findall(rf"[^/_.:-]{{0,{max(2, int(width) - 2)}}}[/_.:-]?", word)
        return r"\allowbreak{}".join(map(escape_latex, filter(None, pieces)))

    return " ".join(map(format_word, text.split()))


def _format_number(text: str) -> str:
    return text.replace("−", "$-$").replace("–", "--")


def _format_marks(marks: str) -> str:
    return f"$^{{{marks.translate(MARK_COMMANDS).strip()}}}$" if marks else ""


def _format_caption(groups: list[Scores], qualifiers: list[Qualifier]) -> str:
    results = groups[0].results
    sentences = [_describe_task(results), *(qualifier.text for qualifier in qualifiers)]
    if names := dict.fromkeys(r["method"] for r in results.degenerate_records if not r["test_set"]):
        sentences.append(f"Nearly always one class: {results.format_systems(names)}.")
    caption = " ".join(_format_text(sentence, COLUMN_WIDTH / 1.3) for sentence in sentences)
    if legend := build_legend(groups):
        marks = (_format_marks(mark) + escape_latex(meaning) for mark, meaning in legend.items())
        test = "Corrected paired $t$-test" if results.plan.study.folds[1:] else "Paired bootstrap"
        caption += f" {test}, Holm-adjusted $p < .05$: {'; '.join(marks)}."
    return caption


def _describe_task(results: StudyResults) -> str:
    study = results.plan.study
    names, fold_count = study.settings.corpus_names, len(study.folds)
    scope = f"mean of {fold_count} folds" if fold_count > 1 else "the corpus's test split"
    has_intervals = results.tables["summary"][f"{results.metric_key}_low"].notna().any()
    return (
        f"Predicting {format_list(study.target.names)} on the "
        f"{'corpora' if len(names) > 1 else 'corpus'} {join_words(names)} "
        f"({scope}{', with 95% intervals' * bool(has_intervals)})."
    )
