"""Figures of one score group. `max_width` is the available width in inches."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from howsaid.reports.figures import create_figure
from howsaid.reports.fusion import layout
from howsaid.reports.fusion.layout import REFERENCE_LINE_STYLE, wrap_label
from howsaid.reports.fusion.scores import Scores
from howsaid.reports.pages import format_score

MAX_SPEAKER_COUNT = 40
MAX_POINT_COUNT = 5000


def plot_systems(scores: Scores, max_width: float) -> Figure:
    """Plot each system's score in `scores` with its interval and folds, within `max_width`."""
    results, key = scores.results, scores.results.metric_key
    colors, folds = layout.assign_colors(results), scores.get_table("metrics").groupby("method")
    _, line_count = layout.measure_labels(results.labels.values())
    figure = create_figure(min(7, max_width), 1.1 + (0.16 + 0.14 * line_count) * len(colors))
    axes = figure.subplots()
    for index, (name, color) in enumerate(colors.items()):
        row, values = scores.summary.loc[name], folds.get_group(name)[key]
        axes.plot(values, np.full(len(values), index), "|", color=color, alpha=0.45, markersize=9)
        axes.plot([row[f"{key}_low"], row[f"{key}_high"]], [index] * 2, color=color, linewidth=2.2)
        axes.plot(row[key], index, "o", color=color, markersize=7, markeredgecolor="white")
    name, value = "chance", scores.chance
    if value is None and scores.rater_agreement:
        name, value = "one rater", scores.rater_agreement[key]
    if value is not None and np.isfinite(value):
        axes.axvline(value, **REFERENCE_LINE_STYLE)
        axes.text(value, -0.65, name, color="dimgray", ha="center", va="bottom")
    axes.set_yticks(range(len(colors)), map(wrap_label, results.labels.values()))
    axes.set(xlabel=wrap_label(scores.axis_label, 32), ylim=(len(colors) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")
    return figure


def plot_predictions(scores: Scores, max_width: float) -> Figure:
    """Plot each system's continuous predictions against the labels of `scores`' target."""
    results, tested = scores.results, scores.results.predictions
    names, colors = results.select_plotted_systems(results.labels), layout.assign_colors(results)
    titles = [results.short_labels[name] for name in names]
    size = (3.3, 3.1) if len(names) < 3 else (1.8, 1.9)
    figure, panels = layout.create_panels(titles, size, max_width)
    labels = tested.labels[:, scores.outputs].ravel()
    indices = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(labels)))
    indices = indices[:MAX_POINT_COUNT]
    for axes, name in zip(panels, names, strict=True):
        predicted = tested.predictions[name][indices, scores.outputs]
        alpha = np.clip(200 / len(indices), 0.1, 0.6)
        axes.scatter(
            labels[indices], predicted, 8, colors[name], alpha=alpha, lw=0, rasterized=True
        )
        axes.axline((labels[indices].mean(),) * 2, slope=1, **REFERENCE_LINE_STYLE)
        axes.locator_params(nbins=4)
    layout.label_axes(figure, f"Rated {scores.title}", f"Predicted {scores.title}")
    return figure


def plot_speakers(scores: Scores) -> Figure:
    """Plot the score in `scores` of each system on the speakers with the most utterances."""
    results, audits = scores.results, scores.get_table("audits")
    rows, names = audits[audits["by"] == "speaker"], results.select_plotted_systems(results.labels)
    sizes = rows.groupby("group")["utterances"].first().nlargest(MAX_SPEAKER_COUNT).sort_index()
    table = rows.drop_duplicates(["group", "method"]).pivot(
        index="group", columns="method", values=results.metric_key
    )
    values = table.loc[sizes.index, names].to_numpy(float)
    speakers = [f"{speaker} ({size:,})" for speaker, size in sizes.items()]
    systems = [results.short_labels[name] for name in names]
    label_width, line_count = layout.measure_labels(speakers)
    system_width, system_line_count = layout.measure_labels(systems)
    figure = create_figure(
        max(4, 0.8 + label_width + (0.25 + 0.25 * system_line_count) * len(names)),
        0.9 + 0.65 * system_width + (0.08 + 0.14 * line_count) * len(speakers),
    )
    axes = figure.subplots()
    texts = [format_score(value, 2) for value in values.flat]
    layout.draw_heat_map(axes, values, _get_color_bounds(scores), texts, (speakers, systems))
    axes.set(ylabel="Speaker (utterances)", title=wrap_label(scores.axis_label, 32))
    return figure


def plot_transfer(scores: Scores, transfer: pd.DataFrame) -> Figure:
    """Plot the train-by-test matrix of `scores`' group from the table `transfer`."""
    results, key, rows = scores.results, scores.results.metric_key, scores.select_rows(transfer)
    names, columns = list(results.labels), list(rows["column"].unique())
    cells = rows.set_index(["method", "column"]).loc[[(n, c) for n in names for c in columns]]
    texts = [
        scores.format_value(row[key], key)
        + " !" * row["is_degenerate"]
        + f"\n{scores.format_interval(row, key)}".rstrip()
        for _, row in cells.iterrows()
    ]
    systems = list(results.short_labels.values())
    (label_width, _), (column_width, _) = map(layout.measure_labels, (systems, columns))
    figure = create_figure(
        max(4, 0.6 + label_width + 1.15 * len(columns)),
        1.3 + 0.65 * column_width + 0.45 * len(names),
    )
    axes = figure.subplots()
    values = cells[key].to_numpy(float).reshape(len(names), -1)
    layout.draw_heat_map(axes, values, _get_color_bounds(scores), texts, (systems, columns))
    settings = results.plan.study.settings
    training = (
        "the other corpora" if settings.folds == "corpus" else " + ".join(settings.corpus_names)
    )
    axes.set(
        xlabel="Tested on", title=wrap_label(f"{scores.axis_label}, trained on {training}", 30)
    )
    return figure


def _get_color_bounds(scores: Scores) -> tuple[float, float]:
    _, high = scores.results.target.metrics[scores.results.metric_key].bounds
    return min(scores.chance or 0, 0.9 * high), high
