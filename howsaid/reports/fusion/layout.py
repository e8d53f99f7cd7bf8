"""Panels, heat maps and labels that the fusion figures share."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from howsaid.reports.figures import COLORS, create_figure
from howsaid.reports.fusion.results import StudyResults
from howsaid.reports.labels import isolate_label

PAGE_WIDTH_INCHES = 9.6
AXIS_MARGIN_INCHES = 0.5
CHARACTERS_PER_INCH = 11
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": "gray", "linestyle": ":"}


def wrap_label(label: str, width: int = 24) -> str:
    """Break `label` into at most three lines of `width` characters."""
    return "\n".join(map(isolate_label, textwrap.wrap(label, width, max_lines=3, placeholder="…")))


def assign_colors(results: StudyResults) -> dict[str, str]:
    """Return each system's color. Those that the figures omit are black."""
    plotted = results.select_plotted_systems(results.labels)
    return dict.fromkeys(results.labels, "black") | dict(zip(plotted, COLORS, strict=False))


def create_panels(
    titles: Sequence[str], panel_size: tuple[float, float], max_width: float, margin: float = 0
) -> tuple[Figure, list[Axes]]:
    """Create a figure with a panel for each of `titles`. The panels share their y-axis.

    Args:
        titles: The panels' titles.
        panel_size: A panel's width and height in inches.
        max_width: The figure's width in inches, at which a new row starts.
        margin: Inches to the left of the first column, for tick labels.
    """
    width, height = panel_size
    margin += AXIS_MARGIN_INCHES
    column_count = max(1, min(len(titles), int((max_width - margin) / width)))
    row_count = math.ceil(len(titles) / column_count)
    column_count = math.ceil(len(titles) / row_count)
    figure_width = max(column_count * width + margin, min(max_width, 4))
    figure = create_figure(figure_width, row_count * height + 0.6)
    panels: list[Axes] = []
    for index, title in enumerate(titles):
        axes = figure.add_subplot(
            row_count, column_count, index + 1, sharey=panels[0] if panels else None
        )
        axes.set_title(wrap_label(title, int(width * CHARACTERS_PER_INCH)))
        axes.tick_params(labelleft=index % column_count == 0)
        panels.append(axes)
    return figure, panels


def label_axes(figure: Figure, x_label: str, y_label: str) -> None:
    """Give all panels of `figure` the common `x_label` and `y_label`."""
    figure.supxlabel(wrap_label(x_label, 50), fontsize=9)
    figure.supylabel(wrap_label(y_label, 32), fontsize=9)


def draw_heat_map(
    axes: Axes,
    values: np.ndarray,
    bounds: tuple[float, float],
    texts: Iterable[str],
    tick_labels: tuple[Iterable[str], Iterable[str]],
) -> None:
    """Draw the matrix `values` on `axes`.

    Args:
        axes: The panel.
        values: The cells' values; NaN is blank.
        bounds: The values that are white and darkest.
        texts: The cells' annotations, row by row; may be empty.
        tick_labels: The labels of the rows and of the columns.
    """
    (low, high), (row_count, column_count) = bounds, values.shape
    edges = np.arange(column_count + 1) - 0.5, np.arange(row_count + 1) - 0.5
    axes.pcolormesh(
        *edges, values, edgecolors="white", linewidth=0.5, cmap="Blues", vmin=low, vmax=high
    )
    axes.set_ylim(row_count - 0.5, -0.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    row_labels, column_labels = (list(map(wrap_label, labels)) for labels in tick_labels)
    axes.set_yticks(range(row_count), row_labels)
    axes.set_xticks(
        range(column_count), column_labels, rotation=40, ha="right", rotation_mode="anchor"
    )
    for ((row, column), value), text in zip(np.ndenumerate(values), texts, strict=False):
        color = "white" if value > low + 0.6 * (high - low) else "black"
        annotation = axes.text(column, row, text, color=color, ha="center", va="center")
        annotation.set_in_layout(False)


def measure_labels(labels: Iterable[str]) -> tuple[float, int]:
    """Return the approximate width in inches and the most lines of the wrapped `labels`."""
    wrapped = [wrap_label(label).split("\n") for label in labels]
    longest = max(len(line) for lines in wrapped for line in lines)
    return 0.075 * longest, max(map(len, wrapped))


def add_legend(figure: Figure, lines: Mapping[str, Artist]) -> None:
    """Add a legend of `lines`, by label, above the panels of `figure`, which grows to fit it."""
    label_width, line_count = measure_labels(lines)
    column_count = max(1, int(figure.get_figwidth() / (label_width + 0.7)))
    row_count = math.ceil(len(lines) / column_count)
    figure.set_figheight(figure.get_figheight() + row_count * (0.06 + 0.14 * line_count))
    labels = list(map(wrap_label, lines))
    figure.legend(lines.values(), labels, loc="outside upper center", ncols=column_count)
