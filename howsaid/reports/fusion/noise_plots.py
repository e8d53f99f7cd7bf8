"""Scores against the signal-to-noise ratio. `max_width` is the available width in inches."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from howsaid.models.spec import MODALITIES
from howsaid.reports.figures import COLORS
from howsaid.reports.fusion import layout
from howsaid.reports.fusion.scores import Scores

MAX_TICK_COUNT = 8


def plot_feature_noise(scores: Scores, max_width: float) -> Figure:
    """Plot each system of `scores` with noise on one modality's features, within `max_width`."""
    results, noise = scores.results, scores.get_table("noise")
    levels, names = (
        sorted(noise["snr_db"].unique()),
        results.select_plotted_systems(noise["method"]),
    )
    titles = [results.short_labels[name] for name in names]
    figure, panels = layout.create_panels(titles, (3, 2.4), max_width)
    lines: dict[str, Artist] = {}
    for axes, name in zip(panels, names, strict=True):
        for modality, rows in noise[noise["method"] == name].groupby("modality"):
            index, positions = MODALITIES.index(modality), rows["snr_db"].map(levels.index)
            (lines[f"Noisy {modality} features"],) = axes.plot(
                positions, rows[results.metric_key], ("o-", "s--")[index], color=COLORS[index], ms=4
            )
    ticks = [f"{level:g}".replace("inf", "∞") for level in levels]
    _finish_panels(scores, figure, panels, ticks, lines, "Signal-to-noise ratio of features (dB)")
    return figure


def plot_robustness(scores: Scores, max_width: float) -> Figure:
    """Plot each system of `scores` on noisy and clean waveforms, with a panel for each source."""
    results, table, key = scores.results, scores.get_table("robustness"), scores.results.metric_key
    levels, sources = sorted(table["snr_db"].unique()), list(table["source"].unique())
    names, colors = results.select_plotted_systems(table["method"]), layout.assign_colors(results)
    figure, panels = layout.create_panels(sources, (3, 2.6), max_width)
    columns = [key, f"{key}_low", f"{key}_high"]
    lines: dict[str, Artist] = {}
    for axes, source in zip(panels, sources, strict=True):
        for index, name in enumerate(names):
            rows = table[(table["source"] == source) & (table["method"] == name)]
            values, low, high = np.vstack(
                [rows.sort_values("snr_db")[columns], scores.summary.loc[[name], columns]]
            ).T
            # An offset keeps the systems' intervals apart.
            positions = np.arange(len(values)) + 0.04 * (index - (len(names) - 1) / 2)
            axes.vlines(positions, low, high, color=colors[name], alpha=0.5)
            (lines[results.short_labels[name]],) = axes.plot(
                positions, values, "o-", color=colors[name], ms=4
            )
    ticks = [*(f"{level:g}" for level in levels), "clean"]
    _finish_panels(scores, figure, panels, ticks, lines, "Signal-to-noise ratio of waveforms (dB)")
    return figure


def _finish_panels(
    scores: Scores,
    figure: Figure,
    panels: Sequence[Axes],
    ticks: list[str],
    lines: dict[str, Artist],
    x_label: str,
) -> None:
    positions = range(len(ticks) - 1, -1, -1)[:: -(-len(ticks) // MAX_TICK_COUNT)]
    for axes in panels:
        axes.set_xticks(positions, [ticks[index].replace("-", "−") for index in positions])
        axes.grid(axis="y")
        if scores.chance is not None:
            lines["chance"] = axes.axhline(scores.chance, **layout.REFERENCE_LINE_STYLE)
    layout.label_axes(figure, x_label, scores.axis_label)
    layout.add_legend(figure, lines)
