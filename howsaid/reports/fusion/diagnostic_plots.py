"""Confusion matrices, calibration and learning curves. `max_width` is in inches."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from howsaid.reports.figures import create_figure
from howsaid.reports.fusion import layout
from howsaid.reports.fusion.published import get_published_confusion
from howsaid.reports.fusion.results import StudyResults
from howsaid.reports.pages import format_score

MAX_ANNOTATED_CLASS_COUNT = 12
MIN_CALIBRATION_BIN_SIZE = 10


def plot_confusion(results: StudyResults, max_width: float) -> Figure:
    """Plot the confusion matrix of each system of `results`, in rows of `max_width`."""
    classes, shares = results.target.names, results.tables["confusion"].groupby("method")["share"]
    matrices = {}
    for name in results.select_plotted_systems(results.labels):
        title = results.short_labels[name]
        matrices[title] = shares.get_group(name).to_numpy(float).reshape(len(classes), -1)
        if published := get_published_confusion(results.plan, name):
            matrices[f"{title}, published"] = np.array(published)
    is_annotated = len(classes) <= MAX_ANNOTATED_CLASS_COUNT
    label_width, line_count = layout.measure_labels(classes)
    cell_size = max(0.34 if is_annotated else 0.2, 0.19 * line_count)
    side = max(1.4, cell_size * len(classes) + 0.15)
    size = side, side + 0.1 + 0.65 * label_width + 0.1 * line_count
    figure, panels = layout.create_panels(list(matrices), size, max_width, label_width)
    for axes, values in zip(panels, matrices.values(), strict=True):
        texts = [format_score(value, 2) for value in values.flat] if is_annotated else []
        layout.draw_heat_map(axes, values, (0, 1), texts, (classes, classes))
    layout.label_axes(figure, "Predicted class", "True class")
    return figure


def plot_calibration(results: StudyResults, max_width: float) -> Figure:
    """Plot each system's confidence in `results` against the labels, within `max_width`."""
    figure, colors = create_figure(min(5.5, max_width), 3.2), layout.assign_colors(results)
    axes, bins = figure.subplots(), results.tables["calibration"].groupby("method")
    axes.plot([0, 1], [0, 1], **layout.REFERENCE_LINE_STYLE)
    lines: dict[str, Artist] = {}
    for name in results.select_plotted_systems(results.labels):
        rows = bins.get_group(name)
        sizes = rows["utterances"]
        error = np.average((rows["confidence"] - rows["agreed"]).abs(), weights=sizes)
        rows = rows[sizes >= min(MIN_CALIBRATION_BIN_SIZE, sizes.max())]
        (lines[f"{results.short_labels[name]} ({format_score(error)})"],) = axes.plot(
            rows["confidence"], rows["agreed"], "o-", color=colors[name], ms=3
        )
    axes.set(xlabel="Probability of the predicted class", ylabel="Share of labels that agree")
    layout.add_legend(figure, lines)
    return figure


def plot_learning_curves(
    results: StudyResults, column: str, y_label: str, max_width: float
) -> Figure:
    """Plot `column` of the learning curves in `results` by epoch, in rows of `max_width`."""
    curves, colors = results.tables["learning_curves"], layout.assign_colors(results)
    names = results.select_plotted_systems(curves["method"])
    titles = [results.short_labels[name] for name in names]
    size = (3.2, 2.2) if len(names) < 3 else (1.8, 1.6)
    figure, panels = layout.create_panels(titles, size, max_width)
    for axes, name in zip(panels, names, strict=True):
        rows = curves[curves["method"] == name]
        runs = [run[["epoch", column]].to_numpy() for _, run in rows.groupby(["fold", "seed"])]
        axes.add_collection(LineCollection(runs, colors=colors[name], alpha=0.25, linewidths=0.7))
        # The longest runs are not typical, so the mean ends when half have stopped.
        by_epoch = rows.groupby("epoch")[column]
        mean = by_epoch.mean()[by_epoch.size() >= len(runs) / 2]
        axes.plot(mean.index, mean, ".-", color=colors[name], linewidth=1.8, ms=3)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.locator_params(axis="y", nbins=4)
    layout.label_axes(figure, "Epoch", y_label)
    return figure
