"""The counterparts of the paper's figures 2 to 8, and figures by class pair and by layer.

With `is_narrow`, each function returns a layout for narrow viewports, with its panels stacked.
"""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from howsaid.pfc.design import ClassLabels, Design
from howsaid.reports.figures import COLORS, NARROW_WIDTH_INCHES, create_figure
from howsaid.reports.labels import truncate_label
from howsaid.reports.pages import format_score
from howsaid.reports.pfc.charts import Chart
from howsaid.reports.pfc.findings import Findings
from howsaid.reports.pfc.summaries import format_nats

WIDTH_INCHES = 7.4
LEGEND_ROW_INCHES = 0.17
GRAY = "#B8BEC6"
MAX_FAMILIES = 16
MAX_ANNOTATED_CLASSES = 12
# Above this point count, a raster image is smaller and faster than vector markers.
MAX_VECTOR_POINTS = 600


def plot_families(findings: Findings, is_narrow: bool) -> Figure:
    """Plot the score of every feature in `findings`, one row per family (figures 3 and 4)."""
    names = findings.families["family"].tolist()[:MAX_FAMILIES]
    table = findings.ranking[findings.ranking["family"].isin(names)]
    figure, (axes,) = _create_panels(1, 1.2 + 0.34 * len(names), is_narrow)
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(table))
    y = table["family"].map(names.index) + jitter
    handles = [
        _plot_points(axes, table["pfc"][mask], y[mask], color, len(table))
        for mask, color in [(table["prosodic"], COLORS[0]), (~table["prosodic"], GRAY)]
    ]
    threshold = findings.data["threshold"]
    handles.append(axes.axvline(threshold, color=COLORS[1], linestyle="--", linewidth=1))
    max_score = max(table["pfc"].max(), threshold) or 1
    # The axis is linear near zero, where most scores are, and logarithmic above.
    linear_limit = 10 ** math.floor(math.log10(max(threshold, max_score / 1000)))
    axes.set_xscale("symlog", linthresh=linear_limit, linscale=0.6)
    axes.set_xlim(-0.05 * linear_limit, 1.3 * max_score)
    steps = (1,) if is_narrow and max_score > 30 * linear_limit else (1, 3)
    ticks = [0, *(linear_limit * step * 10**power for power in range(5) for step in steps)]
    ticks = [tick for tick in ticks if tick <= 1.3 * max_score]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    max_length = 16 if is_narrow else 32
    axes.set_yticks(range(len(names)), [truncate_label(name, max_length) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_xlabel(f"PFC in nats (logarithmic above {linear_limit:g})")
    axes.grid(axis="x")
    labels = ["Prosodic", "Not prosodic", f"Threshold, {format_nats(threshold)}"]
    figure.legend(handles, labels, loc="outside upper right", ncols=3, columnspacing=0.8)
    return figure


def plot_charts(charts: list[Chart], title: str, is_narrow: bool) -> Figure:
    """Plot one feature's `charts` of distances (figure 2) or values (figure 8) under `title`."""
    legend_rows = max(_count_legend_rows(chart.layout.labels) for chart in charts)
    figure, panels = _create_panels(len(charts), 2.8 + LEGEND_ROW_INCHES * legend_rows, is_narrow)
    _set_title(figure, title, is_narrow)
    for axes, chart in zip(panels, charts, strict=True):
        layout, (x_min, x_max) = chart.layout, chart.x_range
        handles: list[Artist] = []
        for curve, color in zip(chart.curves, layout.colors, strict=True):
            y = np.array(curve) / layout.y_scale
            if layout.style == "histogram" and curve:
                edges = np.linspace(x_min, x_max, len(y) + 1)
                handles.append(axes.stairs(y, edges, color=color, linewidth=1.5))
                axes.stairs(y, edges, color=color, alpha=0.1, fill=True)
            else:
                x = np.linspace(x_min, x_max, len(y))
                marker = "o" if layout.style == "profile" else ""
                handles += axes.plot(x, y, marker=marker, color=color, markersize=3)
        axes.xaxis.set_major_locator(
            MaxNLocator(6, steps=[1, 2, 5, 10], integer=layout.style == "profile")
        )
        axes.set(title=layout.title, xlabel=layout.x_label, ylabel=layout.y_label)
        axes.set_ylim(*np.array(chart.y_range) / layout.y_scale)
        _add_legend_below(axes, handles, layout.labels, gap_lines=3.4)
    return figure


def plot_agreement(findings: Findings, prosody: ClassLabels, is_narrow: bool) -> Figure:
    """Plot the PFC in `findings` against single-feature F1 for the `prosody` labels (figure 5)."""
    table = findings.ranking
    figure, (axes,) = _create_panels(1, 4.4 if is_narrow else 3.7, is_narrow)
    families = findings.families["family"].tolist()
    handles, labels = _plot_class_points(axes, table["pfc"], table["f1"], table["family"], families)
    correlation = findings.data["agreement"]["r"]
    axes.set(xlabel="PFC in nats", ylabel="F1 on held-out speakers")
    axes.set_title("" if correlation is None else f"Pearson r = {format_score(correlation, 2)}")
    axes.grid()
    shares = prosody.class_sizes / prosody.class_sizes.sum()
    constant_f1 = (2 * shares / (1 + shares)).mean()
    handles.append(axes.axhline(constant_f1, color="#333333", linestyle=":", linewidth=1))
    labels.append("F1 of a constant")
    if is_narrow:
        _add_legend_below(axes, handles, labels, gap_lines=3.4)
    else:
        figure.legend(handles, labels, loc="outside right center")
    return figure


def plot_tsne(findings: Findings, space: str, design: Design, is_narrow: bool) -> Figure:
    """Plot the `space` "all" (figure 6) or "top" (figure 7) of `findings` by `design`'s classes."""
    coordinates = pd.DataFrame(findings.data["tsne"])
    rows = pd.Index(design.ids).get_indexer(coordinates["id"])
    roles = design.classes_by_role
    legend_rows = max(_count_legend_rows(labels.names[: len(COLORS)]) for labels in roles.values())
    height = 3.5 + LEGEND_ROW_INCHES * legend_rows
    figure, panels = _create_panels(len(roles), height, is_narrow or len(roles) == 1)
    count = (
        f"the top {findings.data['top']}" if space == "top" else f"all {len(findings.ranking):,}"
    )
    noun = "layers" if findings.kind == "layers" else "features"
    _set_title(figure, f"t-SNE of {count} {noun}", is_narrow)
    for axes, (role, classes) in zip(panels, roles.items(), strict=True):
        cells = pd.Series(classes.cells).iloc[rows]
        x, y = coordinates[f"{space}_x"], coordinates[f"{space}_y"]
        handles, labels = _plot_class_points(axes, x, y, cells, _order_class_names(classes))
        axes.set(title=f"By {role}", xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=GRAY)
        _add_legend_below(axes, handles, labels, gap_lines=0.4)
    return figure


def plot_class_pairs(findings: Findings, prosody: ClassLabels, is_narrow: bool) -> Figure:
    """Plot, for each pair of `prosody` classes, the best score and that of the top feature."""
    pairs, top_feature = findings.class_pairs, findings.ranking.iloc[0]
    tables = {
        "The best feature for each pair": findings.best_pair_features,
        truncate_label(top_feature["description"], 36): pairs[
            pairs["feature"] == top_feature["feature"]
        ],
    }
    figure, panels = _create_panels(len(tables), 3.5, is_narrow)
    count, names = len(prosody), [truncate_label(name, 16) for name in prosody.names]
    tick_size, max_score = min(9, 150 / count), pairs["pfc"].max() or 1
    for axes, (title, table) in zip(panels, tables.items(), strict=True):
        matrix = table.pivot(index="class_b", columns="class_a", values="pfc")
        matrix = matrix.reindex(index=prosody.names[1:], columns=prosody.names[:-1]).to_numpy()
        image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=max_score, aspect="auto")
        annotated_count = count - 1 if count <= MAX_ANNOTATED_CLASSES else 0
        for row, column in np.transpose(np.tril_indices(annotated_count)).tolist():
            value = matrix[row, column]
            color = "white" if value > 0.6 * max_score else "black"
            text = axes.text(column, row, format_score(value, 2), ha="center", va="center")
            text.set(color=color, fontsize=min(9, 72 / count))
        axes.set_xticks(range(count - 1), names[:-1], rotation=45, ha="right", fontsize=tick_size)
        axes.set_yticks(range(count - 1), names[1:], fontsize=tick_size)
        axes.set_title(title, fontsize=9)
    figure.colorbar(image, ax=panels, label="PFC in nats", shrink=0.6)
    return figure


def plot_layers(findings: Findings, is_narrow: bool) -> Figure:
    """Plot the prosody, content and speaker scores of each encoder layer in `findings`."""
    table = findings.ranking.sort_index()
    all_titles = {"pfc": "Prosody", "content_pfc": "Content", "speaker_pfc": "Speaker"}
    titles = {column: title for column, title in all_titles.items() if table[column].notna().any()}
    figure, panels = _create_panels(len(titles), 2 if is_narrow else 2.7, is_narrow)
    for axes, color, (column, title) in zip(panels, COLORS, titles.items(), strict=False):
        axes.plot(table[column].to_numpy(), "o-", color=color, markersize=4)
        axes.set(title=title, xlabel="Layer", ylim=(0, 1.08 * table[column].max() or 1))
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
        axes.grid()
    for axes in panels if is_narrow else panels[:1]:
        axes.set_ylabel("Score in nats")
    return figure


def _create_panels(count: int, height: float, is_narrow: bool) -> tuple[Figure, list[Axes]]:
    """Create `count` panels of `height` inches, in a column if `is_narrow` and else in a row."""
    if is_narrow:
        figure = create_figure(NARROW_WIDTH_INCHES, count * height)
        return figure, list(figure.subplots(count, 1, squeeze=False).flat)
    figure = create_figure(WIDTH_INCHES, height)
    return figure, list(figure.subplots(1, count, squeeze=False).flat)


def _set_title(figure: Figure, title: str, is_narrow: bool) -> None:
    text = textwrap.fill(truncate_label(title, 84), 44 if is_narrow else 90)
    figure.suptitle(text, fontsize=10, fontweight="bold")


def _order_class_names(labels: ClassLabels) -> list[str]:
    """Keep the order, and so the colors, unless there are more classes than colors."""
    if len(labels) <= len(COLORS):
        return labels.names
    return [labels.names[code] for code in np.argsort(-labels.class_sizes, kind="stable")]


def _plot_class_points(
    axes: Axes, x: pd.Series, y: pd.Series, cells: pd.Series, names: list[str]
) -> tuple[list[Artist], list[str]]:
    """Color points by `cells`, with gray for the last `names`; return the legend's entries."""
    colored_names = names if len(names) <= len(COLORS) else names[: len(COLORS) - 1]
    palette = dict(zip(colored_names, COLORS, strict=False))
    colors = np.array([palette.get(cell, GRAY) for cell in cells])
    # A random order, so that no class covers the others.
    order = np.random.default_rng(0).permutation(len(cells))
    _plot_points(axes, x.iloc[order], y.iloc[order], colors[order], len(cells))
    entries = [(truncate_label(name), color) for name, color in palette.items()]
    if len(colored_names) < len(names):
        entries.append((f"{len(names) - len(colored_names):,} more", GRAY))
    handles: list[Artist] = [
        axes.plot([], [], "o", color=color, markersize=5)[0] for _, color in entries
    ]
    return handles, [label for label, _ in entries]


def _plot_points(
    axes: Axes, x: pd.Series, y: pd.Series, color: str | np.ndarray, total_count: int
) -> Artist:
    is_dense = total_count > MAX_VECTOR_POINTS
    return axes.scatter(
        x, y, s=9 if is_dense else 18, c=color, alpha=0.8, lw=0, rasterized=is_dense
    )


def _count_legend_columns(labels: Sequence[str]) -> int:
    """Return the number of columns that fit under a panel of half the figure's width."""
    return max(1, min(52 // (max(map(len, labels)) + 6), 4))


def _count_legend_rows(labels: Sequence[str]) -> int:
    return math.ceil(len(labels) / _count_legend_columns(labels))


def _add_legend_below(
    axes: Axes, handles: list[Artist], labels: Sequence[str], gap_lines: float
) -> None:
    axes.legend(
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=gap_lines,
        ncols=_count_legend_columns(labels),
        columnspacing=1,
        handlelength=1.2,
        handletextpad=0.5,
    )
